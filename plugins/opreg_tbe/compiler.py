"""A kernel JSON in, the files of its kernel_meta entry out, through the build cache."""

import os
from pathlib import Path
from threading import Event

import opreg
from opreg_aot.toolchain import NoCompiler, find_compiler
from opreg_tbe.jobs import TIME_LIMIT, JobFailed, run_job
from opreg_tbe.kernel_json import Json, from_text
from opreg_tbe.source import built_in_roots, cann_folders

PROGRAM_SUFFIX = ".program"  # only a kernel for host emulation has this file
STORED = "kernel_meta."  # before each name in the cache, which has a file of its own there


def compile_job(job: Json, time_limit: float = TIME_LIMIT, cancelled: Event | None = None) -> dict[str, bytes]:
    name = job["op_info"]["kernel_name"]
    if not name.isidentifier():  # files are named after it
        raise JobFailed(f"kernel_name must be letters, digits and underscores, not {opreg.brief(name)}")
    if job.get("impl_path"):
        job = job | {"impl_path": os.path.abspath(job["impl_path"])}
    places = [*map(str, built_in_roots()), os.environ.get("PYTHONPATH")]
    return opreg.BuildCache().get(
        name,
        ["tbe", job, places, cann_folders() or _host_toolchain()],
        lambda staging: [Path(file) for file in run_job("compile", [job, str(staging)], time_limit, cancelled)],
        lambda folder: {
            file.name.removeprefix(STORED): file.read_bytes() for file in sorted(folder.glob(f"{STORED}*"))
        },
    )


def _host_toolchain() -> list[object]:
    try:
        return [find_compiler("C").identity(), opreg.cpu.identity()]
    except NoCompiler as error:
        raise JobFailed(str(error)) from None


def export_kernel_meta(json_text: str, folder: str | os.PathLike[str] = "kernel_meta") -> list[Path]:
    """Compiles the job unless the cache has it, and writes its files into the folder."""
    return write_files(compile_job(from_text(json_text)), Path(folder))


def write_files(files: dict[str, bytes], folder: Path) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).unlink(missing_ok=True)  # a running program may have the old one mapped
            (folder / name).write_bytes(content)
    except OSError as error:
        raise opreg.BuildError(f"cannot write {error.filename}: {error.strerror}") from None
    return [folder / name for name in files]
