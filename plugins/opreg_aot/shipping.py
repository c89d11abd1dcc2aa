"""Takes a job's sources to a machine that has none of our files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from opreg_aot import dependencies

if TYPE_CHECKING:
    from opreg_aot.compiler import Job

_PORTABLE_FLAGS = ("-D", "-U", "-O", "-W", "-f", "-m", "-g", "-std=", "-w", "-pthread", "-pedantic")


def gather(job: "Job") -> dict[Path, bytes | None] | None:
    """The sources and their headers, with None where a header would be found first if it were there.

    None for a job that needs more of this machine than can be seen without compiling it, and so is built here.
    """
    flags = [*job.flags, *(flag for flags in job.alternatives for flag in flags)]
    names_files = any("/" in flag or not flag.startswith(_PORTABLE_FLAGS) for flag in flags)
    if job.for_gpu or job.libraries or job.library_dirs or names_files or os.environ.get("CPATH"):
        return None
    return dependencies.scan(job.sources, job.generated.values(), job.header_dirs())


def lay_out(job: "Job", files: Mapping[Path, bytes | None], root: Path) -> "Job":
    """Below `root` each file has the path that it had, so that `#include "../x.h"` still finds it."""

    def moved(path: Path) -> Path:
        return root / os.path.normpath(path).lstrip("/")

    for folder in (job.folder, *job.header_dirs()):
        moved(folder).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        if content is not None:
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
    sources, include_dirs = tuple(map(moved, job.sources)), tuple(map(moved, job.header_dirs()))
    return evolve(job, sources=sources, include_dirs=include_dirs, folder=moved(job.folder))
