"""An op as a function of JAX. On values it runs at once; on tracers it becomes a primitive."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxlib import xla_client

import opreg
from opreg_jax.arrays import WORTH_WRITING_IN_PLACE, empty, to_jax
from opreg_jax.dtypes import narrowed, output_dtype, settled
from opreg_jax.tracing import traced

_ONLY_ARRAYS = frozenset({xla_client.ArrayImpl})
_MAX_PLAIN = 1024


def function_of(op: opreg.Op) -> Callable[..., Any]:
    plain: set[Hashable] = set()  # the calls whose arrays have been seen to go to the op just as they are

    def function(*inputs: Any, out: Any = None, **attrs: Any) -> Any:
        if attrs:
            _check_attrs(op, attrs)
        key = None
        if out is None and _ONLY_ARRAYS.issuperset(map(type, inputs)):
            key = opreg.bridging.revision(op), jax.config.jax_enable_x64, *[x.aval for x in inputs]
            if key in plain:
                return _as_jax(op, opreg.bridging.as_outputs(op(*map(np.asarray, inputs), **attrs)), inputs[0])
        call, widened = settled(opreg.bridging.bind(op, inputs, attrs))
        is_traced = any(isinstance(x, jax.core.Tracer) for x in call.tensors)
        if out is not None:
            _check_out(op, out, is_traced)
        if is_traced:
            return opreg.bridging.as_result(traced(call, widened))
        if key and inputs and not (widened or call.overwritten or _is_large(inputs) or _has_weak(inputs)):
            if len(plain) >= _MAX_PLAIN:
                plain.clear()
            plain.add(key)
        return _run(call, widened, out)

    function.__name__ = function.__qualname__ = op.name
    function.__doc__ = op.doc
    return function


def _check_attrs(op: opreg.Op, attrs: Mapping[str, Any]) -> None:
    for name, value in attrs.items():
        if isinstance(value, jax.core.Tracer):
            raise opreg.ArgumentError(
                f"{op.definition.label} needs the value of its attribute {name}, which JAX is tracing; "
                f"use static_argnames={name!r} or functools.partial"
            )


def _check_out(op: opreg.Op, out: Any, is_traced: bool) -> None:
    if is_traced or any(isinstance(y, jax.Array) for y in opreg.bridging.as_outputs(out)):
        why = "a call that JAX is tracing has no values yet" if is_traced else "JAX arrays are immutable"
        raise opreg.ArgumentError(f"{op.definition.label} cannot write to out=: {why}; use the result")


def _run(call: opreg.bridging.Call, widened: Mapping[int, Any], out: Any) -> Any:
    op = call.op
    like = next((x for x in call.tensors if isinstance(x, jax.Array)), None)
    call = call.on([x if x is None else np.asarray(x, widened.get(at)) for at, x in enumerate(call.tensors)])
    if out is not None:
        return op(*call.inputs, out=out, **call.attrs)
    if _is_large(call.tensors) and not call.overwritten:
        return _as_jax(op, _run_aligned(call), like)
    return _as_jax(op, call.run_on_copies(), like)


def _is_large(arrays: Sequence[Any]) -> bool:
    return bool(sum(x.nbytes for x in arrays if x is not None) >= WORTH_WRITING_IN_PLACE)


def _has_weak(arrays: Sequence[Any]) -> bool:
    return any(x.weak_type for x in arrays)


def _as_jax(op: opreg.Op, results: Sequence[Any], like: Any) -> Any:
    return opreg.bridging.as_result(to_jax([narrowed(op, y, output_dtype(op, y.dtype)) for y in results], like))


def _run_aligned(call: opreg.bridging.Call) -> tuple[Any, ...]:
    specs = call.op.infer(*call.inputs, **call.attrs)
    if not all(spec.is_static and spec.dtype != "string" for spec in specs):
        return call.run_on_copies()
    opreg.check_fits_in_memory(call.op.definition.label, specs)
    out = tuple(empty(spec.shape or (), opreg.numpy_dtype(spec.dtype)) for spec in specs)
    call.op(*call.inputs, out=out, **call.attrs)
    return out
