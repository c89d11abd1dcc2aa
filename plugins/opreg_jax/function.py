"""An op as a function of JAX. On values it runs at once; on tracers it becomes a primitive."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

import opreg
from opreg_jax.arrays import empty, to_jax
from opreg_jax.dtypes import narrowed, output_dtype, settled
from opreg_jax.tracing import traced

_WORTH_ALIGNING = 1 << 16  # bytes of input, above which a copy of the result costs more than preparing for it


def function_of(op: opreg.Op) -> Callable[..., Any]:
    def function(*inputs: Any, out: Any = None, **attrs: Any) -> Any:
        call, widened = settled(_bind(op, inputs, attrs))
        is_traced = any(isinstance(x, jax.core.Tracer) for x in call.tensors)
        if out is not None:
            _check_out(op, out, is_traced)
        return opreg.bridging.as_result(traced(call, widened)) if is_traced else _run(call, widened, out)

    function.__name__ = function.__qualname__ = op.name
    function.__doc__ = op.doc
    return function


def _bind(op: opreg.Op, inputs: tuple[Any, ...], attrs: Mapping[str, Any]) -> opreg.bridging.Call:
    for name, value in attrs.items():
        if isinstance(value, jax.core.Tracer):
            raise opreg.ArgumentError(
                f"{op.definition.label} needs the value of its attribute {name}, which JAX is tracing; "
                f"use static_argnames={name!r} or functools.partial"
            )
    return opreg.bridging.bind(op, inputs, attrs)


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
    is_large = sum(x.nbytes for x in call.tensors if x is not None) >= _WORTH_ALIGNING
    results = _run_aligned(call) if is_large and not call.overwritten else call.run_on_copies()
    return opreg.bridging.as_result(to_jax([narrowed(op, y, output_dtype(op, y.dtype)) for y in results], like))


def _run_aligned(call: opreg.bridging.Call) -> tuple[Any, ...]:
    specs = call.op.infer(*call.inputs, **call.attrs)
    if not all(spec.is_static and spec.dtype != "string" for spec in specs):
        return call.run_on_copies()
    opreg.check_fits_in_memory(call.op.definition.label, specs)
    out = tuple(empty(spec.shape or (), opreg.numpy_dtype(spec.dtype)) for spec in specs)
    call.op(*call.inputs, out=out, **call.attrs)
    return out
