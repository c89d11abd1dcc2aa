"""Hands a call with a framework's tensors to that framework's bridge."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from opreg.plugins.loader import Plugin, Plugins


class Callers:
    """What one op has for tensors that are no arrays: a framework's, or a tracing backend's stand-ins.

    `by_type` has what is known so far, with None for a type that no bridge takes.
    """

    def __init__(self, plugins: Plugins, ask: Callable[[Plugin], Callable[..., Any]], backward: Any = None) -> None:
        self._plugins, self._ask = plugins, ask
        self.backward = backward  # the op's method, for a backend that traces the call
        self.by_type: dict[type, Callable[..., Any] | None] = {}
        self._by_bridge: dict[str, Callable[..., Any]] = {}

    def through(self, wrapper: Callable[..., Any]) -> "Callers":
        """Each call goes to `wrapper(caller, ...)`."""
        return Callers(self._plugins, lambda bridge: partial(wrapper, self._ask(bridge)), self.backward)

    def find(self, values: Iterable[Any]) -> Callable[..., Any] | None:
        for kind in map(type, values):
            if kind not in self.by_type:
                self.by_type[kind] = self._caller(kind)
            if caller := self.by_type[kind]:
                return caller
        return None

    def _caller(self, kind: type) -> Callable[..., Any] | None:
        for name, bridge in self._plugins.of_kind("bridges").items():
            if any(base.__module__.startswith(name) for base in kind.__mro__):  # jaxlib counts as jax
                if name not in self._by_bridge:
                    self._by_bridge[name] = self._ask(bridge)
                return self._by_bridge[name]
        return None
