"""Some of NumPy's functions never ask a stand-in what to do, so their callers are traced with `np` replaced."""

from collections.abc import Callable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from opreg_akg.ir import graph as ir
from opreg_akg.tracing.operands import Traced, name_of
from opreg_akg.tracing.tensor import Tensor, tensor


def _holds_traced(value: Any) -> bool:
    return isinstance(value, Traced) or (isinstance(value, list | tuple) and any(map(_holds_traced, value)))


def _stacked(value: Any) -> Any:
    return np.stack([tensor(_stacked(item)) for item in value]) if isinstance(value, list | tuple) else value


def _converting(function: Callable[..., Any], a: Any, dtype: Any = None, **keywords: Any) -> Any:
    if not _holds_traced(a) or keywords:
        return function(a, dtype, **keywords)
    a = _stacked(a)
    if function is np.array or (dtype is not None and name_of(dtype) != a.node.dtype) or not a.is_array:
        a = Tensor(a.astype(dtype or a.dtype).node, is_array=True)
    if function is np.ascontiguousarray:  # whether it copies depends on strides
        return a.alias(partial(ir.reshape, shape=a.shape or (1,)), is_view=False)
    return a


def _filled(function: Callable[..., Any], shape: Any, *args: Any, **keywords: Any) -> Tensor:
    """A new array as a stand-in, so that traced values can be written into it."""
    filled: Any = np.broadcast_to(tensor(function((), *args, **keywords)), shape)
    return Tensor(filled.node, is_array=True)


def _on_first(function: Callable[..., Any], a: Any, *args: Any, **keywords: Any) -> Any:
    return function(tensor(_stacked(a)) if _holds_traced([a, *args]) else a, *args, **keywords)


class _NumPy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


_NUMPY = _NumPy("numpy")
vars(_NUMPY).update(
    {name: partial(_converting, getattr(np, name)) for name in ("array", "asarray", "asanyarray", "ascontiguousarray")}
    | {name: partial(_filled, getattr(np, name)) for name in ("zeros", "ones", "full")}
    | {name: partial(_on_first, getattr(np, name)) for name in ("take", "sum", "mean", "max", "min", "prod")}
    | {"empty": partial(_filled, np.zeros)}
)


def with_traced_numpy(function: Any) -> Callable[..., Any] | None:
    """A copy of the function, and of its module's others, that sees our NumPy. None if it has no globals to replace."""
    if not isinstance(function, FunctionType):
        return None
    names = dict(function.__globals__)

    def copy(original: FunctionType) -> FunctionType:
        own = FunctionType(original.__code__, names, original.__name__, original.__defaults__, original.__closure__)
        own.__kwdefaults__ = original.__kwdefaults__
        return own

    for name, value in function.__globals__.items():
        if value is np:
            names[name] = _NUMPY
        elif isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            names[name] = copy(value)
    return copy(function)
