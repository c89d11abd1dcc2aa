"""Finds plugins by entry point, imports each when it is first needed, and keeps their failures apart."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from opreg.errors import PluginError, blame, brief
from opreg.timings import Clock

KINDS = ("backends", "packs", "formats", "bridges")


class Plugin:
    """One plugin. It has a pluggy manager to itself, so a half-made registration is simply dropped."""

    def __init__(self, kind: str, name: str, source: str, importer: Callable[[], object], clock: Clock) -> None:
        self.kind, self.name, self.source = kind, name, source
        self.error: PluginError | None = None
        self.description: Any = None  # a Backend or a Pack
        self._importer, self._clock = importer, clock
        self._hooks: dict[str, Callable[..., Any]] | None = None
        self._lock = threading.RLock()

    @property
    def hook_names(self) -> list[str]:
        return list(self._hooks or ())

    def load(self) -> bool:
        """Imports the plugin, once. If that fails, `error` says how."""
        if self._hooks is None:
            with self._lock, self._clock.stage("import", self.name):
                if self._hooks is None:
                    self._hooks = self._register()
        return self.error is None

    def has(self, stage: str) -> bool:
        return self.load() and f"opreg_{stage}" in (self._hooks or ())

    def call(self, stage: str, op_name: str, **arguments: Any) -> Any:
        """The answer of the hook `opreg_<stage>`; None if the plugin has no such hook."""
        if not self.has(stage):
            return None
        assert self._hooks is not None
        try:
            with self._clock.stage(stage, self.name):
                return self._hooks[f"opreg_{stage}"](**arguments)
        except (Exception, SystemExit) as error:
            blamed = blame(error, self.name, op_name, stage)
            raise blamed from blamed.__cause__

    def _register(self) -> dict[str, Callable[..., Any]]:
        from opreg.plugins.inspection import inspect_plugin  # a query may need no plugin, and so no pluggy

        try:
            implemented, self.description = inspect_plugin(self._importer(), self.kind, self.name)
            return implemented
        except (Exception, SystemExit) as error:
            self.error = blame(error, self.name, None, "import")
            return {}


def _refuse_clash(sources: list[str]) -> None:
    raise PluginError(f"more than one package has this name: {', '.join(sources)}")


class Plugins:
    """The plugins that one registry can reach."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    @cached_property
    def _by_kind(self) -> dict[str, dict[str, Plugin]]:
        from importlib.metadata import entry_points

        found: dict[str, dict[str, Plugin]] = {kind: {} for kind in KINDS}
        with self._clock.stage("discover"):
            installed = entry_points()
        for kind, plugins in found.items():
            for point in sorted(installed.select(group=f"opreg.{kind}"), key=lambda point: point.name):
                name, importer = point.name.lower(), point.load
                if name in plugins:
                    importer = partial(_refuse_clash, [plugins[name].source, point.value])
                plugins[name] = Plugin(kind, name, point.value, importer, self._clock)
        return found

    def of_kind(self, kind: str) -> dict[str, Plugin]:
        return self._by_kind[kind]

    def add_backend(self, plugin: object) -> None:
        """Takes a module or an object with hooks, in place of any backend of the same name."""
        from opreg.plugins.inspection import backend_name

        try:
            name = backend_name(plugin)
        except Exception as error:
            blamed = blame(error, brief(plugin), None, "import")
            raise blamed from blamed.__cause__
        added = Plugin(
            "backends", name, getattr(plugin, "__name__", type(plugin).__name__), lambda: plugin, self._clock
        )
        if not added.load():
            assert added.error is not None
            raise added.error
        self._by_kind["backends"][name] = added
