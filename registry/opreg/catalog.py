"""The definitions that a registry holds, by name. A change is staged whole, so a failed one leaves no trace."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from attrs import evolve

from opreg.errors import DefinitionError, Mistake, UnknownOpError, brief, suggest
from opreg.model.definition import USER, Impl, OpDef
from opreg.reading.nodes import Mistakes
from opreg.reading.ops import Extension, read_impls


class _Entry(NamedTuple):
    defined: OpDef  # as its author wrote it
    current: OpDef  # with implementations added and removed since


class Catalog:
    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}  # by qualified name
        self._names: dict[str, dict[str, str]] = {}  # name or alias -> namespace -> qualified name

    def __iter__(self) -> Iterator[OpDef]:
        return iter([entry.current for entry in self._entries.values()])

    def get(self, name: str) -> OpDef | None:
        """By qualified name, or by a bare one in `user::`."""
        namespace, _, bare = name.rpartition("::")
        qualified = self._names.get(bare, {}).get(namespace or USER)
        return self._entries[qualified].current if qualified else None

    def resolve(self, name: str) -> OpDef:
        if found := self.get(name):
            return found
        matches = sorted(self._names.get(name, {}).values())
        if len(matches) == 1:
            return self._entries[matches[0]].current
        if matches:
            raise UnknownOpError(f"{name} could be any of: {', '.join(matches)}")
        if not self._entries:
            raise UnknownOpError(f"there is no op {brief(name)}: no definitions are loaded")
        raise UnknownOpError(
            f"there is no op {brief(name)}{suggest(name, self._entries if '::' in name else self._names)}"
        )

    def add(self, documents: Iterable[OpDef | Extension], namespace: str | None, mistakes: Mistakes) -> list[OpDef]:
        """Adds all of the documents, or raises DefinitionError and adds none. Returns the ops that they touch."""
        with self.staged(documents, namespace, mistakes, keep=True) as ops:
            if mistakes:
                raise DefinitionError(mistakes)
        return ops

    @contextmanager
    def staged(
        self, documents: Iterable[OpDef | Extension], namespace: str | None, mistakes: Mistakes, *, keep: bool = False
    ) -> Iterator[list[OpDef]]:
        """Adds the documents for the length of the block; with `keep`, for good unless the block raises."""
        undo: dict[str, _Entry | None] = {}
        try:
            # Definitions go first, so that an extension may stand in an earlier file than its op.
            for document in sorted(documents, key=lambda document: isinstance(document, Extension)):
                if isinstance(document, OpDef):
                    entry = self._defined(document, mistakes)
                else:
                    entry = self._extended(document, namespace, mistakes)
                if entry:
                    name = entry.current.qualified_name
                    undo.setdefault(name, self._entries.get(name))
                    self._put(name, entry)
            yield [self._entries[name].current for name in undo]
            if keep:
                undo.clear()
        finally:
            for name, before in undo.items():
                self._put(name, before)

    def remove(self, op: OpDef) -> None:
        self._put(op.qualified_name, None)

    def keep_impls(self, op: OpDef, impls: Iterable[Impl]) -> OpDef:
        entry = self._entries[op.qualified_name]._replace(current=evolve(op, impls=tuple(impls)))
        self._put(op.qualified_name, entry)
        return entry.current

    def _defined(self, op: OpDef, mistakes: Mistakes) -> _Entry | None:
        for name in (op.name, *op.aliases):
            if owner := self._names.get(name, {}).get(op.namespace):
                old = self._entries[owner]
                if old.defined == op:
                    added = [impl for impl in old.current.impls if impl not in op.impls]
                    return _Entry(op, evolve(op, impls=(*op.impls, *added)))
                mistakes.append(Mistake(op.location, _conflict(name, op, old.defined)))
                return None
        return _Entry(op, op)

    def _extended(self, extension: Extension, namespace: str | None, mistakes: Mistakes) -> _Entry | None:
        try:
            op = (self.get(f"{namespace}::{extension.name}") if namespace else None) or self.resolve(extension.name)
        except UnknownOpError as error:
            mistakes.append(Mistake(extension.location, f"with no `outputs` this adds to an existing op, but {error}"))
            return None
        impls = list(op.impls)
        for impl in read_impls(extension.impls, op.signature, extension.folder):
            if impl in impls:
                impls[impls.index(impl)] = impl
            else:
                impls.append(impl)
        return self._entries[op.qualified_name]._replace(current=evolve(op, impls=tuple(impls)))

    def _put(self, qualified: str, entry: _Entry | None) -> None:
        if old := self._entries.get(qualified):
            for name in {old.defined.name, *old.defined.aliases}:
                del self._names[name][old.defined.namespace]
                if not self._names[name]:
                    del self._names[name]
        if entry is None:
            self._entries.pop(qualified, None)
            return
        self._entries[qualified] = entry
        for name in (entry.defined.name, *entry.defined.aliases):
            self._names.setdefault(name, {})[entry.defined.namespace] = qualified


def _conflict(name: str, new: OpDef, old: OpDef) -> str:
    if name != old.name or name != new.name:
        return f"the name {name} is already taken by {old.qualified_name} at {old.location}"
    parts = ("signature", "impls", "infer", "aliases", "doc")
    changed = " and ".join(part for part in parts if getattr(old, part) != getattr(new, part))
    return f"{new.qualified_name} is already defined at {old.location}, with different {changed}; remove it first"
