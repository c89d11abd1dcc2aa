"""A user's kernel as a library for the host, through the compiler driver and cache of the AOT backend."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import opreg
from opreg_aicpu import INCLUDE_DIR
from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library, check_loaded, check_white_list
from opreg_aot.request import check_no_build_options, job_of, why_no_compiler
from opreg_aot.toolchain import NoCompiler

Function = Callable[[Any], int]  # from the launch block to the kernel's status

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p)
_GUARD = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)
_GUARD_SOURCE = """\
#include <stdint.h>
#include <stdio.h>
#include <exception>

extern "C" uint32_t guard(uint32_t (*kernel)(void *), void *param, char *thrown, size_t room) {
  try {
    return kernel(param);
  } catch (const std::exception &error) {
    snprintf(thrown, room, "an exception: %s", error.what());
  } catch (...) {
    snprintf(thrown, room, "something that is no std::exception");
  }
  return 0;
}
"""


class HostKernel(NamedTuple):
    library: Library
    function: Function


def why_unavailable(request: opreg.Request) -> str | None:
    """Raises BuildError for a file that MindSpore's white list excludes."""
    symbol = request.options["func"]
    for file in (symbol.file, *request.options["sources"]):
        check_white_list(file)
    return why_no_compiler(request) if "loaded" not in request.memo and symbol.is_source else None


def load(request: opreg.Request) -> HostKernel:
    """One library serves all shapes, until the op is loaded again."""
    if "loaded" not in request.memo:
        symbol = request.options["func"]
        if symbol.is_source:
            library = compile_library(job := job_of(request, INCLUDE_DIR), Library)
            check_loaded(Path(name) for name in job.located_libraries() if name[0] == "/" and ".so" in name)
        else:
            library = _prebuilt(request, symbol.file)
        request.memo["loaded"] = HostKernel(library, _function(library, request))
    loaded: HostKernel = request.memo["loaded"]
    return loaded


def _prebuilt(request: opreg.Request, file: Path) -> Library:
    check_no_build_options(request)
    try:
        return Library(file)
    except opreg.BuildError as error:
        raise opreg.BuildError(f"{error}; host emulation needs a library that is built for this machine") from None


def guard_for(library: Library, request: opreg.Request) -> Library | None:
    """A C++ exception that reached Python would end the process, so a small function stands between them."""
    if request.options["glue"]:
        return Library(request.options["glue"])
    if library.has_cxx and not library.has_libcxx:
        with suppress(NoCompiler):
            return compile_library(Job("aicpu guard", generated={"guard.cc": _GUARD_SOURCE}), Library)
    return None


def _function(library: Library, request: opreg.Request) -> Function:
    symbol = request.options["func"]
    address = library.require(symbol.name, symbol.file)
    if guard := guard_for(library, request):
        return partial(_guarded, _GUARD(guard.require("guard", guard.path)), address, symbol.name)
    return _ENTRY(address)


def _guarded(guard: Callable[..., int], address: int, name: str, block: Any) -> int:
    thrown = ctypes.create_string_buffer(1024)
    status = guard(address, block, thrown, len(thrown))
    if thrown.value:
        raise opreg.KernelError(f"under host emulation, {name} threw {thrown.value.decode(errors='replace')}")
    return status
