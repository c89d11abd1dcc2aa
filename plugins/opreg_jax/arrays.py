"""Between JAX's arrays and NumPy's, with no copy where XLA allows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import jax
import numpy as np
from jaxlib import xla_client

Array: TypeAlias = np.ndarray[Any, Any]

WORTH_WRITING_IN_PLACE = 1 << 16  # bytes, above which a copy of a result costs more than `out=` does
_ALIGNMENT = 64  # XLA adopts memory that has it, and copies any other

_aval = lru_cache(maxsize=1024)(jax.core.ShapedArray)


def empty(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """An array that `to_jax` need not copy."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


def to_jax(arrays: Sequence[Array], like: Any) -> list[jax.Array]:
    """Takes the arrays over. They go where the JAX array `like` is, if there is one and it is on one device."""
    if like is None or type(sharding := like.sharding) is not jax.sharding.SingleDeviceSharding:
        return list(jax.device_put(arrays))
    # This is what jax.device_put ends in, at a tenth of its cost.
    devices, committed = list(sharding.device_set), like.committed
    return [xla_client.batched_device_put(_aval(a.shape, a.dtype), sharding, [a], devices, committed) for a in arrays]


def read_only(buffer: Any) -> Array:
    """XLA may share an input's memory with other arrays, so a kernel must not write to it."""
    array = np.asarray(buffer)
    array.flags.writeable = False
    return array
