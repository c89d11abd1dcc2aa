"""What stands behind a Registry: its catalog, its plugins, and the ops that it has handed out, under one lock."""

import gc
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from opreg.catalog.catalog import Catalog, Stored
from opreg.catalog.summary import Summary
from opreg.errors import ArgumentError, DefinitionError, Location, Mistake, blame, brief
from opreg.model.definition import USER, OpDef
from opreg.op import Op, Registration
from opreg.plugins.formats import read_foreign
from opreg.plugins.loader import Plugins
from opreg.queries.search import Query, Search
from opreg.reading.files import Reading
from opreg.reading.nodes import Mistakes, Node
from opreg.reading.ops import Definition, Extension, read_document, read_name
from opreg.reading.source import Source, source_of
from opreg.stages.arguments import Narrowing
from opreg.timings import Clock

Loadable: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]


class Findings(NamedTuple):
    """What `Registry.check` found."""

    ops: list[str]
    mistakes: tuple[Mistake, ...]
    notes: tuple[Mistake, ...]  # what is odd but harmless, or could not be checked on this machine
    passed_over: list[str]


class Library:
    def __init__(self, *, packs: bool, index: bool) -> None:
        self.clock = Clock()
        self.plugins = Plugins(self.clock)
        self.catalog = Catalog()
        self.registrations: dict[str, Registration] = {}
        self.flaws: dict[Mistake, None] = {}
        self.passed_over: dict[str, None] = {}
        self.lock = threading.RLock()
        self._handles: dict[str, Op] = {}
        self._search = Search(self.catalog, self.plugins)
        self._packs_pending, self._uses_index = packs, index

    def load(self, paths: Sequence[Loadable], namespace: str | None) -> tuple[list[str], list[Mistake]]:
        """The ops' qualified names, and the flaws that were found."""
        with self.clock.stage("load"), _collector_paused():
            documents, reading = self._read(paths, namespace, self._uses_index)
            names = self._add(documents, namespace, reading.mistakes)
        flaws = dict.fromkeys(sorted(reading.flaws))
        self.flaws |= flaws
        self.passed_over |= dict.fromkeys(reading.passed_over)
        return names, list(flaws)

    def register(self, document: Any, place: Location) -> Op:
        mistakes: Mistakes = []
        read = read_document(Node.at(place, document, mistakes), Path.cwd(), None)
        with self.lock:
            (name,) = self._add([read] if read else [], None, mistakes)
            return self._handle(name)

    def remove(self, qualified: str, backend: str | None) -> None:
        if backend is None:
            self.catalog.remove(qualified)
        else:
            self.catalog.remove_backend(qualified, backend)
        self._announce(qualified, self.catalog[qualified] if backend else None)

    def load_packs(self) -> None:
        with self.lock:
            if not self._packs_pending:
                return
            self._packs_pending = False
            for plugin in self.plugins.of_kind("packs").values():
                if plugin.load():
                    try:
                        self.load([plugin.description.path], plugin.description.namespace)
                    except DefinitionError as error:
                        plugin.error = blame(error, plugin.name, None, "load")

    def op(self, name: str) -> Op:
        with self.lock:
            if (qualified := self.catalog.names.get(name)) is None:
                self.load_packs()
                qualified = self.catalog.names.resolve(name)
            return self._handle(qualified)

    def size(self) -> int:
        self.load_packs()
        return len(self.catalog)

    def find(self, query: Query) -> list[Op]:
        with self.lock:
            self.load_packs()
            names = self._search.find(query)
            try:
                return list(map(self._handles.__getitem__, names))
            except KeyError:
                return list(map(self._handle, names))

    def summaries(self, query: Query) -> list[Summary]:
        with self.lock:
            self.load_packs()
            return self._search.summaries(query)

    def check(self, paths: Sequence[Loadable]) -> Findings:
        from opreg.queries.check import check_grad, check_op

        documents, reading = self._read(paths, None, use_index=False)
        with self.lock:
            self.load_packs()
            with self.catalog.staged(documents, None, reading.mistakes) as names:
                ops = [self.catalog[name] for name in names]
                found = [mistake for op in ops for mistake in check_op(op, self.plugins, reading.notes)]
                found += [mistake for op in ops for mistake in check_grad(op, self.catalog)]
        checked = {parsed.definition.location.file for parsed in reading.parsed}
        mistakes = reading.mistakes + reading.flaws + [mistake for mistake in found if mistake.location.file in checked]
        notes = tuple(sorted(set(reading.notes)))
        return Findings([op.label for op in ops], DefinitionError(mistakes).mistakes, notes, reading.passed_over)

    def _read(
        self, paths: Sequence[Loadable], namespace: str | None, use_index: bool
    ) -> tuple[list[Definition | Stored], Reading]:
        reading = Reading(namespace, partial(read_foreign, self.plugins))
        documents: list[Definition | Stored] = []
        for path in map(_path_or_source, paths):
            if namespace is not None and not documents:
                place = Location(path if isinstance(path, str) else path.file)
                read_name(Node.at(place, namespace, reading.mistakes), "a namespace")
            if use_index and isinstance(path, str):
                from opreg.index.store import read_through_index  # protobuf is slow to import

                documents += read_through_index(path, reading, self.plugins)
            else:
                documents += [parsed.definition for parsed in reading.read(path)]
        return documents, reading

    def _add(self, documents: list[Definition | Stored], namespace: str | None, mistakes: Mistakes) -> list[str]:
        with self.lock:
            if any(isinstance(document, Extension) or document.namespace != USER for document in documents):
                self.load_packs()  # these may extend a pack's op, or clash with one
            names = self.catalog.add(documents, namespace, mistakes)
            for name in self.registrations.keys() & names:
                self._announce(name, self.catalog[name])
            return names

    def _announce(self, qualified: str, op: OpDef | None) -> None:
        registration = self.registrations[qualified]
        was_inlined = registration.pipeline and registration.pipeline.is_inlined
        registration.update(op)
        if was_inlined:  # into the kernels of others, and nothing records of which
            for other in self.registrations.values():
                if other.pipeline:
                    other.update(other.definition)

    def _handle(self, qualified: str) -> Op:
        if qualified not in self._handles:
            registration = Registration(self.catalog[qualified], self.plugins, self.clock, self.op)
            self.registrations[qualified], self._handles[qualified] = registration, registration.view(Narrowing())
        return self._handles[qualified]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A load makes no cycles, but Python would search its objects for them again and again: over half of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _path_or_source(given: Loadable) -> str | Source:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and not _is_json(given)):
        if "\0" in os.fspath(given):
            raise ArgumentError(f"{brief(given)} is not a path")
        return str(Path(given))
    try:
        return source_of(given)
    except (TypeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"expected a path, or a record as plain data, not {brief(given)}: {error}") from None


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[")) and '"' in text and not os.path.exists(text)
