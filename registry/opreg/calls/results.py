"""Holds what a kernel returns to the op's rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg import layouts
from opreg.calls.arrays import is_masked, native
from opreg.errors import KernelError, brief, plural
from opreg.model.arrays import Array, name_of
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
        self.stored = [
            trusted_spec(spec.dtype, layouts.device_shape(spec.shape, spec.format, spec.dtype), spec.format)
            if spec.format != "ND"
            else spec
            for spec in request.outputs
        ]

    def __call__(self, result: Any, inputs: Sequence[Any]) -> list[Array]:
        arrays: list[Array] = []
        for at, value in enumerate(self._split(result, inputs)):
            array = _as_spec(value, self.stored[at], self._names[at])
            in_place = at in self._overwritten and array is inputs[self._overwritten[at]]
            if not in_place and (not array.flags.carray or shares_memory(array, (*inputs, *arrays))):
                array = array.copy()
            arrays.append(array)
        return arrays

    def _split(self, result: Any, inputs: Sequence[Any]) -> Sequence[Any]:
        count = len(self.stored)
        if result is None and len(self._overwritten) == count:
            return [inputs[at] for at in self._overwritten.values()]
        results = result if isinstance(result, tuple | list) else [result]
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


def shares_memory(array: Array, others: Sequence[Any]) -> bool:
    """Whether it may overlap any array among the others."""
    for other in others:
        if other is array:
            return True
        if type(other) is np.ndarray:
            both_own = array.base is None and other.base is None  # which is quicker to see than their bounds
            if not both_own and np.may_share_memory(array, other):
                return True
    return False
