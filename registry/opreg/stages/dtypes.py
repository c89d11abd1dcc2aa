"""Gives each type variable its dtype, from the inputs and attributes."""

from collections.abc import Mapping, Sequence
from typing import Any

from opreg.errors import DtypeError
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import DTYPES, FAMILIES, Cast, cast_between, nearest_dtype

LITERALS = frozenset({bool, int, float, complex, list, tuple, range})  # tensors that have no dtype of their own


def allowed_dtypes(op: OpDef, port: Port, attrs: Mapping[str, Any]) -> tuple[str, ...]:
    name = port.type.dtype
    if name in op.signature.types:
        return op.signature.types[name]
    if name in DTYPES:
        return (name,)
    return (attrs[name],) if attrs[name] else FAMILIES["any"]


def output_dtypes(
    op: OpDef, ports: Sequence[Port], dtypes: Sequence[str | None], attrs: Mapping[str, Any], casts: Cast
) -> tuple[str | None, ...]:
    """A dtype per output port; None where nothing here decides it. `dtypes` has the inputs', one per tensor."""
    given: dict[str, list[tuple[Port, str]]] = {}
    for port, dtype in zip(ports, dtypes, strict=True):
        if dtype:
            given.setdefault(port.type.dtype, []).append((port, dtype))
    bound = {name: _bind(op, inputs, attrs, casts) for name, inputs in given.items()}
    options = [allowed_dtypes(op, port, attrs) for port in op.outputs]
    return tuple(
        bound.get(port.type.dtype) or (allowed[0] if len(allowed) == 1 else None)
        for port, allowed in zip(op.outputs, options, strict=True)
    )


def _bind(op: OpDef, inputs: list[tuple[Port, str]], attrs: Mapping[str, Any], casts: Cast) -> str:
    """The dtype of inputs that share a variable: their own, or with casts the nearest that the op has."""
    first, first_dtype = inputs[0]
    allowed = allowed_dtypes(op, first, attrs)
    overwritten = [dtype for port, dtype in inputs if any(output.inplace == port.name for output in op.outputs)]
    dtype = nearest_dtype(overwritten or (dtype for _, dtype in inputs), allowed)
    needed = max(cast_between(own, dtype) for _, own in inputs)
    if any(own != dtype for own in overwritten):
        needed = Cast.IMPOSSIBLE  # the caller's array has to hold the result
    if needed <= casts:
        return dtype
    port, own = next(((p, d) for p, d in inputs if d not in allowed), None) or next(
        i for i in inputs if i[1] != first_dtype
    )
    if own in allowed:
        problem = f"{first.name} is {first_dtype} and {port.name} is {own}, but they must have the same dtype"
    else:
        problem = f"{port.name} is {own}, but must be {' or '.join(allowed)}"
    cure = "" if needed is Cast.IMPOSSIBLE else f'; a cast to {dtype} would do, with casts="{needed}"'
    raise DtypeError(f"{op.label}: {problem}{cure}")
