"""Ops that rearrange elements, or make them from sizes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg_ops.references.precision import Array, computed, is_integer


def Identity(x: Array) -> Array:
    return x


def Reshape(x: Array, shape: Array, allowzero: bool) -> Array:
    return x.reshape([size if size or allowzero else x.shape[at] for at, size in enumerate(shape.tolist())])


def Flatten(x: Array, axis: int) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def Squeeze(x: Array, axes: Array) -> Array:
    return x.squeeze(None if axes is None else tuple(axes.tolist()))


def Unsqueeze(x: Array, axes: Array) -> Array:
    return np.expand_dims(x, axes.tolist())


def Transpose(x: Array, perm: Sequence[int] | None) -> Array:
    return np.transpose(x, perm)


def Expand(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.tolist())))


def Tile(x: Array, repeats: Array) -> Array:
    return np.tile(x, repeats.tolist())


def Concat(*parts: Array, axis: int) -> Array:
    return np.concatenate(parts, axis)


def Split(x: Array, split: Array, axis: int, num_outputs: int | None, count: int) -> list[Array]:
    sizes = [math.ceil(x.shape[axis] / count)] * count if split is None else split.tolist()
    return np.split(x, list(itertools.accumulate(sizes[:-1])), axis)


def _listed(values: Array, default: Sequence[int]) -> Sequence[int]:
    return default if values is None else values.tolist()


def Slice(x: Array, starts: Array, ends: Array, axes: Array, steps: Array) -> Array:
    key = [slice(None)] * x.ndim
    bounds = zip(starts.tolist(), ends.tolist(), _listed(steps, [1] * len(starts)), strict=True)
    for axis, (start, end, step) in zip(_listed(axes, range(len(starts))), bounds, strict=True):
        size = max(x.shape[axis], 1)  # unlike Python's, a backward slice that starts before 0 starts at 0
        key[axis] = slice(max(start, -size), end, max(min(step, size), -size))
    return x[..., *key]


def _resized(x: Array, widths: dict[int, tuple[int, int]], mode: Any = "constant", **fill: Any) -> Array:
    """Padded along the axes that `widths` has. A negative width crops, and that is done first."""
    kept, added = [], []
    for at, size in enumerate(x.shape):
        before, after = widths.get(at, widths.get(at - x.ndim, (0, 0)))
        total = size + before + after
        kept.append(slice(max(-before, 0), max(size + min(after, 0), 0)))
        added.append((min(max(before, 0), total), min(max(after, 0), total)))
    return np.pad(x[*kept], added, mode, **fill) if any(map(any, added)) else x[..., *kept]


def Pad(x: Array, pads: Array, value: Array, axes: Array, mode: str) -> Array:
    befores, afters = pads.reshape(2, len(pads) // 2).tolist()
    widths = dict(zip(_listed(axes, range(x.ndim)), zip(befores, afters, strict=True), strict=True))
    return _resized(x, widths, mode, **({"constant_values": value} if mode == "constant" and value is not None else {}))


def CenterCropPad(x: Array, shape: Array, axes: Sequence[int] | None) -> Array:
    widths = {}
    for axis, size in zip(range(x.ndim) if axes is None else axes, shape.tolist(), strict=True):
        growth = size - x.shape[axis]
        before = math.trunc(growth / 2)
        widths[axis] = before, growth - before
    return _resized(x, widths)


def DepthToSpace(x: Array, blocksize: int, mode: str) -> Array:
    (batch, channels, height, width), side = x.shape, blocksize
    depth = channels // side**2
    if mode == "DCR":
        blocks = x.reshape(batch, side, side, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, side, side, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, depth, height * side, width * side)


def SpaceToDepth(x: Array, blocksize: int, mode: str) -> Array:
    (batch, channels, height, width), side = x.shape, blocksize
    blocks = x.reshape(batch, channels, height // side, side, width // side, side)
    blocks = blocks.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return blocks.reshape(batch, channels * side**2, height // side, width // side)


def Trilu(x: Array, k: Array, upper: bool) -> Array:
    diagonal = 0 if k is None else np.clip(k, -x.shape[-2], x.shape[-1])
    return np.triu(x, diagonal) if upper else np.tril(x, diagonal)


def Shape(x: Array, start: int, end: int | None) -> Array:
    return np.array(x.shape[start:end], np.int64)


def Size(x: Array) -> Array:
    return np.array(x.size, np.int64)


@computed
def Range(start: Array, limit: Array, delta: Array, stash_type: str) -> Array:
    first, step = start.item(), delta.item()
    count = max(math.ceil((limit.item() - first) / step), 0)
    if is_integer(start):
        return np.arange(first, first + count * step, step, dtype=np.int64)  # an end past int64 would give floats
    return first + np.arange(count) * step
