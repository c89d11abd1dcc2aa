"""The one JAX primitive, which runs a step over the axes that vmap has added."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

import opreg
from opreg_aot.record import Record
from opreg_jax import native
from opreg_jax.arrays import Array, empty, read_only, to_jax
from opreg_jax.batching import Batch, fill_each


class Step(ABC):
    """Work on operands of fixed dtypes and shapes."""

    label: str
    outputs: Sequence[opreg.bridging.Shaped]  # without the batch's axes

    @abstractmethod
    def fill(self, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        """For one item of the batch."""

    def record(self) -> Record | None:
        """The same work as a launch from C, if it is one."""
        return None

    def __repr__(self) -> str:
        return self.label


def apply(step: Step, operands: Sequence[Any]) -> Sequence[Any]:
    return _primitive.bind(*placed_alike(operands), step=step, batch=Batch((), ()))  # type: ignore[no-any-return]


def placed_alike(operands: Sequence[Any]) -> list[Any]:
    """A kernel needs whole operands. Under shard_map, JAX sums a shared one's gradient only if it is told of this."""
    shardings = [jax.typeof(x).sharding for x in operands]
    operands = [
        jax.reshard(x, own.update(spec=jax.P())) if any(own.spec) else x
        for x, own in zip(operands, shardings, strict=True)
    ]
    axes = [jax.typeof(x).manual_axis_type.varying for x in operands]
    every = frozenset().union(*axes)
    pairs = zip(operands, axes, strict=True)
    return [x if own == every else jax.lax.pcast(x, tuple(every - own), to="varying") for x, own in pairs]


def _infer(first: Any, *_others: Any, step: Step, batch: Batch) -> list[Any]:
    where = {"sharding": first.sharding.update(spec=jax.P()), "manual_axis_type": first.manual_axis_type}
    return [jax.core.ShapedArray((*batch.shape, *(y.shape or ())), y.dtype, **where) for y in step.outputs]


def _run(*operands: Any, step: Step, batch: Batch) -> list[jax.Array]:
    """For vmap and grad outside jit, which would otherwise compile at each call."""
    avals = _infer(jax.typeof(operands[0]), step=step, batch=batch)
    opreg.check_fits_in_memory(step.label, list(map(opreg.TensorSpec.of, avals)))
    outputs = [empty(y.shape, y.dtype) for y in avals]
    # A caller's own numbers and NumPy arrays come through as they are, in dtypes that JAX only pretends to have cast.
    fill_each(step.fill, [read_only(np.asarray(x, jax.typeof(x).dtype).view()) for x in operands], outputs, batch)
    return to_jax(outputs, next((x for x in operands if isinstance(x, jax.Array)), None))


def _lower(context: mlir.LoweringRuleContext, *operands: Any, step: Step, batch: Batch) -> Any:
    if (record := step.record()) is not None and native.is_available():
        return native.lower(context, operands, record, batch)

    def callback(_context: Any, outputs: Any, *buffers: Any) -> None:
        fill_each(step.fill, list(map(read_only, buffers)), list(map(np.asarray, outputs)), batch)

    return mlir.lower_fun(buffer_callback(callback, list(context.avals_out)))(context, *operands)


def _map(operands: Sequence[Any], axes: Sequence[int | None], *, step: Step, batch: Batch) -> Any:
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    moved = [jnp.moveaxis(x, axis, 0) if axis else x for x, axis in zip(operands, axes, strict=True)]
    outer = Batch((size, *batch.shape), (tuple(axis is not None for axis in axes), *batch.mapped))
    return _primitive.bind(*moved, step=step, batch=outer), [0] * len(step.outputs)


def _differentiate(*_values: Any, step: Step, batch: Batch) -> Any:
    """Only reached past the first derivative, which a custom_vjp around the step gives."""
    raise opreg.GradientError(f"{step.label} has only a first derivative, in reverse mode")


_primitive = Primitive("opreg")
_primitive.multiple_results = True
_primitive.def_abstract_eval(_infer)
_primitive.def_impl(_run)
mlir.register_lowering(_primitive, _lower, platform="cpu", cacheable=False)
batching.primitive_batchers[_primitive] = _map
ad.primitive_jvps[_primitive] = _differentiate
