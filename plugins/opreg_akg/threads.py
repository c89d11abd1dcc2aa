"""How many threads generated kernels use."""

import ctypes
import os
import sys
from pathlib import Path

import opreg

_FORKED_WITHOUT_EXEC = 0x40  # in the flags of /proc/self/stat

_settings: list[ctypes.c_int] = []  # each loaded library's own copy
_chosen: int | None = None
_forked = False


def set_num_threads(count: int | None) -> None:
    """For all generated kernels. None goes back to OPREG_NUM_THREADS, or else to OpenMP's own number."""
    global _chosen
    if count is not None and not (isinstance(count, int) and 1 <= count <= 4096):
        raise opreg.ArgumentError(f"the number of threads must be from 1 to 4096, not {count!r}")
    _chosen = count
    _apply(_settings)


def adopt(address: int) -> None:
    """Takes charge of a library's `opreg_threads`."""
    _settings.append(ctypes.c_int.from_address(address))
    _apply(_settings[-1:])


def _apply(settings: list[ctypes.c_int]) -> None:
    text = os.environ.get("OPREG_NUM_THREADS", "").strip() or "0"
    if not (text.isdecimal() and int(text) <= 4096):
        raise opreg.ArgumentError(f"OPREG_NUM_THREADS must be a number up to 4096, not {text!r}")
    for setting in settings:
        setting.value = 1 if _forked else _chosen or int(text)


def _after_fork() -> None:
    """GNU OpenMP's threads do not survive a fork, and a child that asks for them waits for ever."""
    global _forked
    _forked = bool(_settings) or "libgomp" in Path("/proc/self/maps").read_text(errors="replace")
    _apply(_settings)


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_after_fork)
    if int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC:
        _after_fork()  # the fork came before this import, and the parent may have used OpenMP through torch
