"""A kernel JSON in, the files of its kernel_meta entry out, through the build cache."""

import os
from pathlib import Path
from threading import Event

import opreg
from opreg_aot.toolchain import cpu_features
from opreg_tbe.jobs import TIME_LIMIT, JobFailed, run_job
from opreg_tbe.kernel_json import Json, from_text
from opreg_tbe.source import has_cann

PROGRAM_SUFFIX = ".program"  # only a kernel for host emulation has this file


def compile_job(job: Json, time_limit: float = TIME_LIMIT, cancelled: Event | None = None) -> dict[str, bytes]:
    name = job["op_info"]["kernel_name"]
    if not name.isidentifier():  # files are named after it
        raise JobFailed(f"kernel_name must be letters, digits and underscores, not {opreg.brief(name)}")
    if job.get("impl_path"):
        job = job | {"impl_path": os.path.abspath(job["impl_path"])}
    places = [os.environ.get(variable) for variable in ("TBE_IMPL_PATH", "ASCEND_OPP_PATH")]
    return opreg.BuildCache().get(
        name,
        ["tbe", job, places, has_cann(), cpu_features()],
        lambda staging: [Path(file) for file in run_job("compile", [job, str(staging)], time_limit, cancelled)],
        lambda folder: {file.name: file.read_bytes() for file in sorted(folder.glob(f"*{name}*"))},
    )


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
