"""Writes the HTML catalogue: a page with the ops as data, its style, and a script that shows the data as text."""

import html
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from opreg.catalog.summary import summarize
from opreg.model.definition import Impl, OpDef
from opreg.model.dtypes import DTYPES
from opreg.queries import describe

MAX_ROWS = 2000  # of one implementation


def write_catalogue(ops: Sequence[OpDef], targets: Mapping[str, Sequence[str]], title: str, folder: Path) -> Path:
    """`targets` has each backend's, for implementations that name none. Returns the page."""
    table: dict[tuple[str, ...], int] = {}
    entries = [_entry(op, targets, table) for op in sorted(ops, key=lambda op: op.label.lower())]
    data = json.dumps({"dtypes": list(DTYPES), "support": list(table), "ops": entries}, separators=(",", ":"))
    site = {file.name: file.read_text("utf-8") for file in files(__package__).joinpath("site").iterdir()}
    # Inside a script element only < can end the data, and JSON has an escape for it.
    parts = {"title": html.escape(title), "data": data.replace("<", "\\u003c").replace(">", "\\u003e")}
    site["index.html"] = Template(site["index.html"]).substitute(parts)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in site.items():
        (folder / name).write_text(text, "utf-8", "backslashreplace")
    return folder / "index.html"


def _entry(op: OpDef, targets: Mapping[str, Sequence[str]], table: dict[tuple[str, ...], int]) -> dict[str, Any]:
    summary = summarize(op)
    support = [
        table.setdefault((backend, target, dtype, format), len(table))
        for backend, own_target, dtype, format in summary.support
        for target in ([own_target] if own_target else targets.get(backend, [""]))
    ]
    details = {
        "signature": f"{op.name}{op.signature}",
        "statements": describe.statements(op),
        "impls": [_impl(op, impl) for impl in op.impls],
    }
    return {
        "name": op.label,
        "doc": op.doc,
        "text": "\n".join([op.label, summary.text, *summary.origins]).lower(),
        "support": support,
        "details": json.dumps(details, separators=(",", ":")),  # text, so that only an opened op is parsed
    }


def _impl(op: OpDef, impl: Impl) -> dict[str, Any]:
    rows = describe.row_texts(impl, MAX_ROWS + 1)
    statements = describe.impl_statements(op, impl)
    if len(rows) > MAX_ROWS:
        statements.append(f"the first {MAX_ROWS} rows")
    return {
        "title": describe.impl_title(impl),
        "statements": statements,
        "ports": [port.name for port in op.signature_of(impl).ports],
        "rows": [" ".join(row) for row in rows[:MAX_ROWS] if row],
    }
