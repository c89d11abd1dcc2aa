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
from opreg_jax.arrays import WORTH_WRITING_IN_PLACE, Array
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
        # `fill` runs for each item of a batch, so all that does not depend on the item is decided here.
        self._needs_copies = self._is_narrowed or bool(call.overwritten)
        self._is_large = sum(y.nbytes or 0 for y in self.specs) >= WORTH_WRITING_IN_PLACE
        self._has_lists = any(port.variadic for port in call.op.inputs)

    def tensors(self, operands: Sequence[Array]) -> list[Any]:
        """The op's input tensors, with these arrays for the operands."""
        tensors = list(self.call.tensors)
        for at, x in zip(self.places, operands, strict=True):
            tensors[at] = np.asarray(x, self._widened[at]) if at in self._widened else x
        return tensors

    def record(self) -> Record | None:
        if self._unknown:
            return None  # each value may need a kernel of its own
        record = record_of(self.call)  # in any case, so that a kernel that cannot be built fails before the run
        return None if self._is_narrowed or self._widened.keys() & self.places else record

    def fill(self, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        call, tensors = self.call, self.tensors(operands)
        if self._needs_copies:
            for output, result in zip(outputs, call.on(tensors).run_on_copies(), strict=True):
                output[...] = narrowed(call.op, result, output.dtype)
            return
        inputs = call.on(tensors).inputs if self._has_lists else tensors
        if self._is_large:
            call.op(*inputs, out=outputs, **call.attrs)
            return
        for output, result in zip(outputs, opreg.bridging.as_outputs(call.op(*inputs, **call.attrs)), strict=True):
            output[...] = result


class _Backward(Step):
    """Its operands are those of the forward step, the outputs if it needs them, then the cotangents at `given`."""

    def __init__(self, forward: _Forward, wrt: tuple[int, ...], given: Sequence[int]) -> None:
        self._forward, self._given = forward, given
        self._backward = forward.call.op.backward(wrt)
        self.takes_outputs = self._backward.takes_outputs
        self.label = f"the gradient of {forward.label}"
        inputs = [forward.call.tensors[at] for at in wrt]
        self.outputs = [opreg.bridging.Shaped(opreg.numpy_dtype(x.dtype), x.shape) for x in inputs]
        self._result_dtypes = [opreg.numpy_dtype(y.dtype) for y in forward.specs]  # before JAX narrowed them

    def fill(self, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        forward = self._forward
        first_result, first_cotangent = len(forward.places), -len(self._given)
        tensors = forward.tensors(operands[:first_result])
        results = list(map(np.asarray, operands[first_result:first_cotangent], self._result_dtypes))
        cotangents: list[Array | None] = [None] * len(forward.specs)
        for at, cotangent in zip(self._given, operands[first_cotangent:], strict=True):
            cotangents[at] = cotangent
        gradients = self._backward(tensors, results, cotangents, forward.call.attrs)
        for output, gradient in zip(outputs, gradients, strict=True):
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
