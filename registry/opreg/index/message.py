"""Between what was read from a path and the Index message."""

from opreg.catalog.catalog import Catalog, Stored
from opreg.catalog.summary import Summary, Support, summarize
from opreg.errors import Location, Mistake
from opreg.index import index_pb2
from opreg.index.documents import decode, joined
from opreg.reading.files import Parsed, Reading
from opreg.reading.ops import Definition, Extension


def to_message(reading: Reading) -> index_pb2.Index | None:
    """None if a document cannot be stored, or they clash among themselves, which is better found afresh."""
    if not all(parsed.kept for parsed in reading.parsed):
        return None
    catalog = Catalog()
    whole = [parsed.definition for parsed in reading.parsed if not isinstance(parsed.definition, Extension)]
    with catalog.staged(whole, reading.namespace, reading.mistakes, keep=True) as names:
        by_op: dict[str | None, list[Parsed]] = {name: [] for name in names}
    for parsed in reading.parsed:
        by_op.setdefault(_owner(parsed.definition, catalog, reading.namespace), []).append(parsed)
    outside = by_op.pop(None, [])
    inside = [one.definition for group in by_op.values() for one in group if isinstance(one.definition, Extension)]
    with catalog.staged(inside, reading.namespace, reading.mistakes, keep=True):
        if reading.mistakes:
            return None
    index = index_pb2.Index(extensions=joined(outside), passed_over=reading.passed_over)
    table: dict[Support, int] = {}
    for name in names:
        entry = catalog.entry(name)
        summary = summarize(entry.op)
        index.ops.add(
            namespace=entry.namespace,
            names=" ".join(entry.names),
            nicknames=" ".join(entry.nicknames),
            aliases=" ".join(summary.aliases),
            support=[table.setdefault(support, len(table)) for support in summary.support],
            documents=joined(by_op[name]),
            **{key: getattr(summary, key) for key in ("doc", "location", "attrs", "origins", "text")},
        )
    for support in table:
        index.support.add(**support._asdict())
    for location, message in reading.flaws:
        index.flaws.add(**location._asdict(), message=message)
    return index


def _owner(definition: Definition, catalog: Catalog, namespace: str | None) -> str | None:
    """The op that a document is part of, unless files elsewhere could change that."""
    if not isinstance(definition, Extension):
        return catalog.names.get(f"{definition.namespace}::{definition.name}")
    is_bare = "::" not in definition.name
    return catalog.names.get(f"{namespace}::{definition.name}" if namespace and is_bare else definition.name)


def from_message(index: index_pb2.Index, reading: Reading) -> list[Definition | Stored]:
    reading.flaws += [Mistake(Location(flaw.file, flaw.line, flaw.column), flaw.message) for flaw in index.flaws]
    reading.passed_over += index.passed_over
    table = [Support(row.backend, row.target, row.dtype, row.format) for row in index.support]
    stored = [_StoredOp(op, table, reading) for op in index.ops]
    return [*stored, *decode(index.extensions, reading.namespace, reading.mistakes)]


class _StoredOp(Stored):
    __slots__ = ("_op", "_reading", "_table")

    def __init__(self, op: index_pb2.Op, table: list[Support], reading: Reading) -> None:
        self._op, self._table, self._reading = op, table, reading
        self.namespace, self.names, self.nicknames = op.namespace, (*op.names.split(),), (*op.nicknames.split(),)

    def summary(self) -> Summary:
        op = self._op
        support = tuple(map(self._table.__getitem__, op.support))
        head = self.names[0], self.namespace, tuple(op.aliases.split()), op.doc, op.location
        return Summary(*head, support, tuple(op.attrs), tuple(op.origins), op.text)

    def definitions(self) -> list[Definition]:
        return decode(self._op.documents, self._reading.namespace, self._reading.mistakes)
