"""The Python side of launcher.cc."""

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import opreg
from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library, check_white_list
from opreg_aot.record import Record
from opreg_aot.toolchain import NoCompiler

_SOURCE = Path(__file__).with_name("launcher.cc")

_records: dict[str, Record] = {}  # MindSpore does not say when a graph is gone


@cache
def _library() -> Library:
    return compile_library(Job("MindSpore launcher", (_SOURCE,), flags=("-O1",)), Library)


def launcher() -> str | None:
    """The `func` of an `ops.Custom`; None if it cannot be built, or MindSpore would not load it."""
    try:
        path = _library().path
    except NoCompiler:
        return None
    try:
        check_white_list(path)
    except opreg.BuildError:
        return None
    return f"{path}:Launch" if ":" not in str(path) and path.exists() else None  # the cache may have been cleared


def register(primitive: str, tensors: Sequence[opreg.TensorSpec], record: Record) -> None:
    """Has the primitive with this `opreg_key` run the record, for these inputs and outputs."""
    key = " ".join([primitive, *(",".join(map(str, [spec.dtype, *(spec.shape or ())])) for spec in tensors)])
    add = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(Record))(_library().require("opreg_add", _SOURCE))
    add(key.encode(), _records.setdefault(key, record))
