"""How the references treat dtypes: 16-bit floats are computed in float32, and nothing warns."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

import numpy as np

import opreg

Array: TypeAlias = Any  # an array, a NumPy scalar, or akg's stand-in for either
Reference: TypeAlias = Callable[..., Any]


def quiet(function: Reference) -> Reference:
    """NaN and infinity are results like any other."""
    return np.errstate(all="ignore")(function)


def computed(function: Reference) -> Reference:
    """The function gets its inputs widened, and its first result goes back to the dtype of the first input."""

    @wraps(function)
    def run(*inputs: Array, **attrs: Any) -> Any:
        result = function(*map(widened, inputs), **attrs)
        if type(result) is tuple:
            return result[0].astype(inputs[0].dtype, copy=False), *result[1:]
        return result.astype(inputs[0].dtype, copy=False)

    return quiet(run)


def widened(x: Array) -> Array:
    """By size, since to name bfloat16 would import ml_dtypes, which takes longer than all the rest of a command."""
    return x.astype(np.float32) if x is not None and x.dtype.itemsize == 2 and not is_integer(x) else x


def cast(x: Array, dtype: str) -> Array:
    return x.astype(opreg.numpy_dtype(dtype), copy=False)


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def limits(x: Array) -> tuple[Any, Any]:
    """The least and the greatest value of its dtype."""
    if x.dtype.kind == "b":
        return False, True
    return (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if is_integer(x) else (-np.inf, np.inf)
