"""Comparisons, and operations on truths and bits."""

import numpy as np

from opreg_ops.references.precision import Array, quiet

Equal = quiet(np.equal)
Greater = quiet(np.greater)
GreaterOrEqual = quiet(np.greater_equal)
Less = quiet(np.less)
LessOrEqual = quiet(np.less_equal)
IsNaN = quiet(np.isnan)

And = np.logical_and
Not = np.logical_not
Or = np.logical_or
Xor = np.logical_xor
Where = np.where

BitwiseAnd = np.bitwise_and
BitwiseNot = np.invert
BitwiseOr = np.bitwise_or
BitwiseXor = np.bitwise_xor


@quiet
def IsInf(x: Array, detect_negative: bool, detect_positive: bool) -> Array:
    if detect_negative == detect_positive:
        return np.isinf(x) if detect_positive else np.zeros_like(x, bool)
    return x == (np.inf if detect_positive else -np.inf)


def BitShift(x: Array, y: Array, direction: str) -> Array:
    return x << y if direction == "LEFT" else x >> y
