"""Adds and removes definitions. A change is staged whole, so a failed one leaves no trace."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from attrs import evolve

from opreg.catalog.entry import Entry, compose
from opreg.catalog.names import Names
from opreg.catalog.summary import Summary, summarize
from opreg.errors import DefinitionError, Mistake, UnknownOpError
from opreg.model.definition import Impl, OpDef
from opreg.reading.nodes import Mistakes
from opreg.reading.ops import Definition, Extension, Records, read_impls


class Stored:
    """An op that an index holds. It is built only when something needs more than its names and its summary."""

    __slots__ = ("names", "namespace", "nicknames")
    namespace: str
    names: tuple[str, ...]
    nicknames: tuple[str, ...]

    def summary(self) -> Summary:
        raise NotImplementedError

    def definitions(self) -> list[Definition]:
        raise NotImplementedError


class Catalog:
    def __init__(self) -> None:
        self.names = Names()
        self.changed: dict[str, None] = {}  # the ops that have changed since a reader last cleared this
        self._entries: dict[str, Entry | Stored] = {}  # by qualified name

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, qualified: str) -> OpDef:
        return self.entry(qualified).op

    def entry(self, qualified: str) -> Entry:
        entry = self._entries[qualified]
        if isinstance(entry, Stored):
            scratch = Catalog()
            scratch.add(entry.definitions(), None, [])
            entry = self._entries[qualified] = scratch.entry(qualified)
        return entry

    def summary(self, qualified: str) -> Summary | None:
        entry = self._entries.get(qualified)
        return entry.summary() if isinstance(entry, Stored) else entry and summarize(entry.op)

    def add(self, documents: Sequence[Definition | Stored], namespace: str | None, mistakes: Mistakes) -> list[str]:
        """Adds all of the documents, or raises DefinitionError and adds none. Returns the ops that they touch."""
        with self.staged(documents, namespace, mistakes, keep=True) as touched:
            if mistakes:
                raise DefinitionError(mistakes)
        return touched

    @contextmanager
    def staged(
        self, documents: Sequence[Definition | Stored], namespace: str | None, mistakes: Mistakes, *, keep: bool = False
    ) -> Iterator[list[str]]:
        """Adds the documents for the length of the block; with `keep`, for good unless the block raises."""
        undo: dict[str, Entry | Stored | None] = {}
        fresh: set[int] = set()  # the ids of the implementations that this change's extensions have added

        def put(entry: Entry | Stored | None) -> None:
            if entry:
                name = f"{entry.namespace}::{entry.names[0]}"
                undo.setdefault(name, self._entries.get(name))
                self._put(name, entry)

        try:
            definitions: list[Definition] = []
            shared = _shared_names(documents)
            for document in documents:
                if not isinstance(document, Stored):
                    definitions.append(document)
                elif shared.isdisjoint(names := document.names + document.nicknames) and self.names.are_new(names):
                    put(document)
                else:  # it may join another op, or clash with one
                    definitions += document.definitions()
            # In this order, a rule or an extension may stand in an earlier file than its op.
            for records in _by_op(definitions):
                put(self._recorded(records))
            for op in (definition for definition in definitions if isinstance(definition, OpDef)):
                put(self._defined(op, mistakes))
            for extension in (definition for definition in definitions if isinstance(definition, Extension)):
                put(self._extended(extension, namespace, mistakes, fresh))
            yield list(undo)
            if keep:
                undo.clear()
        finally:
            for name, before in undo.items():
                self._put(name, before)

    def remove(self, qualified: str) -> None:
        self._put(qualified, None)

    def remove_backend(self, qualified: str, backend: str) -> None:
        old = self.entry(qualified)
        records = [
            group._replace(impls=tuple(impl for impl in group.impls if impl.backend != backend))
            for group in old.records
        ]
        self._put(qualified, compose(old.defined, records, [i for i in old.impls if i.backend != backend], old))

    def _recorded(self, records: list[Records]) -> Entry:
        owner = self.names.owner(records[0].namespace, records[0].name)
        if owner is None:
            return compose(None, records, (), None)
        old, files = self.entry(owner), {group.file for group in records}
        return compose(
            old.defined, [*(kept for kept in old.records if kept.file not in files), *records], old.impls, old
        )

    def _defined(self, op: OpDef, mistakes: Mistakes) -> Entry | None:
        if self.names.are_new((op.name, *op.aliases)):
            return Entry(op, (), op.impls, op)
        owner = self.names.get(op.qualified_name)
        old = self.entry(owner) if owner else None
        if old and op.name in old.nicknames and op.name != old.op.name:
            op = evolve(op, name=old.op.name, aliases=(op.name, *op.aliases))
        if old and old.defined and old.defined.signature == op.signature and (op.is_bundled or old.defined.is_bundled):
            # A bundle's kernels go first, since they need no build; the sources serve what it lacks.
            first, second = (op.impls, old.impls) if op.is_bundled else (old.impls, op.impls)
            impls = [*first, *(impl for impl in second if impl not in first)]
            return compose(old.defined if op.is_bundled else op, old.records, impls, old)
        for name in (op.name, *op.aliases):
            if taken_by := self.names.owner(op.namespace, name):
                other = self.entry(taken_by)
                if taken_by != op.qualified_name or other.defined not in (None, op):
                    mistakes.append(Mistake(op.location, _conflict(name, op, other.defined or other.op)))
                    return None
        added = [impl for impl in old.impls if impl not in op.impls] if old else []
        return compose(op, old.records if old else (), [*op.impls, *added], old)

    def _extended(
        self, extension: Extension, namespace: str | None, mistakes: Mistakes, fresh: set[int]
    ) -> Entry | None:
        try:
            in_namespace = self.names.get(f"{namespace}::{extension.name}") if namespace else None
            old = self.entry(in_namespace or self.names.resolve(extension.name))
        except UnknownOpError as error:
            mistakes.append(Mistake(extension.location, f"with no `outputs` this adds to an existing op, but {error}"))
            return None
        # What an earlier load of the same file added gives way to what it says now.
        own = old.defined.impls if old.defined else ()
        impls = [
            impl for impl in old.impls if impl in own or id(impl) in fresh or not _is_from_file_of(impl, extension)
        ]
        for impl in read_impls(extension.impls, old.op.signature, extension.folder):
            if impl in impls:
                impls[impls.index(impl)] = impl
            else:
                impls.append(impl)
            fresh.add(id(impl))
        return compose(old.defined, old.records, impls, old)

    def _put(self, qualified: str, entry: Entry | Stored | None) -> None:
        self.changed[qualified] = None
        if old := self._entries.get(qualified):
            self.names.remove(qualified, old)
        if entry is None:
            self._entries.pop(qualified, None)
        else:
            self._entries[qualified] = entry
            self.names.add(qualified, entry)


def _is_from_file_of(impl: Impl, extension: Extension) -> bool:
    in_a_file = extension.location.column != 0  # and not given in Python
    return in_a_file and impl.location.file == extension.location.file


def _shared_names(documents: Sequence[Definition | Stored]) -> set[str]:
    names: list[str] = []
    for document in documents:
        if isinstance(document, Stored):
            names += {*document.names, *document.nicknames}
        elif isinstance(document, Extension):
            names.append(document.name.rpartition("::")[2])
        else:
            names += (document.name, *document.aliases)
    return {name for name, count in Counter(names).items() if count > 1}


def _by_op(definitions: list[Definition]) -> Iterator[list[Records]]:
    """A file that is named twice, as by itself and by its folder, counts once."""
    ops: dict[tuple[str, str], dict[tuple[str, int], Records]] = {}
    for records in definitions:
        if isinstance(records, Records):
            ops.setdefault((records.namespace, records.name), {}).setdefault((records.file, records.number), records)
    return (list(group.values()) for group in ops.values())


def _conflict(name: str, new: OpDef, old: OpDef) -> str:
    if name != old.name or name != new.name:
        return f"the name {name} is already taken by {old.qualified_name} at {old.location}"
    parts = ("signature", "impls", "infer", "grad", "test", "aliases", "doc")
    changed = " and ".join(part for part in parts if getattr(old, part) != getattr(new, part))
    return f"{new.qualified_name} is already defined at {old.location}, with different {changed}; remove it first"
