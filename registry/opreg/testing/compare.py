"""Whether a result has the reference's values."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from opreg.errors import plural
from opreg.model.arrays import Array, name_of
from opreg.model.dtypes import DTYPES

# Relative, by binary digits. That of float64 leaves room for attributes, which the native ABI passes as float32.
_TOLERANCES = {8: 3e-2, 11: 4e-3, 24: 2e-5, 53: 1e-7, 64: 1e-7}
_LEAST_SCALE = 0.25  # near zero, what counts is the size of the terms that cancelled
_NUDGE_GAIN = 4


def is_inexact(array: Any) -> bool:
    return array is not None and DTYPES[name_of(array.dtype) or "string"].kind in "fc"


def tolerance(arrays: Iterable[Any]) -> float:
    """That of the coarsest floating dtype among them."""
    digits = [DTYPES[name_of(array.dtype) or ""].digits for array in arrays if is_inexact(array)]
    return _TOLERANCES[min(digits)] if digits else 0.0


def tolerance_of(output: Array, inputs: Sequence[Any]) -> float:
    """It grows with the terms that an element may be the sum of: added in order, each can cost half a last digit."""
    terms = max((max(x.size // max(output.size, 1), *x.shape, 1) for x in inputs if x is not None), default=1)
    base = tolerance([*inputs, output])
    return base + terms * 2.0 ** -(24 if base > _TOLERANCES[53] else 53)


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def difference(
    got: Array,
    expected: Array,
    rtol: float,
    precise: Callable[[], Sequence[Array]] = tuple,
    nudged: Callable[[], Sequence[Array]] = tuple,
) -> str | None:
    """None if they agree.

    Before rounding is called a fault, `precise` may give the reference's result in float64, and `nudged` its
    results for inputs that are off by the tolerance.
    """
    if (got.dtype, got.shape) != (expected.dtype, expected.shape) and (
        got.dtype.kind not in "TU" or got.shape != expected.shape
    ):
        return f"is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if not is_inexact(got):
        wrong = np.asarray(got != expected)
    else:
        ours, theirs = widened(got), widened(expected)
        finite = np.abs(theirs[np.isfinite(theirs)])
        atol = rtol * max(float(np.median(finite)) if finite.size else 0, _LEAST_SCALE)
        wrong = _apart(ours, theirs, rtol, atol)
        if wrong.any():
            for other in _same_shape(precise(), got):
                wrong = wrong & _apart(ours, widened(other.astype(got.dtype)), rtol, atol)
        if wrong.any():
            spread = np.zeros(got.shape)
            for other in _same_shape(nudged(), got):
                spread = np.fmax(spread, np.abs(widened(other) - theirs))
            # A jump, as of floor(), excuses nothing: only an ill-conditioned sum or the like stays below this.
            most = math.sqrt(rtol) * np.maximum(np.abs(theirs), max(atol / rtol, 1) if rtol else 0)
            wrong = wrong & _apart(ours, theirs, rtol, atol + np.nan_to_num(np.minimum(_NUDGE_GAIN * spread, most)))
    if not wrong.any():
        return None
    at = first(wrong)
    count = f"{wrong.sum()} of {plural(wrong.size, 'element')}"
    return f"differs in {count}; at {list(at)} it is {got[at]!s}, not {expected[at]!s}"


def first(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(mask), np.shape(mask))))


def _same_shape(arrays: Sequence[Array], like: Array) -> list[Array]:
    return [array for array in arrays if array.shape == like.shape]


def _apart(a: Array, b: Array, rtol: float, atol: Any) -> Array:
    if a.dtype.kind == "c":  # there is one complex infinity, whatever its parts
        return np.asarray(~np.isclose(a, b, rtol, atol) & (np.isfinite(a) | np.isfinite(b)))
    return np.asarray(~np.isclose(a, b, rtol, atol, equal_nan=True))
