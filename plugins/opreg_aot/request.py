"""What an implementation's options ask of the compiler, for any backend that takes the options of `aot`."""

from pathlib import Path

import opreg
from opreg_aot.compiler import Job
from opreg_aot.options import OPTIONS
from opreg_aot.toolchain import LANGUAGES, NoCompiler


def job_of(request: opreg.Request, *more_include_dirs: Path) -> Job:
    options = request.options
    file = options["func"].file
    return Job(
        file.name,
        tuple(dict.fromkeys([file, *options["sources"]])),
        include_dirs=(*options["include_dirs"], *more_include_dirs),
        folder=request.impl.folder,
        for_gpu=request.target == "gpu" or bool(_cuda_source(request)),
        **{name: options[name] for name in ("flags", "library_dirs", "libraries")},
    )


def why_other_target(request: opreg.Request) -> str | None:
    """A kernel takes the memory of one side only, though the backend serves both. By default, .cu means the GPU."""
    file, cuda = request.options["func"].file, _cuda_source(request)
    if cuda and request.target != "gpu":
        return f"{cuda} is CUDA, which needs the target gpu, and the target is {request.target}"
    if request.target == "gpu" and not (cuda or request.impl.target):
        return f"{file.name} is taken to be for the cpu, since the implementation does not say `target: gpu`"
    return None


def _cuda_source(request: opreg.Request) -> str | None:
    files = (request.options["func"].file, *request.options["sources"])
    return next((file.name for file in files if LANGUAGES.get(file.suffix.lower()) == "CUDA"), None)


def why_no_compiler(request: opreg.Request) -> str | None:
    try:
        job_of(request).compilers()
    except NoCompiler as error:
        return str(error)
    return None


def check_no_build_options(request: opreg.Request) -> None:
    """For a `func` in a library that is already built."""
    if unused := [
        name for name, value in request.options.items() if value and name not in ("func", "glue") and name in OPTIONS
    ]:
        file = request.options["func"].file
        raise opreg.BuildError(f"{file.name} is already built, so {' and '.join(unused)} would have no effect")
