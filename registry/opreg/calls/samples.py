"""Random arrays that stand in for specs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg.errors import ArgumentError
from opreg.model.arrays import Array, numpy_dtype
from opreg.model.dtypes import DTYPES
from opreg.model.spec import TensorSpec
from opreg.stages.memory import check_fits_in_memory


def with_random_data(inputs: Sequence[Any], seed: int) -> list[Any]:
    """Each spec becomes an array."""
    check_fits_in_memory("the random data", [value for value in inputs if isinstance(value, TensorSpec)])
    generator = np.random.default_rng(seed)
    return [random_array(generator, value) if isinstance(value, TensorSpec) else value for value in inputs]


def random_array(generator: np.random.Generator, spec: TensorSpec) -> Array:
    """The spec's own value if it has one; else standard normal floats, or ints from 0 to 9."""
    if not spec.is_static:
        raise ArgumentError(f"random data needs a number for every size of {spec}")
    kind = DTYPES[spec.dtype].kind
    data: Any
    if spec.value is not None:
        data = np.reshape(spec.value, spec.shape or ())
    elif kind in "fc":
        data = generator.standard_normal(spec.shape, np.float64 if DTYPES[spec.dtype].digits > 24 else np.float32)
        data = data + 1j * generator.standard_normal(spec.shape, np.float32) if kind == "c" else data
    else:
        data = generator.integers(2 if kind == "b" else 10, size=spec.shape, dtype=np.uint8)
    return np.asarray(data).astype(numpy_dtype(spec.dtype), copy=False)
