"""list and show. Neither runs code that a definition names."""

from textwrap import indent
from typing import Any

import click

from opreg.cli.filters import filter_options, no_match
from opreg.cli.loading import definition_paths, load_as_library, load_for_use, op_argument
from opreg.cli.session import Report, reporting
from opreg.cli.terminal import csv_text, table
from opreg.model.definition import MAX_LISTED_ROWS, Impl, OpDef
from opreg.queries import describe
from opreg.registry import Registry

_MAX_SHOWN_ROWS = 1000


@click.command("list")
@click.argument("pattern", required=False)
@filter_options
@click.option("--matrix", is_flag=True, help="Show which dtypes each op has on each backend.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@reporting
def list_ops(registry: Registry, pattern: str | None, matrix: bool, as_csv: bool, **filters: str | None) -> Report:
    """List the ops, or those whose name fits a PATTERN such as 'Conv*'."""
    load_as_library(registry, definition_paths())
    ops = sorted(registry.summaries(pattern, **filters), key=lambda op: op.label)
    no_backend = "" if as_csv else "-"
    if matrix:
        dtypes, lines = describe.matrix(ops)
        yes, no = ("1", "0") if as_csv else ("x", ".")
        header = ["op", "backend", *dtypes]
        rows = [[op, backend or no_backend, *(yes if d in has else no for d in dtypes)] for op, backend, has in lines]
        cells = [{"op": op, "backend": b or None, "dtypes": [d for d in dtypes if d in has]} for op, b, has in lines]
        data: dict[str, Any] = {"dtypes": dtypes, "matrix": cells}
    else:
        header = ["op", "backends", "doc"]
        rows = [[op.label, ", ".join(op.backends) or no_backend, op.doc.partition("\n")[0]] for op in ops]
        data = {"ops": list(map(describe.summary_data, ops))}
    if as_csv:
        return Report(data, csv_text(header, rows))
    return Report(data, table(header, rows) if ops else no_match(registry, pattern))


@click.command()
@op_argument
@click.option("--as", "format", help="Print the definition in another format, as `opreg convert --to` does.")
@reporting
def show(registry: Registry, name: str, format: str | None) -> Report:
    """Show an op's signature, origin, doc, implementations and rows."""
    load_for_use(registry)
    if format:
        text = registry[name].render(format)
        return Report({"format": format, "text": text}, text.rstrip("\n"))
    op = registry[name].definition
    head = "\n  ".join([f"{op.qualified_name}{op.signature}", *describe.statements(op)])
    parts = [head, indent(op.doc, "  "), *(_impl_text(op, impl) for impl in op.impls)]
    return Report(describe.op_data(op, MAX_LISTED_ROWS), "\n\n".join(filter(None, parts)))


def _impl_text(op: OpDef, impl: Impl) -> str:
    lines = [describe.impl_title(impl), *(f"  {line}" for line in describe.impl_statements(op, impl))]
    rows = describe.row_texts(impl, _MAX_SHOWN_ROWS + 1)
    names = [port.name for port in op.signature_of(impl).ports]
    lines.append(table(names, rows[:_MAX_SHOWN_ROWS], "  ") if rows and names else "  no rows")
    if len(rows) > _MAX_SHOWN_ROWS:
        lines.append("  ... and more; --json has them all")
    return "\n".join(lines)
