"""The names that a hybrid kernel may use without importing them, as they work in plain Python."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

import opreg
from opreg_akg.tracing.erf import erf
from opreg_akg.tracing.operands import DTYPES, Traced


def output_tensor(shape: Sequence[int], dtype: Any = "float32") -> Any:
    return np.zeros(shape, opreg.numpy_dtype(opreg.dtype_name(dtype)))


def allocate(shape: Sequence[int], dtype: Any = "float32", scope: str = "global") -> Any:
    return output_tensor(shape, dtype)


def grid(shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    return itertools.product(*map(range, shape))


def hint(*_: Any) -> AbstractContextManager[None]:
    return nullcontext()


def _cast(dtype: str) -> Any:
    return lambda x: (x if isinstance(x, Traced) else np.asarray(x)).astype(opreg.numpy_dtype(dtype))[()]


# These work on traced scalars too, so the compiler calls them just as Python does.
MATHS: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in ("sqrt", "sign", "log", "tanh", "exp", "expm1", "abs", "power", "sin", "cos")
    },
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "round", "isnan", "isinf", "isfinite")},
    **{name: _cast(name) for name in DTYPES if name != "bool"},
    "atan": np.arctan,
    "atan2": np.arctan2,
    "erf": erf,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "ceil_div": lambda a, b: (a + b - 1) // b,
    "likely": lambda condition: condition,
}
INTRINSICS: dict[str, Any] = {
    **MATHS,
    **dict.fromkeys(("serial", "parallel", "vectorize", "reduce", "unroll", "const_range"), range),
    "output_tensor": output_tensor,
    "allocate": allocate,
    "grid": grid,
    "attr": hint,
    "block_realize": hint,
}
