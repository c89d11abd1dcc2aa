"""Normalizations."""

import math
from typing import Any

import numpy as np

from opreg_ops.references.precision import Array, cast, computed, quiet, widened
from opreg_ops.references.reductions import Axes, mean, total


def _from(axis: int, x: Array) -> Axes:
    return tuple(range(axis % x.ndim, x.ndim))


def _stashed(x: Array, stash_type: str) -> Array:
    return cast(x, stash_type) if stash_type == "float64" else widened(x)


def _moments(x: Array, axes: Axes) -> tuple[Array, Array, Array]:
    """The mean, each element's distance from it, and the variance."""
    centre = mean(x, axes)
    offsets = x - centre
    return centre, offsets, mean(np.square(offsets), axes)


def per_channel(values: Array, x: Array) -> Array:
    return values.reshape(values.size, *[1] * (x.ndim - 2))


@computed
def LayerNormalization(
    x: Array, scale: Array, bias: Array, axis: int, epsilon: float, stash_type: str, count: int = 3
) -> tuple[Array, ...]:
    centre, offsets, variance = _moments(x, _from(axis, x))
    inverse = 1 / np.sqrt(variance + epsilon)
    y = offsets * inverse * scale
    return y if bias is None else y + bias, *(cast(stat, stash_type) for stat in (centre, inverse)[: count - 1])


@quiet
def RMSNormalization(x: Array, scale: Array, axis: int, epsilon: float, stash_type: str) -> Array:
    x = _stashed(x, stash_type)
    inverse = 1 / np.sqrt(mean(np.square(x), _from(axis, x)) + epsilon)
    return (x * inverse * widened(scale)).astype(scale.dtype, copy=False)


@computed
def GroupNormalization(x: Array, scale: Array, bias: Array, num_groups: int, epsilon: float, stash_type: str) -> Array:
    batch, channels, *space = x.shape
    shape = (num_groups, channels // max(num_groups, 1))
    _, offsets, variance = _moments(_stashed(x, stash_type).reshape(batch, *shape, math.prod(space)), (2, 3))
    factor = scale.reshape(*shape, 1) / np.sqrt(variance + epsilon)
    return (offsets * factor + bias.reshape(*shape, 1)).reshape(x.shape)


def InstanceNormalization(x: Array, scale: Array, bias: Array, epsilon: float) -> Array:
    return GroupNormalization(x, scale, bias, num_groups=x.shape[1], epsilon=epsilon, stash_type="float32")


@quiet
def BatchNormalization(
    x: Array, *channels: Array, epsilon: float, momentum: float, training_mode: bool, count: int = 3
) -> tuple[Array, ...]:
    scale, bias, centre, variance = (per_channel(widened(values), x) for values in channels)
    running = [centre, variance]
    if training_mode:
        centre, offsets, variance = _moments(widened(x), tuple(at for at in range(x.ndim) if at != 1))
        running = [old * momentum + new * (1 - momentum) for old, new in zip(running, (centre, variance), strict=True)]
    else:
        offsets = widened(x) - centre
    y = offsets * (scale / np.sqrt(variance + epsilon)) + bias
    return y.astype(x.dtype, copy=False), *(stat.ravel().astype(channels[2].dtype) for stat in running[: count - 1])


@computed
def MeanVarianceNormalization(x: Array, axes: Axes, epsilon: float) -> Array:
    _, offsets, variance = _moments(x, axes or tuple(range(x.ndim)))
    return offsets / (np.sqrt(variance) + epsilon)


def lp_norm(x: Array, p: int, axes: Axes) -> Any:
    return total(abs(x) ** p, axes) ** (1 / p)


@computed
def LpNormalization(x: Array, axis: int, p: int) -> Array:
    norm = lp_norm(x, p, (axis,))
    return x / np.where(norm == 0, np.inf, norm)


@computed
def LRN(x: Array, alpha: float, beta: float, bias: float, size: int) -> Array:
    channels = x.shape[1]
    before, after = min((size - 1) // 2, channels), min(size // 2, channels)
    squares = np.pad(np.square(x), [(0, 0), (before, after), *[(0, 0)] * (x.ndim - 2)])
    sums = sum(squares[:, at : at + channels] for at in range(before + after + 1))
    return x / (bias + alpha / size * sums) ** beta
