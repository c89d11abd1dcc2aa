"""Between our dtype names and NumPy's dtypes. Import this only where arrays are at hand."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from opreg.errors import ArgumentError
from opreg.model.dtypes import DTYPES, dtype_name

Array: TypeAlias = np.ndarray[Any, Any]


@lru_cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    """The NumPy dtype of one of our dtype names."""
    if name in DTYPES and DTYPES[name].kind == "o":
        raise ArgumentError(f"no array on the host has the dtype {name}")
    if name == "bfloat16":
        import ml_dtypes  # slow to import, and seldom needed

        return np.dtype(ml_dtypes.bfloat16)  # type: ignore[no-any-return]
    return np.dtypes.StringDType() if name == "string" else np.dtype(name)


@lru_cache
def name_of(dtype: np.dtype[Any]) -> str | None:
    """Our name for a NumPy dtype, if we have one."""
    try:
        return dtype_name(dtype)
    except ValueError:
        return None
