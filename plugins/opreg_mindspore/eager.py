"""A call outside graphs. The kernel runs on the tensors' own memory, at a fraction of the cost of an `ops.Custom`."""

from collections.abc import Mapping, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore.graph.api import _pynative_executor
from mindspore.graph.jit_context import jit_context

import opreg
from opreg_mindspore.gradients import why_no_gradient
from opreg_mindspore.graph import Staged
from opreg_mindspore.staging import leaves, without_values
from opreg_mindspore.tensors import is_inexact, to_numpy, to_tensor

_ONLY_TENSORS = frozenset({ms.Tensor})


def call_eagerly(op: opreg.Op, /, *inputs: Any, out: Any = None, **attrs: Any) -> Any:
    if jit_context():  # ms.jit(capture_mode="trace") sees only primitives, and would take our result for a constant
        return Staged(op, without_values(inputs), attrs if out is None else {**attrs, "out": out})(*inputs)
    is_recorded = _pynative_executor.requires_grad()
    if (
        out is None
        and not is_recorded
        and _ONLY_TENSORS.issuperset(map(type, inputs))
        and not opreg.bridging.is_in_place(op)
    ):
        results = op(*map(to_numpy, inputs), **attrs)
        return opreg.bridging.as_result(list(map(to_tensor, opreg.bridging.as_outputs(results))))
    label, call = op.definition.label, opreg.bridging.bind(op, inputs, attrs)
    if loose := [at for at, x in enumerate(call.tensors) if not isinstance(x, ms.Tensor) and hasattr(x, "dtype")]:
        arrays = call.as_arrays(loose)
        call = call.on([arrays.get(at, x) for at, x in enumerate(call.tensors)])
    written = call.overwritten
    for at in written.values():
        _check_writable(call.tensors[at], f"{label} overwrites {call.ports[at].name}, which")
    if is_recorded:
        _check_constants(call, attrs)
    results = _record(call) if is_recorded else _run(call)
    for at, source in written.items():
        if at < len(results):
            results[at] = _copy(call.tensors[source], results[at])
    return opreg.bridging.as_result(results if out is None else _written_to(out, results, label))


def _check_constants(call: opreg.bridging.Call, attrs: Mapping[str, Any]) -> None:
    """An attribute, or a list that stands for a tensor, is taken by value."""
    constants = [(f"its attribute {name}; give it as a number", value) for name, value in attrs.items()]
    pairs = zip(call.tensors, call.ports, strict=True)
    constants += [(f"the items of {port.name}; stack them", x) for x, port in pairs if isinstance(x, list | tuple)]
    for what, value in constants:
        if any(_is_inexact(leaf) and leaf._requires_grad for leaf in leaves(value)):
            raise opreg.GradientError(f"{call.op.definition.label} has no gradient for {what}")


def _as_arrays(tensors: Sequence[Any]) -> list[Any]:
    return [to_numpy(x) if isinstance(x, ms.Tensor) else x for x in tensors]


def _run(call: opreg.bridging.Call) -> list[Any]:
    return list(map(to_tensor, call.on(_as_arrays(call.tensors)).run_on_copies()))


def _written_to(out: Any, results: Sequence[Any], label: str) -> Sequence[Any]:
    targets = out if isinstance(out, tuple | list) else [out]
    for target in targets:
        _check_writable(target, f"{label} was given MindSpore tensors, so out=")
    gives, has = (", ".join(str(opreg.TensorSpec.of(x)) for x in tensors) for tensors in (results, targets))
    if gives != has:
        raise opreg.ArgumentError(f"{label} gives {gives}, but out= has {has}")
    return list(map(_copy, targets, results))


def _check_writable(target: Any, subject: str) -> None:
    if not isinstance(target, ms.Tensor):
        raise opreg.ArgumentError(f"{subject} must be a Tensor")
    if not target.has_init and (not target.is_contiguous() or target.untyped_storage().nbytes() > target.nbytes):
        raise opreg.ArgumentError(f"{subject} must not be a view: on a CPU, MindSpore loses what is written to one")


def _copy(target: Any, result: Any) -> Any:
    target.copy_(result)
    return target


def _record(call: opreg.bridging.Call) -> list[Any]:
    """MindSpore tells a node only that an input could need a gradient, but runs just the nodes that it does need.

    So an input that has no gradient first passes through a node that fails.
    """
    tensors, refused = [x if _is_inexact(x) else None for x in call.tensors], set()
    for at, x in enumerate(tensors):
        if x is not None and (reason := why_no_gradient(call, at)):
            (tensors[at],) = _Refused.apply((reason, (_dummy(),)), x)
            refused.add(at)
    return list(_Recorded.apply((call, refused), *tensors))


class _Recorded(ms._Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, given: tuple[opreg.bridging.Call, set[int]], *_sources: Any) -> tuple[Any, ...]:
        call, context.refused = given
        results = _run(call)
        context.call = call.on([None if isinstance(x, ms.Tensor) else x for x in call.tensors])
        kept = [x if isinstance(x, ms.Tensor) and not call.overwritten else None for x in call.tensors]
        context.save_for_backward(*kept, *([] if call.overwritten else results))
        context.mark_non_differentiable(*[y for y in results if not _is_inexact(y)])
        context.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        count, saved = len(context.call.tensors), context.saved_tensors
        given = [dy if _is_inexact(dy) else None for dy in cotangents]
        is_reached = any(dy is not None for dy in given)
        wanted = [at for at in range(count) if context.needs_input_grad[at + 1] and is_reached]
        gradients = {at: _dummy() for at in wanted if at in context.refused}
        if wrt := tuple(at for at in wanted if at not in context.refused):
            pairs = zip(context.call.tensors, _as_arrays(saved[:count]), strict=True)
            call = context.call.on([own if array is None else array for own, array in pairs])
            backward = call.op.backward(wrt)
            inputs = call.as_arrays(range(count)).values()
            outputs = _as_arrays(saved[count:]) if backward.takes_outputs else ()
            results = tuple(map(to_tensor, backward(list(inputs), outputs, _as_arrays(given), call.attrs)))
            if _pynative_executor.requires_grad():  # a second derivative must be an error, not zero
                reason = f"{call.op.definition.label} has only a first derivative"
                results = _Refused.apply((reason, results), *saved[:count], *given)
            gradients.update(zip(wrt, results, strict=True))
        return None, *map(gradients.get, range(count))


class _Refused(ms._Function):  # type: ignore[misc]
    """Makes some tensors depend on others, with no gradient between them."""

    @staticmethod
    def forward(context: Any, given: tuple[str, tuple[Any, ...]], *_sources: Any) -> tuple[Any, ...]:
        context.reason, results = given
        context.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[None, ...]:
        if any(cotangent is not None for cotangent in cotangents):
            raise opreg.GradientError(context.reason)
        return (None,) * len(context.needs_input_grad)


def _dummy() -> Any:
    """What passes between a `_Refused` and a `_Recorded`. Its value is never read."""
    return to_tensor(np.zeros(1, "float32"))


def _is_inexact(value: Any) -> bool:
    return isinstance(value, ms.Tensor) and is_inexact(value.dtype)
