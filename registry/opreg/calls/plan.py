"""A built kernel with all that surrounds it in a call: conversions, checks, in-place outputs and `out=`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg import layouts
from opreg.calls.results import ResultChecker
from opreg.errors import ArgumentError, OpregError, blame, brief, plural
from opreg.model.arrays import Array, name_of, numpy_dtype
from opreg.model.formats import same_layout
from opreg.model.spec import TensorSpec
from opreg.stages.literals import as_literal
from opreg.stages.pipeline import Built


class _CallerMistake(Exception):
    """Found in the middle of a run, but no fault of the kernel's."""


class Plan:
    """For one set of dtypes, shapes and attributes. `run(*inputs)` gives the call's result.

    Unless `checked` is set, that result has still to pass `finish`. The warm call skips `finish` for a fresh
    array of just this `dtype` and `shape`.
    """

    def __init__(self, built: Built, literals: Mapping[int, TensorSpec]) -> None:
        """`literals` has the spec of each input that comes as a Python number or list."""
        kernel, request = built.kernel, built.request
        self._kernel, self._request, self._outputs = kernel, request, built.outputs
        self._check = ResultChecker(request, len(built.outputs))
        self._converts = bool(built.choice.conversions)
        self._overwritten = request.overwritten
        self.written = (*request.overwritten.values(), *kernel.updates)  # the inputs that a call changes
        self.backend = request.impl.backend
        self.run: Callable[..., Any] = self._run_in_full
        self.checked = True
        self._fill = None
        self._sole_output = None  # the dtype and shape of an `out=` that needs no further look
        if not (self._converts or self.written) and len(built.outputs) == len(request.outputs):
            if kernel.exact:
                self.run, self._fill = kernel.run, None if literals else kernel.fill
                if self._fill and len(built.outputs) == 1:
                    self._sole_output = numpy_dtype(built.outputs[0].dtype), built.outputs[0].shape
            elif len(built.outputs) > 1:
                self.run = lambda *inputs: tuple(self._check([kernel.run(*inputs)], inputs))
            elif built.outputs and (spec := built.outputs[0]).is_static:
                self.run, self.checked = kernel.run, False
                self.dtype, self.shape = numpy_dtype(spec.dtype), spec.shape
        if literals:
            if not literals.keys().isdisjoint(self.written):
                raise ArgumentError(f"{request.op.label} overwrites an input that was given as a number, not an array")
            # A value that the rule reads is part of the plan's key, so its array is made once.
            fixed = [
                (at, as_literal(s.value, s.dtype).reshape(s.shape or ()))
                for at, s in literals.items()
                if s.value is not None
            ]
            numbers = [(at, spec.dtype) for at, spec in literals.items() if spec.value is None]
            self.run = partial(self._run_with_literals, self.run, fixed, numbers)

    def finish(self, box: list[Any], inputs: Sequence[Any]) -> Array:
        return self._check(box, inputs)[0]

    def blame(self, error: BaseException) -> OpregError:
        if isinstance(error, _CallerMistake):
            return ArgumentError(f"{self._request.op.label} {error}")
        return blame(error, self.backend, self._request.op.label, "run")

    def call(self, inputs: Sequence[Any], out: Any) -> Any:
        try:
            if out is None:
                return self._run_checked(inputs)
            is_usual = type(out) is np.ndarray and (out.dtype, out.shape) == self._sole_output and out.flags.carray
            if is_usual and self._fill and not _shares_memory(out, inputs):
                self._fill(*inputs, out)
                return out
            return self._run_into(inputs, self._destinations(out))
        except (Exception, SystemExit) as error:
            blamed = self.blame(error)
            raise blamed from blamed.__cause__

    def _run_checked(self, inputs: Sequence[Any]) -> Any:
        return self.run(*inputs) if self.checked else self.finish([self.run(*inputs)], inputs)

    def _run_with_literals(
        self, run: Callable[..., Any], fixed: list[tuple[int, Array]], numbers: list[tuple[int, str]], *inputs: Any
    ) -> Any:
        arrays = list(inputs)
        for at, array in fixed:
            arrays[at] = array.copy()
        for at, dtype in numbers:
            try:
                arrays[at] = as_literal(inputs[at], dtype)
            except ValueError as error:
                raise _CallerMistake(f"cannot take this as {self._request.input_ports[at].name}: {error}") from None
        return run(*arrays)

    def _run_in_full(self, *inputs: Any) -> Any:
        stored: list[Any] = list(map(_to_kernel, inputs, self._request.inputs)) if self._converts else list(inputs)
        for at in self.written:
            self._prepare_overwrite(inputs, stored, at)
        results = self._check([self._kernel.run(*stored)], stored)
        arrays = list(map(_from_kernel, results, self._request.outputs, self._outputs)) if self._converts else results
        for at, source in self._overwritten.items():
            if at < len(results) and results[at] is not inputs[source]:
                _copy_back(inputs[source], results[at], self._request.outputs[at])
            if at < len(arrays):
                arrays[at] = inputs[source]
        for at in self._kernel.updates:
            if stored[at] is not inputs[at]:
                _copy_back(inputs[at], stored[at], self._request.inputs[at])
        return as_result(arrays[: len(self._outputs)])

    def _prepare_overwrite(self, inputs: Sequence[Any], stored: list[Any], at: int) -> None:
        if not inputs[at].flags.writeable:
            raise _CallerMistake(f"overwrites {self._request.input_ports[at].name}, but that array is read-only")
        if at in self._kernel.updates and not stored[at].flags.carray:
            stored[at] = stored[at].copy()
        for other, array in enumerate(stored):
            if other != at and _shares_memory(stored[at], [array]):
                if other in self.written and np.shares_memory(array, stored[at]):
                    raise _CallerMistake("overwrites two inputs, and was given the same memory for both")
                stored[other] = array.copy()  # the kernel must read it as it was before the call

    def _destinations(self, out: Any) -> Sequence[Array]:
        arrays = out if isinstance(out, (tuple, list)) else (out,)
        if len(arrays) != len(self._outputs):
            raise _CallerMistake(f"has {plural(len(self._outputs), 'output')}, but out= has {len(arrays)}")
        for at, array in enumerate(arrays):
            spec = self._outputs[at]
            if not isinstance(array, np.ndarray) or not array.flags.writeable:
                raise _CallerMistake(f"needs a writable NumPy array in out=, not {brief(array)}")
            if name_of(array.dtype) != spec.dtype or (array.shape != spec.shape and not spec.admits(array.shape)):
                raise _CallerMistake(f"gives {spec}, but out= has {array.dtype}{list(array.shape)}")
            if at and any(np.shares_memory(array, other) for other in arrays[:at]):
                raise _CallerMistake("was given the same memory for two outputs in out=")
        return arrays

    def _run_into(self, inputs: Sequence[Any], out: Sequence[Array]) -> Any:
        if self._fill:
            for array in out:
                if not (array.flags.carray and array.dtype.isnative) or _shares_memory(array, inputs):
                    break
            else:
                self._fill(*inputs, *out)
                return as_result(out)
        result = self._run_checked(inputs)
        pairs = list(zip(out, as_outputs(result), strict=True))
        for array, value in pairs:
            # Sizes that only the kernel knows, and the width of a text array, could not be checked before.
            if array.shape != value.shape or not np.can_cast(value.dtype, array.dtype):
                raise _CallerMistake(f"gave {value.dtype}{list(value.shape)}, which out= cannot hold")
        for array, value in pairs:
            np.copyto(array, value)
        return as_result(out)


def as_result(arrays: Sequence[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays) or None


def as_outputs(result: Any) -> tuple[Any, ...]:
    """A call's result as a tuple, whatever the number of outputs. `as_result` is the way back."""
    return result if isinstance(result, tuple) else () if result is None else (result,)


def _shares_memory(array: Array, others: Sequence[Any]) -> bool:
    """Whether it may overlap any array among the others."""
    for other in others:
        if other is array:
            return True
        if type(other) is np.ndarray:
            both_own = array.base is None and other.base is None  # which is quicker to see than their bounds
            if not both_own and np.may_share_memory(array, other):
                return True
    return False


def _cast(array: Array, dtype: str) -> Array:
    return array if name_of(array.dtype) == dtype else array.astype(numpy_dtype(dtype))


def _to_kernel(array: Array | None, spec: TensorSpec) -> Array | None:
    return None if array is None else layouts.to_device(_cast(array, spec.dtype), spec.format, **spec.layout_options)


def _copy_back(callers: Array, array: Array, stored: TensorSpec) -> None:
    np.copyto(callers, _from_kernel(array, stored, TensorSpec.of(callers)))


def _from_kernel(array: Array, stored: TensorSpec, wanted: TensorSpec) -> Array:
    if not same_layout(stored.format, wanted.format, wanted.shape):
        array = layouts.to_host(array, stored.format, wanted.shape or (), **stored.layout_options)
    return _cast(array, wanted.dtype)
