"""What is special about building for a GPU: its architectures, and the ways of nvcc."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import opreg

RUNTIME_SOURCE = Path(__file__).with_name("cuda_runtime.cc")
# MindSpore passes the last two as well. It also passes --use_fast_math, which changes results, so we do not.
FLAGS = ("-std=c++17", "-O3", "-Xcompiler=-fPIC", "--expt-relaxed-constexpr", "--expt-extended-lambda")

_ARCHS = "OPREG_CUDA_ARCHS"
_ARCH_FLAG = re.compile(r"(-arch|-gencode|-code|--gpu-architecture|--gpu-code|--generate-code)(=|$)")
# nvcc splits its arguments at commas, and hands them to a shell.
_UNSAFE = re.compile(r"""[$`"'\\,\n]""")


def architectures() -> tuple[str, ...]:
    """Those that OPREG_CUDA_ARCHS names, or else those of this machine's GPUs. 8.6 is "86"."""
    setting = os.environ.get(_ARCHS, "")
    names = setting.replace(".", "").replace(",", " ").replace(";", " ").split()
    if not all(re.fullmatch(r"\d+[af]?", name) for name in names):
        raise opreg.BuildError(f"{_ARCHS} must list compute capabilities, such as 80,90; not {opreg.brief(setting)}")
    return tuple(sorted(set(names or _installed(shutil.which("nvidia-smi")))))


@cache
def _installed(nvidia_smi: str | None) -> list[str]:
    """Asked of another process, since a process that has started CUDA cannot use it again after a fork."""
    if nvidia_smi is None:
        return []
    command = [nvidia_smi, "--query-gpu=compute_cap", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    return [major + minor for major, minor in re.findall(r"^(\d+)\.(\d)\s*$", listing, re.MULTILINE)]


def with_architectures(flags: tuple[str, ...]) -> tuple[str, ...]:
    """Machine code for each, and PTX that later GPUs can run. With none, nvcc does that for its own default."""
    if any(map(_ARCH_FLAG.match, flags)):
        return flags
    return (*flags, *(f"-gencode=arch=compute_{arch},code=[sm_{arch},compute_{arch}]" for arch in architectures()))


def check_names(paths: Iterable[Path], libraries: Sequence[str]) -> None:
    for name in libraries:
        if not (os.path.isabs(name) or re.fullmatch(r"[\w.+:-]+", name)):
            raise opreg.BuildError(f"nvcc cannot take {name!r} as the name of a library")
    for path in (*paths, *libraries):
        if found := _UNSAFE.search(str(path)):
            raise opreg.BuildError(f"nvcc cannot take a path with {found[0]!r} in it: {path}")


def for_linker(*words: str) -> list[str]:
    """nvcc does not quote these for its shell."""
    return [part for word in words for part in ("-Xlinker", f'"{word}"')]
