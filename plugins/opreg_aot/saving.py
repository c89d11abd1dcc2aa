"""A library as a bundle holds it, for any backend that takes the options of `aot`."""

import re
from collections.abc import Callable, Mapping

import opreg
from opreg_aot import dependencies
from opreg_aot.library import Library
from opreg_aot.options import OPTIONS
from opreg_aot.request import job_of

_CPU_FLAG = re.compile(r"-m(?!no-|tune=|prefer-|64$)|@")
_CPU_IN_SOURCE = re.compile(rb"\btarget(?:__)?\s*\(|\b_*asm_*\b")


def saved_library(
    request: opreg.Request, library: Library, glue: Library | None, keep: Callable[[str, bytes], str]
) -> opreg.Saved | str:
    symbol, job = request.options["func"], job_of(request)
    if own := [name for name in job.located_libraries() if name[0] == "/" and not name.endswith(".a")]:
        return f"it needs the shared library {own[0]}; link it statically"
    others: Mapping[str, object] = {k: v for k, v in request.impl.options.items() if k.lower() not in OPTIONS}
    options = {"func": f"{keep(symbol.file.stem + '.so', library.image)}:{symbol.name}", **others}
    if glue:
        options["glue"] = keep("glue.so", glue.image)
    return opreg.Saved(options, symbol.is_source and _keeps_to_level(request))


def _keeps_to_level(request: opreg.Request) -> bool:
    """Flags, pragmas, assembly and libraries that were built elsewhere can all bring in other instructions."""
    job = job_of(request)
    if job.for_gpu or any(map(_CPU_FLAG.match, job.flags)) or any(name[0] == "/" for name in job.located_libraries()):
        return False
    files = dependencies.scan(job.sources, (), [*job.header_dirs(), *dependencies.include_dirs(job.flags, job.folder)])
    return files is not None and not any(_CPU_IN_SOURCE.search(content or b"") for content in files.values())
