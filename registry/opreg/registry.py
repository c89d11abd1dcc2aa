"""The registry: load and register ops, and find them again."""

import inspect
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from opreg.catalog import Catalog
from opreg.check import check_op
from opreg.errors import (
    ArgumentError,
    DefinitionError,
    FlawWarning,
    Location,
    Mistake,
    PluginError,
    blame,
    brief,
    suggest,
)
from opreg.model.definition import USER, OpDef
from opreg.model.dtypes import dtype_name
from opreg.model.formats import format_name
from opreg.op import Op, Registration
from opreg.plugins.formats import read_foreign
from opreg.plugins.loader import KINDS, Plugin, Plugins
from opreg.query import Query
from opreg.reading.files import Reading
from opreg.reading.nodes import Mistakes, Node
from opreg.reading.ops import OP_KEYS, Extension, read_document, read_name
from opreg.stages.arguments import Narrowing
from opreg.timings import Clock, Timings

F = TypeVar("F", bound=Callable[..., Any])
StrPath = str | os.PathLike[str]


class Findings(NamedTuple):
    """What `Registry.check` found."""

    ops: list[str]
    mistakes: tuple[Mistake, ...]
    notes: tuple[Mistake, ...]  # what could not be checked on this machine


class Registry:
    """A set of ops, with the installed plugins to serve them. Registries share nothing but the build cache.

    `packs=False` leaves out the installed op packs. `backends` adds modules or objects that have backend hooks.
    """

    def __init__(self, *, packs: bool = True, backends: Iterable[object] = ()) -> None:
        self.flaws: list[Mistake] = []  # in the files of other formats that were loaded
        self.passed_over: list[str] = []  # the files in loaded folders that hold no definitions
        self._clock = Clock()
        self._plugins = Plugins(self._clock)
        self._catalog = Catalog()
        self._registrations: dict[str, Registration] = {}  # of the ops that were handed out
        self._packs_pending = packs
        self._lock = threading.RLock()
        for backend in backends:
            self._plugins.add_backend(backend)

    # Adding and removing

    def load(self, path: StrPath, *more: StrPath, namespace: str | None = None) -> list[str]:
        """Loads files or folders, and returns the names of their ops. If any has a mistake, nothing changes."""
        with self._clock.stage("load"):
            reading = self._read([path, *more], namespace)
            ops = self._add([parsed.definition for parsed in reading.parsed], namespace, reading.mistakes)
        self.flaws += reading.flaws
        self.passed_over += reading.passed_over
        if reading.flaws:
            warnings.warn("\n".join(map(str, reading.flaws)), FlawWarning, stacklevel=2)
        return [op.label for op in ops]

    def op(self, name: str | None = None, /, **keys: Any) -> Callable[[Callable[..., Any]], Op]:
        """A decorator that defines an op with the function as its implementation, and returns the Op.

        It takes the keys of a YAML definition, and those of an implementation beside them.
        """
        place = _caller()

        def register(function: Callable[..., Any]) -> Op:
            document = {
                "op": name or function.__name__,
                "doc": inspect.getdoc(function) if inspect.isfunction(function) else "",
            }
            impl: dict[str, Any] = {"func": function}
            for key, value in keys.items():
                (document if key in OP_KEYS else impl)[key] = value
            if "backend" not in impl:
                raise DefinitionError([Mistake(place, 'an implementation needs a backend, as in backend="pyfunc"')])
            return self._register({**document, "impls": [impl, *keys.get("impls", ())]}, place)

        return register

    def add_impl(self, name: str, /, **keys: Any) -> Op:
        """Adds an implementation to an existing op. It takes the keys of one in YAML."""
        return self._register({"op": self[name].qualified_name, "impls": [keys]}, _caller())

    def impl(self, name: str, /, **keys: Any) -> Callable[[F], F]:
        """`add_impl` as a decorator."""
        place = _caller()

        def register(function: F) -> F:
            self._register({"op": self[name].qualified_name, "impls": [{**keys, "func": function}]}, place)
            return function

        return register

    def register_custom(self, name: str, /, **description: Any) -> Op:
        """Defines an op as MindSpore describes a custom one: func, func_type, inputs, outputs, out_shape and so on."""
        place = _caller()
        plugins = self._plugins.of_kind("formats").values()
        for plugin in plugins:
            try:
                document = plugin.call("read_custom", name, name=name, description=description, folder=Path.cwd())
            except PluginError as error:
                if isinstance(error.__cause__, ExceptionGroup):
                    broken = error.__cause__.exceptions
                    raise DefinitionError(Mistake(place, f"{name}: {rule}") for rule in broken) from None
                raise
            if document is not None:
                return self._register(document, place)
        raise next(
            (plugin.error for plugin in plugins if plugin.error), PluginError("no plugin reads such a description")
        )

    def remove(self, name: str, *, backend: str | None = None) -> None:
        """Removes an op, or with `backend` only that backend's implementations of it."""
        with self._lock:
            op = self._resolve(name)
            if backend is None:
                self._catalog.remove(op)
                self._announce(op.qualified_name, None)
                return
            kept = [impl for impl in op.impls if impl.backend != backend.lower()]
            if len(kept) == len(op.impls):
                hint = suggest(backend, (impl.backend for impl in op.impls))
                raise ArgumentError(f"{op.label} has no {brief(backend)} implementation{hint}")
            self._announce(op.qualified_name, self._catalog.keep_impls(op, kept))

    # Asking

    def __getitem__(self, name: str) -> Op:
        """By name or alias. A bare name finds `user::` first, then the only match."""
        with self._lock:
            return self._handle(self._resolve(name))

    def __contains__(self, name: object) -> bool:
        try:
            self[str(name)]
        except KeyError:
            return False
        return True

    def __iter__(self) -> Iterator[Op]:
        return iter(self.find())

    def __len__(self) -> int:
        return len(self._definitions())

    def find(
        self,
        name: str | None = None,
        *,
        backend: str | None = None,
        target: str | None = None,
        dtype: Any = None,
        format: str | None = None,
    ) -> list[Op]:
        """The ops that pass every filter, all in one row of one implementation. `name` is a glob pattern."""
        try:
            dtype, format = None if dtype is None else dtype_name(dtype), format and format_name(format)
        except ValueError as error:
            raise ArgumentError(str(error)) from None
        query = Query(name, backend and backend.lower(), target and target.lower(), dtype, format, self._plugins)
        with self._lock:
            return [self._handle(op) for op in self._definitions() if query.matches(op)]

    def check(self, path: StrPath, *more: StrPath) -> Findings:
        """Every mistake in these files, backend options included. It loads nothing, and runs none of their code."""
        notes: list[Mistake] = []
        reading = self._read([path, *more], None)
        documents, mistakes = [parsed.definition for parsed in reading.parsed], reading.mistakes
        with self._lock:
            self._load_packs()
            with self._catalog.staged(documents, None, mistakes) as ops:
                checked = {document.location.file for document in documents}
                found = [mistake for op in ops for mistake in check_op(op, self._plugins, notes)]
        mistakes += reading.flaws + [mistake for mistake in found if mistake.location.file in checked]
        return Findings([op.label for op in ops], DefinitionError(mistakes).mistakes, tuple(notes))

    def plugins(self) -> list[Plugin]:
        """Imports every plugin, and returns them. One that failed has its `error`."""
        with self._lock:
            self._load_packs()
        plugins = [plugin for kind in KINDS for plugin in self._plugins.of_kind(kind).values()]
        for plugin in plugins:
            plugin.load()
        return plugins

    @contextmanager
    def timed(self) -> Iterator[Timings]:
        """Collects count and time per stage and plugin, for all that this registry does meanwhile."""
        outer, self._clock.timings = self._clock.timings, Timings()
        for registration in list(self._registrations.values()):
            registration.cool()
        try:
            yield self._clock.timings
        finally:
            self._clock.timings = outer

    def _read(self, paths: list[StrPath], namespace: str | None) -> Reading:
        reading = Reading(namespace, partial(read_foreign, self._plugins))
        if namespace is not None:
            read_name(Node.at(Location(os.fspath(paths[0])), namespace, reading.mistakes), "a namespace")
        for path in paths:
            reading.read(str(Path(path)))
        return reading

    def _register(self, document: Any, place: Location) -> Op:
        mistakes: Mistakes = []
        read = read_document(Node.at(place, document, mistakes), Path.cwd(), None)
        with self._lock:
            (op,) = self._add([read] if read else [], None, mistakes)
            return self._handle(op)

    def _add(self, documents: list[OpDef | Extension], namespace: str | None, mistakes: Mistakes) -> list[OpDef]:
        with self._lock:
            if any(isinstance(document, Extension) or document.namespace != USER for document in documents):
                self._load_packs()  # these may extend a pack's op, or clash with one
            ops = self._catalog.add(documents, namespace, mistakes)
            for op in ops:
                self._announce(op.qualified_name, op)
            return ops

    def _load_packs(self) -> None:
        if not self._packs_pending:
            return
        self._packs_pending = False
        for plugin in self._plugins.of_kind("packs").values():
            if plugin.load():
                try:
                    self.load(plugin.description.path, namespace=plugin.description.namespace)
                except DefinitionError as error:
                    plugin.error = blame(error, plugin.name, None, "load")

    def _resolve(self, name: str) -> OpDef:
        if not isinstance(name, str):
            raise ArgumentError(f"an op's name is text, not {brief(name)}")
        if op := self._catalog.get(name):
            return op
        self._load_packs()
        return self._catalog.resolve(name)

    def _definitions(self) -> list[OpDef]:
        with self._lock:
            self._load_packs()
            return list(self._catalog)

    def _handle(self, op: OpDef) -> Op:
        name = op.qualified_name
        if name not in self._registrations:
            self._registrations[name] = Registration(op, self._plugins, self._clock)
        return self._registrations[name].view(Narrowing())

    def _announce(self, qualified_name: str, op: OpDef | None) -> None:
        if registration := self._registrations.get(qualified_name):
            was_inlined = registration.pipeline and registration.pipeline.is_inlined
            registration.update(op)
            for other in self._registrations.values() if was_inlined else ():
                other.update(other.pipeline.op if other.pipeline else None)


def _caller() -> Location:
    """Where the user's code called the function that calls this."""
    frame = sys._getframe(2)
    return Location(frame.f_code.co_filename, frame.f_lineno)
