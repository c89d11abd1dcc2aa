"""Running totals: `np.cumsum`, `np.cumprod` and `ufunc.accumulate`."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from opreg_akg.hybrid.intrinsics import output_tensor
from opreg_akg.hybrid.kernel import kernel
from opreg_akg.ir import graph as ir
from opreg_akg.tracing.operands import name_of
from opreg_akg.tracing.tensor import FUNCTIONS, Tensor, tensor

_NAMES = {np.add: "cumsum", np.multiply: "cumprod"}  # by which their gradients are found


@kernel
def _running(rows: Any, combine: np.ufunc) -> Any:
    totals = output_tensor(rows.shape, rows.dtype)
    for row in range(rows.shape[0]):
        for column in range(rows.shape[2]):
            totals[row, 0, column] = rows[row, 0, column]
        for at in range(1, rows.shape[1]):
            for column in range(rows.shape[2]):
                totals[row, at, column] = combine(totals[row, at - 1, column], rows[row, at, column])
    return totals


@kernel
def _running_along_rows(rows: Any, combine: np.ufunc) -> Any:
    """With one column, the total can stay in a register."""
    totals = output_tensor(rows.shape, rows.dtype)
    for row in range(rows.shape[0]):
        total = rows[row, 0, 0]
        totals[row, 0, 0] = total
        for at in range(1, rows.shape[1]):
            total = combine(total, rows[row, at, 0])
            totals[row, at, 0] = total
    return totals


def _scan(combine: np.ufunc, a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    dtype = name_of(combine.accumulate(np.empty(0, a.dtype), dtype=dtype).dtype)
    a = tensor(a if axis is not None else a.flatten(), dtype)
    axis = normalize_axis_index(axis or 0, a.ndim)
    if not a.size:
        return Tensor(a.node)
    rows = a.reshape(math.prod(a.shape[:axis]), a.shape[axis], -1)
    totals = (_running if rows.shape[2] > 1 else _running_along_rows)(rows, combine).node
    if combine in _NAMES:
        totals.origin = ir.Origin(_NAMES[combine], (rows.node,))
    return Tensor(ir.reshape(totals, a.shape))


def _accumulate(combine: np.ufunc, a: Tensor, axis: int | None, dtype: Any = None) -> Tensor:
    if axis is None and a.ndim != 1:  # only cumsum and cumprod flatten
        raise ValueError(f"accumulate needs an axis for an array of {a.ndim} dimensions")
    return _scan(combine, a, axis, dtype)


FUNCTIONS[np.cumsum], FUNCTIONS[np.cumprod] = partial(_scan, np.add), partial(_scan, np.multiply)
for _ufunc in (np.add, np.multiply, np.maximum, np.minimum, np.logaddexp):
    FUNCTIONS[_ufunc, "accumulate"] = partial(_accumulate, _ufunc)
