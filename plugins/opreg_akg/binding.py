"""All that a generated library needs to run at one signature, as plain data; and the kernel that this makes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_akg import threads
from opreg_akg.codegen.emit import ENTRY
from opreg_aot.abi import ffi
from opreg_aot.launcher import Entry, Launch, native_kernel
from opreg_aot.library import Library

_STEP = "int(*)(int, void **)"  # a step has the AOT signature, but reads no more of it than this
_LARGEST_HEAP_BLOCK = 31 << 20  # glibc learns nothing from a block above 32 MiB


class Matrix(NamedTuple):
    """An operand or the result of a product."""

    param: int
    dtype: str
    shape: Sequence[int]
    order: Sequence[int] | None = None  # of its axes


class Binding(NamedTuple):
    """The params of a step are the inputs, the slots, the extras, then the outputs."""

    steps: Sequence[str | Sequence[Matrix]]  # an entry's name, or a product for BLAS
    slots: bytes
    extras: Sequence[opreg.TensorSpec]
    constants: Sequence[Any]  # per extra: its array, or None for a temporary
    outputs: Sequence[opreg.TensorSpec]
    overwrites: Mapping[int, int]
    updates: tuple[int, ...]
    failures: Sequence[str]  # by status, from 1
    scratch_bytes: int


def open_library(path: Path) -> Library:
    library = Library(path)
    threads.adopt(library.require("opreg_threads", path))
    return library


def bind(binding: Binding, library: Library, inputs: Sequence[Any], artifacts: Mapping[str, bytes]) -> opreg.Kernel:
    def fail(status: int) -> Exception:
        return opreg.KernelError(binding.failures[status - 1])

    slots, extras, updates = binding.slots, binding.extras, binding.updates
    outputs = [*binding.outputs, *(inputs[at] for at in updates)]
    opreg.check_fits_in_memory("the kernel", [*extras, opreg.TensorSpec("uint8", [binding.scratch_bytes])])
    _keep_in_heap(binding.scratch_bytes + sum(spec.nbytes or 0 for spec in (*outputs, *extras)))
    constants = [np.frombuffer(slots, np.int64).copy(), *binding.constants]
    steps: list[Any] = [
        ffi.cast(_STEP, library.require(step, library.path)) if isinstance(step, str) else step
        for step in binding.steps
    ]
    entry = steps[0] if list(binding.steps) == [ENTRY] else _in_steps(steps, binding, len(inputs))
    artifacts = {**artifacts, "kernel.so": library.image, "slots.bin": slots}
    launch = Launch(inputs, outputs, binding.overwrites, None, constants, aligned=False)
    kernel = native_kernel(Entry(entry, ffi.NULL, fail), launch, artifacts)
    if not updates:
        return kernel

    def run(*arrays: Any) -> Any:
        results = kernel.run(*arrays)
        return tuple(results[: len(binding.outputs)]) if binding.outputs else None

    return opreg.Kernel(run, artifacts, updates=updates)


def _keep_in_heap(size: int) -> None:
    """glibc gives freed memory back to the system, to be faulted in again by the next call at ten times the
    kernel's cost, until it has seen one block of that size freed. This shows it one, and touches no page of it.
    """
    np.empty(min(size, _LARGEST_HEAP_BLOCK), np.uint8)


def _in_steps(steps: Sequence[Any], binding: Binding, inputs: int) -> Callable[..., int]:
    """Native steps with matrix products between them, as one function like a step."""
    extras = enumerate(zip(binding.extras, binding.constants, strict=True), inputs + 1)
    temporaries = [(at, spec.shape or (), opreg.numpy_dtype(spec.dtype)) for at, (spec, own) in extras if own is None]

    def entry(count: int, params: Sequence[Any]) -> int:
        pointers = list(params)
        for at, shape, dtype in temporaries:
            pointers[at] = ffi.from_buffer(np.empty(shape, dtype))
        for step in steps:
            if isinstance(step, list):
                a, b, result = (np.ndarray(m.shape, m.dtype, ffi.buffer(pointers[m.param])) for m in step)
                np.matmul(a.transpose(step[0].order), b.transpose(step[1].order), out=result)
            elif status := step(count, pointers):
                return int(status)
        return 0

    return entry
