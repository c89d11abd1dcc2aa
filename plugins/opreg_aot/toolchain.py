"""Finds the C, C++ and CUDA compilers, and says what makes one differ from another without running it."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any, NamedTuple

LANGUAGES = {".c": "C", ".cc": "C++", ".cpp": "C++", ".cxx": "C++", ".cu": "CUDA"}

_VARIABLES = {"C": "CC", "C++": "CXX", "CUDA": "CUDACXX"}
_USUAL_NAMES = {"C": ("cc", "gcc", "clang"), "C++": ("c++", "g++", "clang++"), "CUDA": ("nvcc",)}
_STEERING = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "LD_RUN_PATH",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
)
_MAX_SCRIPT_BYTES = 2**16


class NoCompiler(Exception):
    """This machine has no compiler for a language."""


class Compiler(NamedTuple):
    command: tuple[str, ...]

    def identity(self) -> Any:
        """Changes whenever this command could give another binary for the same source and flags."""
        words = list(self.command)
        with open(self.command[0], "rb") as program:
            if program.read(2) == b"#!":  # a wrapper: the real compiler is one of its words
                words += re.findall(r"[\w./+-]+", program.read(_MAX_SCRIPT_BYTES).decode(errors="replace"))
        programs = [shutil.which(word) for word in dict.fromkeys(words)]
        # ccache and its like stand first in PATH under the compiler's own name.
        programs += [shutil.which(Path(self.command[0]).name, path=folder) for folder in os.get_exec_path()]
        stamps = {os.path.realpath(path): _stamp(path) for path in programs if path}
        return [self.command, stamps, [os.environ.get(name) for name in _STEERING]]


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def find_compiler(language: str) -> Compiler:
    """CC, CXX or CUDACXX if it is set, which may carry arguments; otherwise the first of the usual names in PATH."""
    variable, names = _VARIABLES[language], _USUAL_NAMES[language]
    setting = os.environ.get(variable, "").strip()
    try:
        commands = [[setting], shlex.split(setting)] if setting else [[name] for name in names]
    except ValueError as error:
        raise NoCompiler(f"no {language} compiler: cannot read {variable}={setting}: {error}") from None
    for name, *arguments in commands:
        if path := shutil.which(name):
            return Compiler((os.path.abspath(path), *arguments))
    if setting:
        raise NoCompiler(f"no {language} compiler: {variable} is {setting!r}, which is not a program here")
    absent = f"none of {', '.join(names)} is" if len(names) > 1 else f"{names[0]} is not"
    raise NoCompiler(f"no {language} compiler: {absent} in PATH, and {variable} is not set")


def find_nvcc_host() -> Compiler:
    """The compiler that nvcc runs for host code."""
    setting = os.environ.get("NVCC_CCBIN") or "gcc"
    if path := shutil.which(setting) or shutil.which("gcc", path=setting):
        return Compiler((os.path.abspath(path),))
    raise NoCompiler(f"no host compiler for nvcc: {setting!r} is not a program here; NVCC_CCBIN names another")
