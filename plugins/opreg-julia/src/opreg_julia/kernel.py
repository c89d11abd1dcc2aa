"""From a request to a Kernel: where each tensor lies in the shared memory, and the copies in and out."""

import itertools
import math
from mmap import mmap
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_julia.syntax import ELEMENT_TYPES, Code, construct
from opreg_julia.worker import WORKER

Array = np.ndarray[Any, Any]

_ALIGNMENT = 64
_loads = itertools.count()


class Slot(NamedTuple):
    """A tensor's place in the shared memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int
    order: Any  # "F" is Julia's own, in which x[i, j] is the same element on both sides

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def view(self, memory: mmap) -> Array:
        return np.ndarray(self.shape, self.dtype, memory, self.offset, None, self.order)

    def in_julia(self) -> Code:
        return construct("Slot", Code(ELEMENT_TYPES[self.dtype.name]), self.shape, self.offset, self.bytes)


def build(request: opreg.Request) -> opreg.Kernel:
    """All that a call can know ahead is worked out here, once per set of shapes and attributes."""
    function = _load(request)
    file = request.options["func"].file
    artifacts = {file.name: file.read_bytes()}
    if not request.is_static:
        return opreg.Kernel.unrunnable("this kernel was built with open sizes", artifacts)

    inputs, outputs, size = _lay_out(request)
    overwritten = request.overwritten
    arguments = [slot and construct("Input", slot.in_julia()) for slot in inputs] + [
        construct("InPlace", overwritten[at] + 1) if port.inplace else construct("Output", slot.in_julia(), port.name)
        for at, (slot, port) in enumerate(zip(outputs, request.output_ports, strict=True))
    ]
    message = construct("Call", function, arguments, dict(request.attrs), size).encode()

    def fill(*arrays: Any) -> None:
        with WORKER.lock:
            julia = WORKER.julia()
            memory = julia.memory.reserve(size)
            for slot, array in zip(inputs, arrays, strict=False):
                if slot:
                    opreg.layouts.copy_into(slot.view(memory), array)
            if failure := julia.ask(message):
                raise opreg.KernelError(failure)
            for slot, array in zip(outputs, arrays[len(inputs) :], strict=True):
                opreg.layouts.copy_into(array, slot.view(memory))

    def run(*arrays: Any) -> Any:
        results = [
            arrays[overwritten[at]] if at in overwritten else np.empty(slot.shape, slot.dtype)
            for at, slot in enumerate(outputs)
        ]
        fill(*arrays, *results)
        return results[0] if len(results) == 1 else tuple(results) or None

    return opreg.Kernel(run, artifacts, fill=fill, exact=True)


def _load(request: opreg.Request) -> Code:
    """Has Julia find the function. The memo lasts until the op is loaded again, which is when edits count."""
    if "function" not in request.memo:
        file, module, name = request.options["func"]
        function = construct("Load", next(_loads), str(file), module, name)
        with WORKER.lock:
            if failure := WORKER.julia().ask(function.encode()):
                raise opreg.BuildError(failure)
        request.memo["function"] = function
    return Code(request.memo["function"])


def _lay_out(request: opreg.Request) -> tuple[list[Any], list[Any], int]:
    """A Slot for each input (None for an absent one) and each output, and the bytes that they take in all."""
    order = "C" if request.options["raw_memory"] else "F"
    size = 0

    def place(spec: Any) -> Slot:
        nonlocal size
        slot = Slot(spec.device_shape, opreg.numpy_dtype(spec.dtype), size, order)
        size += (slot.bytes // _ALIGNMENT + 1) * _ALIGNMENT  # with a byte to spare, for `words` in worker.jl
        return slot

    inputs, overwritten = [spec and place(spec) for spec in request.inputs], request.overwritten
    outputs = [inputs[overwritten[at]] if at in overwritten else place(spec) for at, spec in enumerate(request.outputs)]
    opreg.check_fits_in_memory("the memory shared with Julia", [opreg.TensorSpec("uint8", [size])])
    return inputs, outputs, size
