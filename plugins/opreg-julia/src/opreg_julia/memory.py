"""The memory that both processes map. It is in no folder, so nothing is left behind."""

import mmap
import os

_KEPT_BYTES = 2**28  # what a small call leaves in place of the memory that a larger one used


class SharedMemory:
    def __init__(self) -> None:
        self.file = open(os.memfd_create("opreg-julia"), "r+b", buffering=0)  # noqa: SIM115
        self._mapping = self._map(2**20)
        self._touched = 0

    def reserve(self, size: int) -> mmap.mmap:
        """At least so many bytes. Pages cost nothing until they are touched."""
        if size > len(self._mapping):
            self._mapping = self._map(2 * size)
        if size > self._touched:
            self._touched = size
        elif size <= _KEPT_BYTES < self._touched:
            self._mapping.madvise(mmap.MADV_REMOVE, _KEPT_BYTES)
            self._touched = _KEPT_BYTES
        return self._mapping

    def _map(self, size: int) -> mmap.mmap:
        self.file.truncate(size)
        return mmap.mmap(self.file.fileno(), size)
