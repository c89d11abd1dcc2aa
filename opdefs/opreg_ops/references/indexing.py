"""Ops in which data says where elements go. An index out of range is an error."""

import math
from typing import Any

import numpy as np

from opreg_ops.references.precision import Array, computed, is_integer, quiet

COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def Gather(x: Array, indices: Array, axis: int) -> Array:
    return np.take(x, indices, axis)


def covered_by(indices: Array, axis: int) -> tuple[slice, ...]:
    """The part of the data that indices along the axis can reach. On other axes they may be shorter than it."""
    return tuple(slice(None if at == axis % indices.ndim else size) for at, size in enumerate(indices.shape))


def GatherElements(x: Array, indices: Array, axis: int) -> Array:
    return np.take_along_axis(x[covered_by(indices, axis)], indices, axis)


def _components(indices: Array) -> list[Array]:
    return [indices[..., at] for at in range(indices.shape[-1])]


def GatherND(x: Array, indices: Array, batch_dims: int) -> Array:
    return x[*np.indices(indices.shape[:-1], sparse=True)[:batch_dims], *_components(indices)]


def _scatter(x: Array, key: tuple[Any, ...], updates: Array, reduction: str) -> Array:
    if reduction == "none":
        y = x.copy()
        y[*(index.copy() for index in key)] = updates.copy()  # in row-major order, so that the last update wins
        return y
    return _combined(x, updates, key=key, reduction=reduction)


@computed
def _combined(x: Array, updates: Array, key: tuple[Any, ...], reduction: str) -> Array:
    y = x.copy()
    if reduction == "mean":
        counts, y = np.ones(x.shape, np.int64), y.astype(object if is_integer(x) else np.result_type(x, np.float64))
        np.add.at(counts, key, 1)
        np.add.at(y, key, updates.astype(y.dtype))  # Python's integers, whose sums do not overflow
        return y // counts if is_integer(x) else y / counts
    COMBINE[reduction].at(y, key, updates)
    return y


def ScatterElements(x: Array, indices: Array, updates: Array, axis: int, reduction: str) -> Array:
    size, key = x.shape[axis], list(np.indices(indices.shape, sparse=True))
    if indices.size and not -size <= indices.min() <= indices.max() < size:
        raise IndexError(f"an index is out of bounds for a size of {size}")
    key[axis] = indices + (indices < 0) * size
    steps = [math.prod(x.shape[at + 1 :]) for at in range(x.ndim)]
    places = sum(index * step for index, step in zip(key, steps, strict=True))  # NumPy is far quicker with one index
    return _scatter(x.ravel(), (np.ravel(places),), updates.ravel(), reduction).reshape(x.shape)


def ScatterND(x: Array, indices: Array, updates: Array, reduction: str) -> Array:
    whole = np.zeros(indices.shape[:-1], np.intp)  # under a new first axis, an empty index names the whole tensor
    return _scatter(x[None], (whole, *_components(indices)), updates, reduction)[0]


@quiet
def OneHot(indices: Array, depth: Array, values: Array, axis: int) -> Array:
    classes = int(depth.item())
    indices = np.minimum(indices, classes) if indices.dtype == np.uint64 else indices
    places = np.expand_dims(indices.astype(np.int64), axis)
    own = np.arange(classes).reshape(-1, *[1] * (indices.ndim - axis % places.ndim))
    return np.where(np.where(places < 0, places + classes, places) == own, values[1], values[0])


def ReverseSequence(x: Array, lengths: Array, batch_axis: int, time_axis: int) -> Array:
    steps = x.shape[time_axis]
    time, lengths = np.arange(steps)[:, None], np.where(lengths < 0, steps + 1, lengths)
    sources = np.where(time < lengths, lengths - 1 - time, time)
    sources = sources.T if time_axis else sources
    return np.take_along_axis(x, sources.reshape(*sources.shape, *[1] * (x.ndim - 2)), time_axis)


@quiet
def NonZero(x: Array) -> Array:
    places = np.flatnonzero(x != 0)
    return (
        np.array(np.unravel_index(places, x.shape)) if x.ndim and x.size else np.empty((x.ndim, len(places)), np.int64)
    )


def Compress(x: Array, condition: Array, axis: int | None) -> Array:
    return np.compress(condition, x, axis)


@computed
def Unique(x: Array, axis: int | None, sorted: bool, count: int = 4) -> Any:
    if count == 1 and sorted:
        return np.unique(x, axis=axis)
    y, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    if not sorted:
        order = firsts.argsort()
        y, firsts, inverse, counts = y.take(order, axis), firsts[order], order.argsort()[inverse], counts[order]
    return (y, firsts, inverse.ravel(), counts)[:count]
