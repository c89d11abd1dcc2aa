"""Launches a kernel on memory that is on a GPU, and on the caller's stream."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import opreg
from opreg_aot.abi import Tables, ffi
from opreg_aot.compiler import Job, compile_library
from opreg_aot.launcher import ALIGNMENT, Entry
from opreg_aot.library import Library

# The kernel ABI, with addresses as the ints that they come as.
_ON_ADDRESSES = "int(*)(int, uintptr_t *, void *, void *, void *, uintptr_t, void *)"


class _Runtime:
    """The functions of cuda_runtime.cc. Each gives NULL, or the text of an error."""

    def __init__(self, library: Library) -> None:
        self.allocate = ffi.cast("char *(*)(uintptr_t *, size_t, uintptr_t)", library.find("opreg_cuda_allocate"))
        self.free = ffi.cast("char *(*)(uintptr_t, uintptr_t)", library.find("opreg_cuda_free"))
        self.last_error = ffi.cast("char *(*)(void)", library.find("opreg_cuda_last_error"))


class _Ready(NamedTuple):
    entry: Entry
    workspaces: Sequence[int]
    runtime: _Runtime | None


def device_kernel(
    library: Library,
    name: str,
    request: opreg.Request,
    initialise: Callable[[Tables], tuple[Entry, Sequence[int]]],
    artifacts: Mapping[str, bytes],
) -> opreg.Kernel:
    """`initialise` gives the entry and the workspaces' sizes. It waits for the first launch: it may need the GPU."""
    specs = request.inputs + request.outputs
    tables, lock = Tables(specs), threading.Lock()
    ready: _Ready | None = None

    def prepare() -> _Ready:
        nonlocal ready
        with lock:
            if ready is None:
                entry, workspaces = initialise(tables)
                entry = entry._replace(function=ffi.cast(_ON_ADDRESSES, entry.function))
                ready = _Ready(entry, workspaces, _find_runtime(library, needed=bool(workspaces)))
            return ready

    def launch(pointers: Sequence[int], stream: int) -> None:
        if len(pointers) != len(specs):
            raise opreg.ArgumentError(f"{name} takes {len(specs)} pointers, inputs then outputs, not {len(pointers)}")
        if odd := [at for at, pointer in enumerate(pointers) if pointer % ALIGNMENT]:
            raise opreg.ArgumentError(f"{name} needs tensors aligned to {ALIGNMENT} bytes, and pointer {odd[0]} is not")
        params = list(pointers)
        entry, workspaces, runtime = ready or prepare()
        try:
            if runtime:
                runtime.last_error()  # which forgets an earlier one
                for size in workspaces:
                    params.append(_allocate(runtime, size, stream, name))
            if status := entry.function(
                len(params), params or ffi.NULL, tables.ndims, tables.shapes, tables.dtypes, stream, entry.extra
            ):
                raise opreg.KernelError(f"{entry.fail(status)}{_last_error(runtime)}")
            if error := _last_error(runtime):  # most kernels never ask whether their launch worked
                raise opreg.KernelError(f"{name} did not launch{error}")
        finally:
            for workspace in params[len(specs) :]:
                assert runtime
                runtime.free(workspace, stream)  # in the stream's order, so after the kernel has run

    def run(*_arrays: Any) -> NoReturn:
        raise opreg.KernelError(
            f"{name} is a GPU kernel, and these arrays are on the host. "
            "Give it torch CUDA tensors, or give device pointers to the built kernel's launch()"
        )

    return opreg.Kernel(run, artifacts, launch=launch)


def _find_runtime(library: Library, needed: bool) -> _Runtime | None:
    """A library that was built elsewhere lacks our functions, so another must allocate for it."""
    if library.find("opreg_cuda_allocate"):
        return _Runtime(library)
    return _Runtime(compile_library(Job("CUDA workspaces", for_gpu=True), Library)) if needed else None


def _allocate(runtime: _Runtime, size: int, stream: int, name: str) -> int:
    pointer = ffi.new("uintptr_t *")
    if error := runtime.allocate(pointer, max(size, 1), stream):
        raise opreg.KernelError(f"{name} cannot have a workspace of {size} bytes: {ffi.string(error).decode()}")
    return int(pointer[0])


def _last_error(runtime: _Runtime | None) -> str:
    error = runtime and runtime.last_error()
    return f"; CUDA says: {ffi.string(error).decode()}" if error else ""
