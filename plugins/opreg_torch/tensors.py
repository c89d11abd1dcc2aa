"""Between torch's tensors and NumPy's arrays, in the same memory."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, bfloat16, from_numpy, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _is_any_autocast_enabled,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad, profiler
from torch.nn import Parameter

import opreg

_NO_TENSORS = frozenset({type(None), bool, int, float, complex, str, range, np.ndarray})


def torch_dtype(name: str) -> torch.dtype:
    if not isinstance(dtype := getattr(torch, name, None), torch.dtype):
        raise opreg.ArgumentError(f"torch has no dtype {name}")
    return dtype


def to_array(tensor: Tensor) -> Any:
    """A tensor on the CPU. It is copied only to apply a pending conjugation or negation."""
    try:
        if tensor.dtype is bfloat16:
            return tensor.resolve_neg().view(torch.int16).numpy().view(opreg.numpy_dtype("bfloat16"))
        return tensor.numpy(force=True)
    except (TypeError, RuntimeError) as error:
        raise opreg.ArgumentError(f"a {tensor.layout} tensor of {tensor.dtype} has no array: {error}") from None


def to_tensor(array: Any) -> Tensor:
    try:
        if array.dtype.kind == "V":  # bfloat16
            return from_numpy(array.view(np.int16)).view(bfloat16)
        return from_numpy(array)
    except (TypeError, ValueError):  # a reversed axis of one element, or another spelling of the dtype
        torch_dtype(name := opreg.dtype_name(array.dtype))
        return to_tensor(np.array(array, order="C").view(opreg.numpy_dtype(name)))


def to_tensors(result: Any) -> Any:
    """Of an array, a sequence of them, or None."""
    if type(result) is np.ndarray:
        return to_tensor(result)
    return result and type(result)(map(to_tensors, result))


def to_arrays(values: Iterable[Any]) -> list[Any]:
    """Also within lists. What is no tensor stays as it is."""
    return [to_array(x) if isinstance(x, Tensor) else to_arrays(x) if type(x) is list else x for x in values]


def is_watched() -> bool:
    """Whether a tracer, a transform or a mode has to see this thread's calls.

    A trip through torch's dispatcher costs more than a small kernel does, so a call takes it only where it matters.
    """
    return bool(
        _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or profiler._is_profiler_enabled
        or _is_any_autocast_enabled()
        or _is_tracing()
    )


def plain_arrays(values: Iterable[Any]) -> list[Any] | None:
    """Arrays in the tensors' own memory. None if one needs torch: for its gradient, device, class or pending work."""
    arrays = []
    for x in values:
        kind = type(x)
        if kind is Tensor or kind is Parameter:
            if not x.is_cpu or (x.requires_grad and is_grad_enabled()):
                return None
            try:
                x = to_array(x) if x.dtype is bfloat16 and not x.is_neg() else x.numpy()
            except (TypeError, RuntimeError):
                return None
        elif kind is list or kind is tuple:
            if (x := plain_arrays(x)) is None:
                return None
        elif kind not in _NO_TENSORS:
            return None
        arrays.append(x)
    return arrays
