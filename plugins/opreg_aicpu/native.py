"""A user's kernel as a library for the host, through the compiler driver and cache of the AOT backend."""

from pathlib import Path
from typing import NamedTuple

import opreg
from opreg_aicpu import INCLUDE_DIR
from opreg_aot.compiler import compile_library
from opreg_aot.library import Library
from opreg_aot.request import check_no_build_options, job_of, why_no_compiler


class HostKernel(NamedTuple):
    library: Library
    address: int


def why_unavailable(request: opreg.Request) -> str | None:
    if "loaded" not in request.memo and request.options["func"].is_source:
        return why_no_compiler(request)
    return None


def load(request: opreg.Request) -> HostKernel:
    """One library serves all shapes, until the op is loaded again."""
    if "loaded" not in request.memo:
        symbol = request.options["func"]
        if symbol.is_source:
            library = compile_library(job_of(request, INCLUDE_DIR), Library)
        else:
            library = _prebuilt(request, symbol.file)
        request.memo["loaded"] = HostKernel(library, library.require(symbol.name, symbol.file))
    loaded: HostKernel = request.memo["loaded"]
    return loaded


def _prebuilt(request: opreg.Request, file: Path) -> Library:
    check_no_build_options(request)
    try:
        return Library(file)
    except opreg.BuildError as error:
        raise opreg.BuildError(f"{error}; host emulation needs a library that is built for this machine") from None
