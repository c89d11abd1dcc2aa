"""Tells whether an index still holds: by the state of its source files, and of the code that read them."""

import hashlib
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from opreg.reading.folders import walk
from opreg.reading.nodes import Mistakes

_TICK_NS = 20_000_000  # a file's times come from a clock that is this coarse, at worst
_COARSE_TICK_NS = 2_000_000_000  # on file systems that keep whole seconds


class State(NamedTuple):
    digest: bytes
    changed_ns: int  # the latest change to any file

    def settle(self) -> bool:
        """Waits until a further edit would get a later time than the last one. False if that would take long."""
        tick = _TICK_NS if self.changed_ns % 10**9 else _COARSE_TICK_NS
        wait = self.changed_ns + tick - time.time_ns()
        if 0 < wait <= _TICK_NS:
            time.sleep(wait / 1e9)
        return wait <= _TICK_NS


def source_state(path: str) -> State | None:
    """None for what cannot be indexed, such as a pipe or a folder that cannot be listed."""
    mistakes: Mistakes = []
    if os.path.isdir(path):
        state = _state(entry.path for entry in walk(path, mistakes))
        return None if mistakes else state
    return _state([path]) if os.path.isfile(path) else None


def code_digest(files: Iterable[str]) -> bytes:
    """Installing a package may add a format plugin; listing the packages is much quicker than asking them."""
    installed = []
    for folder in sys.path:
        with suppress(OSError):
            installed += [name for name in os.listdir(folder or ".") if name.endswith((".dist-info", ".egg-info"))]
    return hashlib.sha256(repr(sorted(installed)).encode() + _state(files).digest).digest()


def code_files(packages: set[str]) -> list[str]:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages]
    return [file for module in modules if (file := getattr(module, "__file__", None))]


def _state(files: Iterable[str]) -> State:
    """A tool can put a file's modification time back, but not its change time."""
    facts: list[object] = []
    latest = 0
    for file in files:
        try:
            status = os.stat(file)
        except OSError:
            facts.append(file)
            continue
        facts += (file, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        latest = max(latest, status.st_ctime_ns)
    return State(hashlib.sha256(repr(facts).encode()).digest(), latest)
