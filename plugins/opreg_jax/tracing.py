"""A call on tracers: a step for the op, and under grad another for its backward pass."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

import opreg
from opreg_aot.record import Record, record_of
from opreg_jax.arrays import Array
from opreg_jax.dtypes import narrowed, output_dtype
from opreg_jax.primitive import Step, apply, placed_alike


def traced(call: opreg.bridging.Call, widened: Mapping[int, Any]) -> Sequence[Any]:
    forward = _Forward(call, widened)
    operands = placed_alike([call.tensors[at] for at in forward.places])
    if any(jnp.issubdtype(output.dtype, jnp.inexact) for output in forward.outputs):
        return _differentiable(forward, *operands)  # type: ignore[no-any-return]
    return apply(forward, jax.lax.stop_gradient(operands))


class _Forward(Step):
    """Its operands are the JAX arrays. NumPy arrays, and the values that the rule reads, are constants of it."""

    def __init__(self, call: opreg.bridging.Call, widened: Mapping[int, Any]) -> None:
        reads, tensors = call.op.definition.signature.value_inputs, list(call.tensors)
        for at, (x, port) in enumerate(zip(tensors, call.ports, strict=True)):
            if isinstance(x, jax.core.Tracer) or (isinstance(x, jax.Array) and port.name not in reads):
                tensors[at] = opreg.TensorSpec(widened.get(at, x.dtype), x.shape)
            elif x is not None:
                tensors[at] = np.array(x, widened.get(at))
                tensors[at].flags.writeable = False
        self.call, self.label = call.on(tensors), call.op.definition.label
        self.places, self._widened, self._unknown = self.call.operands, widened, self.call.unknown_values
        self.specs = self.call.static_outputs("jit, vmap or grad")
        self.outputs = [
            opreg.bridging.Shaped(output_dtype(call.op, opreg.numpy_dtype(y.dtype)), y.shape) for y in self.specs
        ]
        self._is_narrowed = any(own.dtype != y.dtype for own, y in zip(self.outputs, self.specs, strict=True))

    def on(self, operands: Sequence[Array]) -> opreg.bridging.Call:
        if self._widened:
            operands = [np.asarray(x, self._widened.get(at)) for at, x in zip(self.places, operands, strict=True)]
        return self.call.on_operands(operands)

    def record(self) -> Record | None:
        if self._unknown:
            return None  # each value may need a kernel of its own
        record = record_of(self.call)  # in any case, so that a kernel that cannot be built fails before the run
        return None if self._is_narrowed or self._widened.keys() & self.places else record

    def fill(self, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        call = self.on(operands)
        if self._is_narrowed or call.overwritten:
            for output, result in zip(outputs, call.run_on_copies(), strict=True):
                output[...] = narrowed(call.op, result, output.dtype)
        else:
            call.op(*call.inputs, out=outputs, **call.attrs)


class _Backward(Step):
    """Its operands are those of the forward step, the outputs if it needs them, then the cotangents at `given`."""

    def __init__(self, forward: _Forward, wrt: tuple[int, ...], given: Sequence[int]) -> None:
        self._forward, self._given = forward, given
        self._backward = forward.call.op.backward(wrt)
        self.takes_outputs = self._backward.takes_outputs
        self.label = f"the gradient of {forward.label}"
        self.outputs = [
            opreg.bridging.Shaped(opreg.numpy_dtype(x.dtype), x.shape)
            for x in map(forward.call.tensors.__getitem__, wrt)
        ]

    def fill(self, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        forward = self._forward
        inputs, last = len(forward.places), len(operands) - len(self._given)
        call = forward.on(operands[:inputs])
        kept = zip(operands[inputs:last], forward.specs, strict=False)
        results = [np.asarray(y, opreg.numpy_dtype(spec.dtype)) for y, spec in kept]
        given = dict(zip(self._given, operands[last:], strict=True))
        cotangents = [given.get(at) for at in range(len(forward.specs))]
        for output, gradient in zip(
            outputs, self._backward(call.tensors, results, cotangents, call.attrs), strict=True
        ):
            output[...] = gradient


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _differentiable(forward: _Forward, *operands: Any) -> Sequence[Any]:
    return apply(forward, operands)


def _forward_pass(forward: _Forward, *primals: Any) -> tuple[Sequence[Any], Any]:
    operands = [primal.value for primal in primals]
    outputs = apply(forward, operands)
    wanted = {at: None for at, primal in zip(forward.places, primals, strict=True) if primal.perturbed}
    return outputs, (operands, outputs, wanted)  # as keys, the positions stay static


def _backward_pass(forward: _Forward, residuals: Any, cotangents: Sequence[Any]) -> tuple[Any, ...]:
    operands, outputs, wanted = residuals
    wrt = tuple(at for at in wanted if jnp.issubdtype(opreg.numpy_dtype(forward.call.tensors[at].dtype), jnp.inexact))
    given = {
        at: cotangent
        for at, cotangent in enumerate(cotangents)
        if not isinstance(cotangent, SymbolicZero) and jnp.issubdtype(cotangent.dtype, jnp.inexact)
    }
    gradients = {}
    if wrt and given:
        step = _Backward(forward, wrt, list(given))
        results = apply(step, [*operands, *(outputs if step.takes_outputs else ()), *given.values()])
        gradients = dict(zip(wrt, results, strict=True))
    return tuple(map(gradients.get, forward.places))


_differentiable.defvjp(_forward_pass, _backward_pass, symbolic_zeros=True)
