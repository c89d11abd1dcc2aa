"""What both kinds of backward pass ask of the tensors that they are given."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from opreg.errors import ArgumentError, GradientError, plural
from opreg.model.arrays import Array, numpy_dtype
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import DTYPES
from opreg.model.spec import TensorSpec
from opreg.plugins.loader import Plugins
from opreg.stages.arguments import Narrowing
from opreg.stages.pipeline import Pipeline
from opreg.timings import Clock


class Registered(Protocol):
    """An op's place in its registry."""

    definition: OpDef
    plugins: Plugins
    clock: Clock
    lookup: Callable[[str], Any]

    def view(self, narrowing: Narrowing) -> Any: ...

    def current_pipeline(self) -> Pipeline: ...


def is_floating(spec: TensorSpec | None) -> bool:
    return spec is not None and DTYPES[spec.dtype].kind == "f"


def input_ports(op: OpDef, count: int) -> tuple[Port, ...]:
    return flat_ports(op, op.inputs, count, "input")


def flat_ports(op: OpDef, ports: Sequence[Port], count: int, side: str) -> tuple[Port, ...]:
    """The port of each of so many tensors, then the ports that are left out."""
    flat, variadic = list(ports), [port for port in ports if port.variadic]
    if len(variadic) > 1:
        raise GradientError(f"{op.label} has no gradient, since it has several variadic {side}s")
    if variadic:
        at = flat.index(variadic[0])
        flat[at : at + 1] = variadic * max(count - len(flat) + 1, not variadic[0].optional)
    if count > len(flat) or not all(port.optional for port in flat[count:]):
        raise ArgumentError(f"{op.label} has {plural(len(flat), side)}, but its backward pass was given {count}")
    return tuple(flat)


def check_wrt(op: OpDef, wrt: Sequence[int], ports: Sequence[Port], inputs: Sequence[TensorSpec | None]) -> None:
    for at in wrt:
        if at >= len(inputs):
            raise ArgumentError(f"{op.label} was given {plural(len(inputs), 'input')}, so there is none at {at}")
        if not is_floating(inputs[at]):
            state = inputs[at] or "absent"
            raise GradientError(f"{op.label} has no gradient for {ports[at].name}, which is {state}, not floating")


def zeros(op: OpDef, output: TensorSpec) -> Array:
    """In place of a cotangent that was not given."""
    if not output.is_static:
        raise ArgumentError(f"{op.label} needs a cotangent for its output {output}, whose size only a run can tell")
    return np.zeros(output.device_shape or (), numpy_dtype(output.dtype))
