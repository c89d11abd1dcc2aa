"""Reductions, scans and selections along axes."""

import math
from typing import Any

import numpy as np

from opreg_ops.references.maths import Div
from opreg_ops.references.precision import Array, Reference, computed, is_integer, limits, quiet, widened

Axes = tuple[int, ...]


def _reduction(function: Reference) -> Reference:
    """The function gets a tuple of axes, and keeps them with size 1."""

    def run(x: Array, axes: Array, keepdims: bool, noop_with_empty_axes: bool) -> Array:
        chosen = () if axes is None else tuple(axes.tolist())
        chosen = chosen if chosen or noop_with_empty_axes else tuple(range(x.ndim))
        reduced = function(x, chosen)
        return reduced if keepdims else reduced.squeeze(chosen)

    return computed(run)


def total(x: Array, axes: Axes) -> Array:
    return x.sum(axes, keepdims=True)


def mean(x: Array, axes: Axes) -> Array:
    sums, count = total(x, axes), math.prod(x.shape[axis] for axis in axes)
    return Div(sums, np.array(count, sums.dtype)) if is_integer(x) else sums / count


def _peak(x: Array, axes: Axes) -> Array:
    return x.max(axes, keepdims=True, initial=limits(x)[0])


def _log_sum_exp(x: Array, axes: Axes) -> Array:
    peak = _peak(x, axes)
    peak = np.where(np.isfinite(peak), peak, 0)
    return peak + np.log(total(np.exp(x - peak), axes))


ReduceSum = _reduction(total)
ReduceMean = _reduction(mean)
ReduceMax = _reduction(_peak)
ReduceMin = _reduction(lambda x, axes: x.min(axes, keepdims=True, initial=limits(x)[1]))
ReduceProd = _reduction(lambda x, axes: x.prod(axes, keepdims=True))
ReduceL1 = _reduction(lambda x, axes: total(abs(x), axes))
ReduceL2 = _reduction(lambda x, axes: np.sqrt(total(np.square(x.astype(np.float64) if is_integer(x) else x), axes)))
ReduceSumSquare = _reduction(lambda x, axes: total(np.square(x), axes))
ReduceLogSum = _reduction(lambda x, axes: np.log(total(x, axes)))
ReduceLogSumExp = _reduction(_log_sum_exp)


def _search(find: Reference) -> Reference:
    def run(x: Array, axis: int, keepdims: bool, select_last_index: bool) -> Array:
        if select_last_index:
            return x.shape[axis] - 1 - find(np.flip(widened(x), axis), axis, keepdims=keepdims)
        return find(widened(x), axis, keepdims=keepdims)

    return quiet(run)


ArgMax = _search(np.argmax)
ArgMin = _search(np.argmin)


def _scan(accumulate: Reference, start: int) -> Reference:
    def run(x: Array, axis: Array, exclusive: bool, reverse: bool) -> Array:
        at = int(axis) % x.ndim
        x = np.flip(x, at) if reverse else x
        if exclusive:
            before = (slice(None),) * at
            x = np.concatenate([np.full_like(x[*before, :1], start), x[*before, :-1]], at)
        y = accumulate(x, at, x.dtype)
        return np.flip(y, at) if reverse else y

    return computed(run)


CumSum = _scan(np.cumsum, 0)
CumProd = _scan(np.cumprod, 1)


@computed
def LogCumSumExp(x: Array, axis: int) -> Array:
    return np.logaddexp.accumulate(x, axis)


@computed
def TopK(x: Array, k: Array, axis: int, largest: bool, **_: Any) -> tuple[Array, Array]:
    if largest:  # sorting the reversed axis, and reversing that, keeps equal values in their order
        order = x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, kind="stable"), axis)
    else:
        order = x.argsort(axis, kind="stable")
    indices = order.take(np.arange(k[0]), axis)
    return np.take_along_axis(x, indices, axis), indices
