"""The registry: load and register ops, and find them again."""

from __future__ import annotations

import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from opreg.catalog.summary import Summary
from opreg.errors import ArgumentError, DefinitionError, FlawWarning, Location, Mistake, PluginError, brief, suggest
from opreg.library import Findings, Library, Loadable
from opreg.model.definition import USER
from opreg.op import Op
from opreg.plugins.loader import KINDS, Plugin
from opreg.queries.search import Query
from opreg.reading.ops import OP_KEYS
from opreg.timings import Timings

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from opreg.batch.model import Batch, Build
    from opreg.queries.diff import Change
    from opreg.writing.convert import Converted

F = TypeVar("F", bound=Callable[..., Any])


class Registry:
    """A set of ops, with the installed plugins to serve them. Registries share nothing but the build cache.

    `packs=False` leaves out the installed op packs. `backends` adds modules or objects that have backend hooks.
    `index=True` keeps an index of each loaded path in the cache, as the command line does.
    """

    def __init__(self, *, packs: bool = True, backends: Iterable[object] = (), index: bool = False) -> None:
        self._library = Library(packs=packs, index=index)
        for backend in backends:
            self._library.plugins.add_backend(backend)

    # Adding and removing

    def load(self, path: Loadable, *more: Loadable, namespace: str | None = None) -> list[str]:
        """Loads files, folders or records given as dicts, and returns the names of their ops.

        A mistake in our own YAML is raised, and nothing changes. Flaws in other formats come as a FlawWarning.
        """
        names, flaws = self._library.load([path, *more], namespace)
        if flaws:
            warnings.warn("\n".join(map(str, flaws)), FlawWarning, stacklevel=2)
        return [name.removeprefix(f"{USER}::") for name in names]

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
            return self._library.register({**document, "impls": [impl, *keys.get("impls", ())]}, place)

        return register

    def add_impl(self, name: str, /, **keys: Any) -> Op:
        """Adds an implementation to an existing op. It takes the keys of one in YAML."""
        return self._library.register({"op": self[name].qualified_name, "impls": [keys]}, _caller())

    def impl(self, name: str, /, **keys: Any) -> Callable[[F], F]:
        """`add_impl` as a decorator."""
        place = _caller()

        def register(function: F) -> F:
            self._library.register({"op": self[name].qualified_name, "impls": [{**keys, "func": function}]}, place)
            return function

        return register

    def register_custom(self, name: str, /, **description: Any) -> Op:
        """Defines an op as MindSpore describes a custom one: func, func_type, inputs, outputs, out_shape and so on."""
        place = _caller()
        plugins = self._library.plugins.of_kind("formats").values()
        for plugin in plugins:
            try:
                document = plugin.call("read_custom", name, name=name, description=description, folder=Path.cwd())
            except PluginError as error:
                if isinstance(error.__cause__, ExceptionGroup):
                    broken = error.__cause__.exceptions
                    raise DefinitionError(Mistake(place, f"{name}: {rule}") for rule in broken) from None
                raise
            if document is not None:
                return self._library.register(document, place)
        raise next(
            (plugin.error for plugin in plugins if plugin.error), PluginError("no plugin reads such a description")
        )

    def remove(self, name: str, *, backend: str | None = None) -> None:
        """Removes an op, or with `backend` only that backend's implementations of it."""
        library = self._library
        with library.lock:
            op = self[name].definition
            backends = [impl.backend for impl in op.impls]
            if backend is not None and backend.lower() not in backends:
                raise ArgumentError(f"{op.label} has no {brief(backend)} implementation{suggest(backend, backends)}")
            library.remove(op.qualified_name, backend and backend.lower())

    # Building

    def build(
        self,
        builds: Iterable[Build | Sequence[Any]],
        *,
        executor: Executor | None = None,
        jobs: int | None = None,
        cpu: str | Sequence[str] = (),
        bundle: str | os.PathLike[str] | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Batch:
        """Builds many kernels in parallel, and goes on past failures. A tuple stands for an op and its inputs.

        The compiler runs on `executor`, if one is given. `cpu` has the levels to build for. If nothing fails,
        `bundle` is written: a file that `load` opens with no compiler and no sources.
        """
        from opreg.batch.runner import run_batch

        return run_batch(
            builds, self.__getitem__, executor, jobs, [cpu] if isinstance(cpu, str) else cpu, bundle, progress
        )

    # Asking

    @property
    def flaws(self) -> list[Mistake]:
        """What was wrong in the loaded files of other formats."""
        return list(self._library.flaws)

    @property
    def passed_over(self) -> list[str]:
        """The files in loaded folders that hold no definitions."""
        return list(self._library.passed_over)

    def __getitem__(self, name: str) -> Op:
        """By name or alias. A bare name finds `user::` first, then the only match."""
        if not isinstance(name, str):
            raise ArgumentError(f"an op's name is text, not {brief(name)}")
        return self._library.op(name)

    def __contains__(self, name: object) -> bool:
        try:
            self[str(name)]
        except KeyError:
            return False
        return True

    def __iter__(self) -> Iterator[Op]:
        return iter(self.find())

    def __len__(self) -> int:
        return self._library.size()

    def find(self, name: str | None = None, **filters: Any) -> list[Op]:
        """The ops that pass every filter. `backend`, `target`, `dtype` and `format` must all hold for one row.

        `name` and `attr` are glob patterns, `text` is words to look for, and `origin` is part of a file's path.
        """
        return self._library.find(Query.of(name=name, **filters))

    def summaries(self, name: str | None = None, **filters: Any) -> list[Summary]:
        """As `find`, but with no op built: names, doc and what the rows support, narrowed to the filters."""
        return self._library.summaries(Query.of(name=name, **filters))

    def suggest(self, name: str) -> str:
        """The end of a sentence about a name that finds no op."""
        return self._library.catalog.names.suggest(name)

    def check(self, path: Loadable, *more: Loadable) -> Findings:
        """Every mistake in these files, backend options included. It loads nothing, and runs none of their code."""
        return self._library.check([path, *more])

    def convert(
        self, format: str, ops: Iterable[Op] | None = None, *, backend: str | None = None, folder: Path | None = None
    ) -> Converted:
        """The ops, by default all, as `.text` in a format, and as `.losses` what it cannot hold.

        `backend` leaves out the other implementations. `folder` is where the text will be kept.
        """
        from opreg.writing.convert import convert

        definitions = [op.definition for op in (self if ops is None else ops)]
        return convert(definitions, format, self._library.plugins, backend, folder)

    def diff(self, new: Registry) -> list[Change]:
        """What has changed from this registry's ops to those of `new`. Each change says whether it is `.breaking`."""
        from opreg.queries.diff import diff

        return diff([op.definition for op in self], [op.definition for op in new])

    def plugins(self) -> list[Plugin]:
        """Imports every plugin, and returns them. One that failed has its `error`."""
        self._library.load_packs()
        plugins = [plugin for kind in KINDS for plugin in self._library.plugins.of_kind(kind).values()]
        for plugin in plugins:
            plugin.load()
        return plugins

    @contextmanager
    def timed(self) -> Iterator[Timings]:
        """Collects count and time per stage and plugin, for all that this registry does meanwhile."""
        clock = self._library.clock
        outer, clock.timings = clock.timings, Timings()
        for registration in list(self._library.registrations.values()):
            registration.cool()
        try:
            yield clock.timings
        finally:
            clock.timings = outer


def _caller() -> Location:
    """Where the user's code called the function that calls this."""
    frame = sys._getframe(2)
    return Location(frame.f_code.co_filename, frame.f_lineno)
