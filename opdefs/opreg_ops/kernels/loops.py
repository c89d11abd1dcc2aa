"""Hybrid kernels for the akg backend, for ops whose reference cannot be traced."""

import math
from typing import Any

import numpy as np

from opreg_akg import kernel, output_tensor
from opreg_ops.references.indexing import COMBINE, GatherElements, covered_by
from opreg_ops.references.precision import Array, computed, is_integer


def _around(x: Array, axis: int) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis:][1:]))


@kernel
def _scattered(x: Array, indices: Array, updates: Array, combine: Any) -> Array:
    y = output_tensor(x.shape, x.dtype)
    for outer in range(x.shape[0]):
        for at in range(x.shape[1]):
            for inner in range(x.shape[2]):
                y[outer, at, inner] = x[outer, at, inner]
        for at in range(indices.shape[1]):
            for inner in range(x.shape[2]):
                place, update = indices[outer, at, inner], updates[outer, at, inner]
                assert -x.shape[1] <= place < x.shape[1], "an index is out of bounds"
                y[outer, place, inner] = update if combine is None else combine(y[outer, place, inner], update)
    return y


def _scattered_means(x: Array, indices: Array, updates: Array, axis: int) -> Array:
    def sums(old: Array, new: Array) -> Array:
        return ScatterElements(old, indices, new, axis=axis, reduction="add")

    wide = {"i": np.int64, "u": np.uint64}.get(x.dtype.kind, np.float64)
    x, updates = x.astype(wide), updates.astype(wide)
    counts = sums(np.ones_like(x), np.ones_like(updates))
    if not is_integer(x):
        return sums(x, updates) / counts
    shares = GatherElements(counts, indices, axis)  # integers are divided first, since their sum may overflow
    return sums(x // counts, updates // shares) + sums(x % counts, updates % shares) // counts


@computed
def ScatterElements(x: Array, indices: Array, updates: Array, axis: int, reduction: str) -> Array:
    if reduction == "mean":
        return _scattered_means(x, indices, updates, axis)
    y, covered = x.copy(), covered_by(indices, axis)
    if indices.size:
        parts = (_around(part, axis) for part in (x[covered], indices, updates))
        y[covered] = _scattered(*parts, COMBINE.get(reduction)).reshape(x[covered].shape)
    return y


@kernel
def _fading_sums(terms: Array, fades: Array) -> Array:
    sums = output_tensor(terms.shape, terms.dtype)
    for outer in range(terms.shape[0]):
        for at in range(terms.shape[1]):
            for inner in range(terms.shape[2]):
                before = sums[outer, at - 1, inner] if at else 0
                sums[outer, at, inner] = before * fades[outer, at, inner] + terms[outer, at, inner]
    return sums


@computed
def LogCumSumExp(x: Array, axis: int) -> Array:
    """Each sum is relative to the greatest value so far. Then no exponential waits for another, and all vectorise.

    That value's own 1 is left to log1p, so that a result near 0 keeps its digits.
    """

    def relative(values: Array) -> Array:
        return np.exp(np.where(values == peaks, 0, values - peaks))  # inf - inf would be NaN

    rows = _around(x, axis)
    peaks = np.maximum.accumulate(rows, 1)
    earlier = np.concatenate([np.full_like(peaks[:, :1], -np.inf), peaks[:, :-1]], 1)
    others = _fading_sums(relative(np.minimum(rows, earlier)), relative(earlier))
    return (peaks + np.log1p(others)).reshape(x.shape)
