"""Between MindSpore's tensors and NumPy's arrays, with no copy if they are dense."""

from types import SimpleNamespace
from typing import Any, TypeAlias

import mindspore as ms
import numpy as np

import opreg

Array: TypeAlias = np.ndarray[Any, Any]


def mindspore_dtype(name: str) -> Any:
    return ms.bool_ if name == "bool" else getattr(ms, name)


def is_inexact(dtype: Any) -> bool:
    """Complex numbers count, so that a gradient through them is refused and not taken for zero."""
    return opreg.dtype_name(dtype).startswith(("float", "bfloat", "complex"))


def to_numpy(tensor: Any) -> Array:
    """Read-only, since MindSpore would not learn of a write."""
    array = _bfloat16_view(tensor.contiguous()) if tensor.dtype == ms.bfloat16 else tensor.asnumpy()[...]
    array.flags.writeable = False
    return array


def to_tensor(array: Array) -> Any:
    """Takes the array over."""
    return ms.from_numpy(np.array(array.tolist(), str) if array.dtype.kind == "T" else array)


def _bfloat16_view(tensor: Any) -> Array:
    """`asnumpy` refuses bfloat16 under NumPy 2, and so does NumPy's side of DLPack."""
    dtype = opreg.numpy_dtype("bfloat16")
    if tensor.device != "CPU" or not tensor.size:  # there is no memory here to look at
        return np.asarray(tensor.float().asnumpy(), dtype)
    interface = {"version": 3, "shape": tensor.shape, "typestr": "u2", "data": (tensor.data_ptr(), True)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor)).view(dtype)
