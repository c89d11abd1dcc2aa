"""An implementation together with the plugin that serves it."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from attrs import evolve

from opreg.errors import ArgumentError, DefinitionError, suggest
from opreg.model.definition import Impl, OpDef, Port
from opreg.model.ports import by_port
from opreg.plugins.api import Backend, Refusal, Request
from opreg.plugins.loader import Plugin, Plugins
from opreg.plugins.options import resolve_options
from opreg.stages.arguments import Arguments, Binder


class Candidate:
    def __init__(self, op: OpDef, impl: Impl, plugins: Plugins) -> None:
        self.op, self.impl = evolve(op, signature=impl.signature) if impl.signature else op, impl
        self._installed = plugins.of_kind("backends")
        self._memo: dict[str, Any] = {}

    @property
    def plugin(self) -> Plugin:
        return self._installed[self.impl.backend]

    @cached_property
    def backend(self) -> Backend | None:
        """None if it is not installed, or is broken. Asking imports the plugin."""
        return self.plugin.description if self.impl.backend in self._installed and self.plugin.load() else None

    @cached_property
    def options(self) -> Mapping[str, Any]:
        assert self.backend is not None
        return resolve_options(self.impl, self.backend)

    @property
    def home(self) -> str:
        """The target that it is written for."""
        return self.impl.target or (self.backend.targets[0] if self.backend else "cpu")

    def obstacle(self, target: str) -> Refusal | None:
        """What keeps this from running on the target, whatever the inputs."""
        name, own_target = self.impl.backend, self.impl.target
        if own_target not in (None, target):
            return Refusal("target", f"it is for {own_target}, and the target is {target}")
        if name not in self._installed:
            return Refusal("not-installed", f"no backend {name!r} is installed{suggest(name, self._installed)}")
        if self.backend is None:
            return Refusal("broken-plugin", str(self.plugin.error))
        if target not in self.backend.targets:
            return Refusal("target", f"{name} runs on {' and '.join(self.backend.targets)}, and the target is {target}")
        if reason := self.backend.unavailable or self.impl.facts.get("unavailable"):  # a bundle's, for another CPU
            return Refusal("unavailable", str(reason))
        return self._missing_kernel() if self.impl.signature and not self.impl.options else None

    def _missing_kernel(self) -> Refusal | None:
        """A record may only describe a kernel that lives elsewhere. That is no mistake of its author's."""
        try:
            _ = self.options
        except DefinitionError as error:
            return Refusal("no-kernel", f"the record only describes a kernel, and {error.mistakes[0].message}")
        return None

    def rebind(self, arguments: Arguments) -> Arguments | Refusal:
        """The op's arguments on this implementation's own ports: inputs by position, attributes by name."""
        if self.impl.signature is None:
            return arguments
        inputs: list[Any] = list(arguments.inputs)
        if sum(port.variadic for port in self.op.inputs) > 1:
            inputs = by_port(self.op.inputs, arguments.ports, inputs, list)
        while inputs and inputs[-1] is None:
            inputs.pop()
        given = {attr.name: value for attr in self.op.attrs if (value := arguments.attrs.get(attr.name)) is not None}
        try:
            return self._binder.bind(inputs, given)
        except ArgumentError as error:
            return Refusal("signature", f"here, {error}")

    @cached_property
    def _binder(self) -> Binder:
        return Binder(self.op)

    def request(self, arguments: Arguments, outputs: tuple[Any, ...], ports: tuple[Port, ...], target: str) -> Request:
        inputs, input_ports, attrs = arguments
        return Request(self.op, self.impl, self.options, inputs, outputs, attrs, target, input_ports, ports, self._memo)

    def ask(self, stage: str, request: Request) -> Any:
        return self.plugin.call(stage, self.op.label, request=request)


def by_preference(candidates: list[Candidate], target: str, winner: Impl | None = None) -> Iterator[Candidate]:
    """Explicit priority, then a recorded winner, then the backend's rank, then the order written.

    A rank takes an import, so it is asked for only once the higher priorities are used up.
    """

    def rank(candidate: Candidate) -> float:
        if candidate.impl is winner:
            return math.inf
        backend = candidate.backend if candidate.impl.target in (None, target) else None
        return backend.rank if backend else 0

    for priority in sorted({candidate.impl.priority for candidate in candidates}, reverse=True):
        yield from sorted((c for c in candidates if c.impl.priority == priority), key=rank, reverse=True)
