"""JAX's conventions for dtypes: weak scalars, and 32 bits in place of 64 unless jax_enable_x64 is on."""

from typing import Any

import jax
import numpy as np

import opreg
from opreg_jax.arrays import Array

_WIDER: dict[Any, np.dtype[Any]] = {np.dtype("int32"): np.dtype("int64"), np.dtype("uint32"): np.dtype("uint64")}
_NARROWER = {np.dtype("float64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("complex64")}
_NARROWER_INTEGER: dict[Any, np.dtype[Any]] = {wide: narrow for narrow, wide in _WIDER.items()}


def settled(call: opreg.bridging.Call) -> tuple[opreg.bridging.Call, dict[int, np.dtype[Any]]]:
    """The call with arrays only, and the positions of those that the op must get in a wider dtype."""
    tensors, widened = list(call.tensors), {}
    has_x64 = jax.config.jax_enable_x64
    for at, x in enumerate(tensors):
        if x is None or type(x) in opreg.bridging.LITERALS:
            continue
        if not isinstance(x, jax.Array) or jax.dtypes.issubdtype(x.dtype, jax.dtypes.extended):  # a random key fails
            tensors[at] = _as_jax_would_hold(call, at, call.as_arrays([at])[at], has_x64)
        elif x.weak_type:
            tensors[at] = _like_its_siblings(call, at)
    if not has_x64:
        for at, x in enumerate(tensors):
            if (wide := _WIDER.get(getattr(x, "dtype", None))) and _must_widen(call, tensors, at, wide):
                widened[at] = wide
    if not opreg.bridging.LITERALS.isdisjoint(map(type, tensors)):
        typed = call.on([np.empty(0, widened[at]) if at in widened else x for at, x in enumerate(tensors)])
        for at, array in enumerate(typed.with_literals_as_arrays().tensors):
            if type(tensors[at]) in opreg.bridging.LITERALS:
                tensors[at] = _as_jax_would_hold(call, at, array, has_x64)
    return call.on(tensors), widened


def output_dtype(op: opreg.Op, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of the JAX array for an output. Precision is never lost."""
    if dtype.kind in "UST":
        raise opreg.ArgumentError(f"{op.definition.label} gives text, which no JAX array holds")
    if jax.config.jax_enable_x64:
        return dtype
    if dtype in _NARROWER:
        raise opreg.ArgumentError(f"{op.definition.label} gives {dtype}, which JAX has only with jax_enable_x64 on")
    return _NARROWER_INTEGER.get(dtype, dtype)


def narrowed(op: opreg.Op, array: Array, dtype: np.dtype[Any]) -> Array:
    """An output in its `output_dtype`."""
    if array.dtype == dtype:
        return array
    narrow = array.astype(dtype)
    if lost := array[narrow != array][:1].tolist():
        label = op.definition.label
        raise opreg.ArgumentError(f"{label} gave {lost[0]}, which {dtype} cannot hold; turn jax_enable_x64 on")
    return narrow


def _allowed(call: opreg.bridging.Call, at: int) -> tuple[str, ...]:
    name = call.ports[at].type.dtype
    return call.op.definition.signature.types.get(name, (name,))


def _siblings(call: opreg.bridging.Call, tensors: Any, at: int) -> list[Any]:
    """The arrays that share a type variable with this one."""
    name = call.ports[at].type.dtype
    return [x for x, port in zip(tensors, call.ports, strict=True) if port.type.dtype == name and hasattr(x, "dtype")]


def _as_jax_would_hold(call: opreg.bridging.Call, at: int, array: Array, has_x64: bool) -> Array:
    narrow = None if has_x64 else _NARROWER.get(array.dtype)
    return array.astype(narrow) if narrow and narrow.name in _allowed(call, at) else array


def _like_its_siblings(call: opreg.bridging.Call, at: int) -> Any:
    """A weak scalar is a Python number that has passed through jit."""
    x = call.tensors[at]
    for other in _siblings(call, call.tensors, at):
        if isinstance(other, jax.Array) and not other.weak_type and jax.numpy.result_type(other, x) == other.dtype:
            return x.astype(other.dtype)
    return x


def _must_widen(call: opreg.bridging.Call, tensors: list[Any], at: int, wide: np.dtype[Any]) -> bool:
    """Whether the port takes the wide dtype, and either not this array's own or has a sibling that is wide."""
    allowed = _allowed(call, at)
    if wide.name not in allowed:
        return False
    return tensors[at].dtype.name not in allowed or any(x.dtype == wide for x in _siblings(call, tensors, at))
