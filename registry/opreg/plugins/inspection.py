"""Finds a plugin's hooks, and checks what it says of itself."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

from opreg.errors import PluginError, brief, suggest
from opreg.model.values import VALUE_TYPES
from opreg.plugins import hooks
from opreg.plugins.api import API_VERSION, Backend, Option, Pack


def inspect_plugin(plugin: object, kind: str, name: str) -> tuple[dict[str, Callable[..., Any]], Any]:
    """Its hooks, and its Backend or Pack."""
    implemented = _implemented_hooks(plugin)
    if kind == "backends":
        return implemented, _checked_backend(_describe(implemented, "opreg_backend", Backend), name)
    return implemented, _describe(implemented, "opreg_pack", Pack) if kind == "packs" else None


def backend_name(plugin: object) -> str:
    return str(_describe(_implemented_hooks(plugin), "opreg_backend", Backend).name.lower())


def _implemented_hooks(plugin: object) -> dict[str, Callable[..., Any]]:
    manager = pluggy.PluginManager("opreg")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()  # a misspelt hook would otherwise never be called
    return {caller.name: caller for caller in manager.get_hookcallers(plugin) or ()}


def _describe(implemented: dict[str, Callable[..., Any]], hook: str, expected: type) -> Any:
    if hook not in implemented:
        raise PluginError(f"it has no {hook}() marked with @opreg.hookimpl")
    answer = implemented[hook]()
    if not isinstance(answer, expected):
        raise PluginError(f"{hook}() must return an opreg.{expected.__name__}, not {brief(answer)}")
    return answer


def _checked_backend(backend: Backend, name: str) -> Backend:
    if backend.api_version != API_VERSION:
        raise PluginError(f"it is written for hook API {backend.api_version}, and this opreg has {API_VERSION}")
    if backend.name.lower() != name:
        raise PluginError(f"its entry point is named {name!r}, but the backend {backend.name!r}")
    if not isinstance(backend.rank, int) or not isinstance(backend.options, Mapping | None):
        raise PluginError("a Backend's rank is an int, and its options are a mapping of names to opreg.Option")
    for key, option in (backend.options or {}).items():
        if not isinstance(option, Option):
            raise PluginError(f"its option {key!r} must be an opreg.Option, not {brief(option)}")
        if option.type not in (types := [*VALUE_TYPES, "function"]):
            raise PluginError(
                f"its option {key!r} has the unknown type {brief(option.type)}{suggest(option.type, types)}"
            )
    return backend
