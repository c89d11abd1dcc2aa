"""A launch as a C struct, so that a framework's runtime can run a kernel with no Python in between."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

import opreg
from opreg_aot.abi import Tables, ffi
from opreg_aot.launcher import ALIGNMENT, Entry, Launch

_Explain = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_char), ctypes.c_size_t)


class Record(ctypes.Structure):
    """OpregRecord of include/opreg_record.h. It keeps alive all that it points to."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "ndims", "shapes", "dtypes", "extra")),
        ("params", ctypes.POINTER(ctypes.c_void_p)),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("places", "sizes")),
        ("explain", _Explain),
        *((name, ctypes.c_int64) for name in ("param_count", "input_count", "tensor_count", "alignment")),
    )


def record_of(call: opreg.bridging.Call) -> Record | None:
    """None unless one C function does the whole call. The call's NumPy arrays are constants of the record.

    Its tensors are the inputs that the call has a `TensorSpec` for, then the outputs.
    """
    native: tuple[Entry, Launch] | None = call.op.build(*call.inputs, **call.attrs).native
    if native is None:
        return None
    entry, launch = native
    if launch.overwritten or not launch.outputs or not isinstance(entry.function, ffi.CData):
        return None

    def explain(status: int, message: Any, size: int) -> None:
        text = f"{call.op.definition.label}: run failed: {entry.fail(status)}".encode()[: size - 1] + b"\0"
        ctypes.memmove(message, text, len(text))

    fixed = [x.copy() if isinstance(x, np.ndarray) else None for x in call.tensors] + list(launch.constants)
    params = [None if array is None else array.ctypes.data for array in fixed] + [None] * len(launch.outputs)
    inputs = {at: x for at, x in enumerate(call.tensors) if isinstance(x, opreg.TensorSpec)}
    tensors = inputs | dict(enumerate(launch.outputs, len(fixed)))
    tables = launch.tables or Tables(())
    pointers = entry.function, tables.ndims, tables.shapes, tables.dtypes, entry.extra
    record = Record(
        *(int(ffi.cast("uintptr_t", pointer)) for pointer in pointers),
        _array(ctypes.c_void_p, params),
        _array(ctypes.c_int64, list(tensors)),
        _array(ctypes.c_int64, [spec.nbytes for spec in tensors.values()]),
        _Explain(explain),
        *(len(params), len(inputs), len(tensors), ALIGNMENT if launch.aligned else 1),
    )
    record.owned = native, fixed
    return record


def _array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)
