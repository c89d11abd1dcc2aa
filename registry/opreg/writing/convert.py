"""Writes ops in a format. What the format cannot hold is found by reading the text back, so the list cannot drift."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from opreg.catalog.catalog import Catalog
from opreg.errors import ArgumentError, OpregError, brief, suggest
from opreg.model.definition import USER, OpDef
from opreg.plugins.formats import read_foreign
from opreg.plugins.loader import Plugins
from opreg.queries.diff import Change, compare_ops, of_backend
from opreg.reading.files import Reading
from opreg.reading.nodes import Node
from opreg.reading.ops import read_impls
from opreg.reading.source import MAX_FILE_BYTES, Source
from opreg.writing.yaml import write_yaml


class Converted(NamedTuple):
    text: str
    losses: list[Change]  # from the ops to what reading the text gives


def write(ops: Sequence[OpDef], format: str, plugins: Plugins, folder: Path | None) -> str:
    format = format.strip().lower().replace("_", "-")
    if format in ("yaml", "yml"):
        return write_yaml(ops, folder)
    writers, with_impls = plugins.of_kind("formats").values(), list(map(_with_an_impl, ops))
    for plugin in writers:
        if (text := plugin.call("write", "", ops=with_impls, format=format)) is not None:
            return str(text)
    known = ["yaml", *(name for plugin in writers for name in plugin.call("formats", "") or ())]
    broken = "".join(f"; {plugin.error}" for plugin in writers if plugin.error)
    raise ArgumentError(f"no plugin writes the format {brief(format)}{suggest(format, known)}{broken}")


def _with_an_impl(op: OpDef) -> OpDef:
    """Other formats describe implementations, so an op that has none gets one that takes all its dtypes."""
    if op.impls:
        return op
    return evolve(op, impls=read_impls(Node.at(op.location, {"backend": "custom"}, []), op.signature, Path()))


def convert(ops: Sequence[OpDef], format: str, plugins: Plugins, backend: str | None, folder: Path | None) -> Converted:
    if not (ops := of_backend(ops, backend)):
        raise ArgumentError("there is no op to convert")
    text = write(ops, format, plugins, folder)
    data = text.encode(errors="backslashreplace")
    if len(data) > MAX_FILE_BYTES:
        raise OpregError(f"the result is larger than the {MAX_FILE_BYTES >> 20} MiB that we read; convert fewer ops")
    name = "result.yaml" if format.lower() in ("yaml", "yml") else "result"
    reading, catalog = Reading(None, partial(read_foreign, plugins)), Catalog()
    parsed = reading.read(Source(name, folder or Path.cwd(), name, named=True, data=data))
    with catalog.staged([one.definition for one in parsed], None, reading.mistakes) as names:
        read_back = {name: catalog[name] for name in names}
    unread = [Change(str(place), "", "removed", "file", what, True) for place, what in reading.mistakes]
    return Converted(text, unread + [loss for op in ops for loss in _losses(op, read_back)])


def _losses(op: OpDef, read_back: dict[str, OpDef]) -> Iterator[Change]:
    other = read_back.get(op.qualified_name) or read_back.get(f"{USER}::{op.name}")
    if other is None:
        yield Change(op.label, "", "removed", "op", "the op is left out", True)
        return
    for change in compare_ops(op, other, across_backends=True):
        # A format fills in settings of its own, but a row that the op never had is a false promise.
        if change.kind != "added" or change.subject not in ("setting", "implementation"):
            yield change
