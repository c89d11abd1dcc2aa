"""Holds what a kernel returns to the op's rule."""

from collections.abc import Sequence
from functools import cached_property
from sys import getrefcount
from typing import Any

import numpy as np

from opreg.calls.arrays import is_masked, native
from opreg.errors import KernelError, brief, plural
from opreg.layouts import row_major
from opreg.model.arrays import Array, name_of, numpy_dtype
from opreg.model.spec import TensorSpec, trusted_spec
from opreg.plugins.api import Request
from opreg.shapes.dims import show
from opreg.stages.literals import as_literal


class ResultChecker:
    """Gives a kernel's results as dense arrays of their own, or raises KernelError."""

    def __init__(self, request: Request, wanted: int) -> None:
        self._names = [port.name for port in request.output_ports]
        self._overwritten = request.overwritten
        self._wanted = wanted
        self._stored = [trusted_spec(spec.dtype, spec.device_shape, spec.format) for spec in request.outputs]

    @cached_property
    def _usual(self) -> list[tuple[Any, Any]]:
        return [(numpy_dtype(spec.dtype), spec.shape) for spec in self._stored]

    def __call__(self, box: list[Any], inputs: Sequence[Any]) -> list[Array]:
        """`box` holds the result, and the caller must keep no other reference to it."""
        arrays = self._split(box.pop(), inputs)
        for at in range(len(arrays)):
            if not (type(arrays[at]) is np.ndarray and (arrays[at].dtype, arrays[at].shape) == self._usual[at]):
                arrays[at] = _as_spec(arrays[at], self._stored[at], self._names[at])
            in_place = at in self._overwritten and arrays[at] is inputs[self._overwritten[at]]
            if not (in_place or (arrays[at].flags.carray and _is_unshared(arrays, at))):
                arrays[at] = row_major(arrays[at])
        return arrays

    def _split(self, result: Any, inputs: Sequence[Any]) -> list[Any]:
        count = len(self._stored)
        if result is None and len(self._overwritten) == count:
            return [inputs[at] for at in self._overwritten.values()]
        results = list(result) if isinstance(result, (tuple, list)) else [result]
        if not self._wanted <= len(results) <= count:
            names = ", ".join(dict.fromkeys(self._names))
            raise KernelError(f"the op has {plural(count, 'output')} ({names}), but the kernel gave {len(results)}")
        return results


def _as_spec(value: Any, spec: TensorSpec, name: str) -> Array:
    if isinstance(value, np.ndarray | np.generic) and not is_masked(value):
        array = native(np.asarray(value))
    elif isinstance(value, int | float | complex | str):
        array = as_literal(value, spec.dtype)
    else:
        raise KernelError(f"{name} must be {spec}, but the kernel gave {brief(value)}, which is not an array")
    dtype = name_of(array.dtype) or array.dtype
    if dtype != spec.dtype or (array.shape != spec.shape and not spec.admits(array.shape)):
        raise KernelError(f"the rule makes {name} {spec}, but the kernel gave {dtype}{show(array.shape)}")
    return array


def _references(arrays: list[Array], at: int) -> tuple[int, int]:
    return getrefcount(arrays[at]), getrefcount(arrays[at].base)


_UNSHARED = _references([np.empty(1)[:]], 0)  # measured, since the counts differ between versions of Python


def _is_unshared(arrays: list[Array], at: int) -> bool:
    """Whether nothing else can reach its memory: no input, no other result, no buffer that the kernel keeps."""
    if arrays[at].base is None:
        return _references(arrays, at)[0] == _UNSHARED[0]
    owns = type(arrays[at].base) is np.ndarray and arrays[at].base.flags.owndata  # type: ignore[union-attr]
    return owns and _references(arrays, at) == _UNSHARED
