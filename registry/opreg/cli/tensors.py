"""Arrays for the command line: .npy files, and random data."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from opreg.errors import ArgumentError
from opreg.model.arrays import Array, numpy_dtype
from opreg.model.dtypes import DTYPES
from opreg.model.spec import TensorSpec
from opreg.stages.memory import check_fits_in_memory

_BFLOAT16_IN_NPY = np.dtype("V2")  # the format has no name for it


def read_npy(path: str) -> Array:
    """Mapped, so that `infer` reads no data; and copy-on-write, so that an in-place op leaves the file alone."""
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="c"))
    except (OSError, ValueError, EOFError, TokenError, SyntaxError) as error:
        raise ArgumentError(f"cannot read {path} as a .npy file: {error}") from None
    return array.view(numpy_dtype("bfloat16")) if array.dtype == _BFLOAT16_IN_NPY else array


def write_npy(path: Path, array: Array) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial.npy")  # the path may be that of a mapped input
    np.save(partial, np.array(array.tolist(), str) if array.dtype.kind == "T" else array, allow_pickle=False)
    return partial.replace(path)


def with_random_data(inputs: Sequence[Any], seed: int) -> list[Any]:
    """Each spec becomes an array: standard normal floats, and ints from 0 to 9."""
    check_fits_in_memory("the random data", [value for value in inputs if isinstance(value, TensorSpec)])
    generator = np.random.default_rng(seed)
    return [_random(generator, value) if isinstance(value, TensorSpec) else value for value in inputs]


def _random(generator: np.random.Generator, spec: TensorSpec) -> Array:
    if not spec.is_static:
        raise ArgumentError(f"random data needs a number for every size of {spec}")
    if spec.value is not None:
        return np.array(spec.value, numpy_dtype(spec.dtype)).reshape(spec.shape or ())
    kind = DTYPES[spec.dtype].kind
    data: Any
    if kind in "fc":
        data = generator.standard_normal(spec.shape, np.float64 if DTYPES[spec.dtype].digits > 24 else np.float32)
        data = data + 1j * generator.standard_normal(spec.shape, np.float32) if kind == "c" else data
    else:
        data = generator.integers(2 if kind == "b" else 10, size=spec.shape, dtype=np.uint8)
    return np.asarray(data).astype(numpy_dtype(spec.dtype), copy=False)


def preview(array: Array) -> str:
    return np.array2string(array, threshold=64, edgeitems=3, precision=6, max_line_width=120)
