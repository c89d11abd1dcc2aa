"""Arrays for the command line: .npy files, and previews."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from opreg.cli.session import output_file
from opreg.errors import ArgumentError
from opreg.model.arrays import Array, numpy_dtype

_BFLOAT16_IN_NPY = np.dtype("V2")  # the format has no name for it


def read_npy(path: str) -> Array:
    """Mapped, so that `infer` reads no data; and copy-on-write, so that an in-place op leaves the file alone."""
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="c"))
    except (OSError, ValueError, EOFError, TokenError, SyntaxError) as error:
        raise ArgumentError(f"cannot read {path} as a .npy file: {error}") from None
    return array.view(numpy_dtype("bfloat16")) if array.dtype == _BFLOAT16_IN_NPY else array


def write_npy(path: Path, array: Array) -> Path:
    with output_file(path) as stream:
        np.save(stream, np.array(array.tolist(), str) if array.dtype.kind == "T" else array, allow_pickle=False)
    return path


def preview(array: Array) -> str:
    return np.array2string(array, threshold=64, edgeitems=3, precision=6, max_line_width=120)
