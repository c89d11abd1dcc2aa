"""A user's kernel as a library for the host, through the compiler driver and cache of the AOT backend."""

from pathlib import Path
from typing import NamedTuple

import opreg
from opreg_aicpu import INCLUDE_DIR
from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library
from opreg_aot.options import OPTIONS
from opreg_aot.toolchain import NoCompiler


class HostKernel(NamedTuple):
    library: Library
    address: int


def why_unavailable(request: opreg.Request) -> str | None:
    if "loaded" not in request.memo and request.options["func"].is_source:
        try:
            _job(request).compilers()
        except NoCompiler as error:
            return str(error)
    return None


def load(request: opreg.Request) -> HostKernel:
    """One library serves all shapes, until the op is loaded again."""
    if "loaded" not in request.memo:
        symbol = request.options["func"]
        library = compile_library(_job(request), Library) if symbol.is_source else _prebuilt(request, symbol.file)
        request.memo["loaded"] = HostKernel(library, library.require(symbol.name, symbol.file))
    loaded: HostKernel = request.memo["loaded"]
    return loaded


def _prebuilt(request: opreg.Request, file: Path) -> Library:
    if unused := [name for name in OPTIONS if name != "func" and request.options[name]]:
        raise opreg.BuildError(f"{file.name} is already built, so {' and '.join(unused)} would have no effect")
    try:
        return Library(file)
    except opreg.BuildError as error:
        raise opreg.BuildError(f"{error}; host emulation needs a library that is built for this machine") from None


def _job(request: opreg.Request) -> Job:
    options = request.options
    file = options["func"].file
    return Job(
        file.name,
        tuple(dict.fromkeys([file, *options["sources"]])),
        include_dirs=(*options["include_dirs"], INCLUDE_DIR),
        folder=request.impl.folder,
        **{name: options[name] for name in ("flags", "library_dirs", "libraries")},
    )
