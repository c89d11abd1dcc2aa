"""The C types of the kernel ABI, and the tables that describe tensors in it."""

from collections.abc import Sequence
from typing import Any

import _cffi_backend

import opreg

# cffi's compiled FFI class: it reads these few types itself, where cffi.FFI would import a whole C parser.
ffi: Any = _cffi_backend.FFI()

KERNEL = "int(*)(int, void **, void *, void *, void *, void *, void *)"
UNKNOWN_RANK = [-2]

TYPE_IDS = {  # MindSpore 2.10's TypeId
    "bool": 30,
    "int8": 32,
    "int16": 33,
    "int32": 34,
    "int64": 35,
    "uint8": 37,
    "uint16": 38,
    "uint32": 39,
    "uint64": 40,
    "float16": 42,
    "float32": 43,
    "float64": 44,
    "bfloat16": 45,
    "complex64": 51,
    "complex128": 52,
}
_DTYPE_TEXT = {name: ffi.new("char[]", name.encode()) for name in (*TYPE_IDS, "none")}


class Tables:
    """`ndims`, `shapes` and `dtypes`. An absent tensor has rank 0 and the dtype "none", as in MindSpore."""

    def __init__(self, specs: Sequence[opreg.TensorSpec | None]) -> None:
        shapes = [_sizes(spec.device_shape if spec else ()) for spec in specs]
        self._sizes = [ffi.new("int64_t[]", shape) for shape in shapes]  # `shapes` points into these
        self.ndims = ffi.new("int[]", [len(shape) for shape in shapes]) if specs else ffi.NULL
        self.shapes = ffi.new("int64_t *[]", self._sizes) if specs else ffi.NULL
        names = [_DTYPE_TEXT[spec.dtype if spec else "none"] for spec in specs]
        self.dtypes = ffi.new("char *[]", names) if specs else ffi.NULL


def _sizes(shape: tuple[Any, ...] | None) -> list[int]:
    return UNKNOWN_RANK if shape is None else [size if isinstance(size, int) else -1 for size in shape]
