"""The error function, which NumPy lacks, for arrays and for their stand-ins."""

import math
from functools import cache
from typing import Any

import numpy as np

from opreg_akg.tracing.operands import Traced
from opreg_akg.tracing.tensor import Tensor
from opreg_akg.tracing.ufuncs import apply

_STEPS = 256  # knots per unit
_END = 6  # from here on, erf is 1 in float64


def erf(x: Any) -> Any:
    """It has the dtypes of tanh. On real arrays it sums the Taylor series at the nearest knot."""
    if isinstance(x, Traced):
        return Tensor(apply("erf", *np.tanh(x).node.args))  # type: ignore[call-overload]
    dtype = np.tanh(np.empty(0, np.result_type(x))).dtype
    is_double = dtype.itemsize > 4
    scaled = np.minimum(np.abs(np.asarray(x, np.float64 if is_double else np.float32)), _END) * _STEPS
    knots = np.rint(np.fmax(scaled, 0))
    offset, places = scaled - knots, knots.astype(np.intp)
    total = 0
    for terms in _series(6 if is_double else 4, scaled.dtype)[::-1]:
        total = total * offset + terms.take(places)
    return np.copysign(total, x).astype(dtype)


@cache
def _series(terms: int, dtype: Any) -> Any:
    """A row per power of the offset. The derivatives of erf are Hermite polynomials times a Gaussian."""
    knots = np.arange(_END * _STEPS + 1) / _STEPS
    rows = [np.array(list(map(math.erf, knots)))]
    before, derivative = 0 * knots, 2 / math.sqrt(math.pi) * np.exp(-(knots**2))
    for n in range(1, terms):
        rows.append(derivative / (math.factorial(n) * _STEPS**n))
        before, derivative = derivative, -2 * knots * derivative - 2 * (n - 1) * before
    return np.array(rows, dtype)
