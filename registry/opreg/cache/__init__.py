"""The build cache.

    builds/<recipe>/<variant>/   the artifacts and manifest.json; they appear whole, by one rename
    builds/<recipe>/staging*/    a build in progress
    locks/<recipe>               there while someone builds or deletes, or after one of them was killed

A recipe is the digest of all that is known before a build. Which files the build reads, such as headers, is known
only afterwards: the manifest lists them with their digests, and each state of them is a variant.
"""

import json
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from opreg.atomic import written_whole
from opreg.cache import limit, variants
from opreg.cache.access import check_private, locked, make_private
from opreg.cache.limit import CacheEntry
from opreg.errors import CacheError
from opreg.workshop import Workshop

__all__ = ["BuildCache", "CacheEntry"]

T = TypeVar("T")

_VERSION = 1


class BuildCache:
    """Lives in OPREG_CACHE_DIR, or else in the user's cache folder. Safe between threads and processes."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        chosen = root or os.environ.get("OPREG_CACHE_DIR") or platformdirs.user_cache_dir("opreg")
        self.root = Path(os.path.expanduser(chosen)).absolute()

    def get(self, label: str, recipe: Any, build: variants.Build, load: Callable[[Path], T]) -> T:
        """`load(folder)` on the folder of artifacts for this recipe, which is any JSON value.

        If there is none, `build(folder)` writes the artifacts. It returns the files that it read, and the paths
        where a new file would change the result. The folder may be removed once `load` returns.
        """
        key = variants.digest(json.dumps([_VERSION, recipe], sort_keys=True).encode())
        return self._here_or_spare(lambda root: _get(root, key, label, build, load))

    def folder(self, name: str) -> Path:
        """One that only this user can write to, for a library that keeps files of its own."""
        return self._here_or_spare(lambda root: make_private(root, root / name))

    def read(self, file: Path) -> bytes:
        """What `write` stored. Raises OSError, also if another user could have written it."""
        check_private(self.root, file.parent)
        with suppress(OSError):
            os.utime(file)
        return file.read_bytes()

    def write(self, file: Path, data: bytes) -> None:
        """For a file below `root` that is no build. It appears whole, by one rename."""
        most = limit.size_limit()
        with self._writing():
            make_private(self.root, file.parent)
            with written_whole(file, permissions=0o600) as stream:
                stream.write(data)
        limit.add(self.root, limit.in_blocks(len(data)), most)

    def entries(self) -> list[CacheEntry]:
        """The finished builds, most recently used first."""
        return sorted(limit.builds(self.root), key=lambda entry: -entry.last_used)

    def prune(self, *, max_bytes: int | None = None, max_days: float | None = None) -> list[CacheEntry]:
        """Removes builds that are unused for too long, past the size, or out of date, and returns them.

        What is being built meanwhile is left alone.
        """
        oldest = 0.0 if max_days is None else time.time() - max_days * limit.DAY
        total, doomed = 0, []
        for entry in self.entries():
            kept = entry.last_used >= oldest and (max_bytes is None or total + entry.size < max_bytes)
            if kept and variants.is_current(entry.path):
                total += entry.size
            else:
                doomed.append(entry)
        with self._writing():
            return limit.remove_builds(self.root, doomed)

    def prune_files(self, max_days: float) -> list[CacheEntry]:
        """The same for indexes, and other files that are made again when they are missing."""
        oldest = time.time() - max_days * limit.DAY
        with self._writing():
            return limit.remove_files([entry for entry in limit.files(self.root) if entry.last_used <= oldest])

    def clear(self) -> list[CacheEntry]:
        return self.prune(max_bytes=0)

    def _here_or_spare(self, work: Callable[[Path], T]) -> T:
        """A cache that is full, read-only or open to others gives way to one in the temporary folder."""
        try:
            return work(self.root)
        except OSError as error:
            problem = self._problem(error)
        try:
            result = work(spare := _spare_root())
        except OSError as error:
            raise CacheError(f"{problem}. A temporary folder does not do either: {error}") from error
        warnings.warn(f"{problem}. Using {spare} in its place", RuntimeWarning, stacklevel=1)
        return result

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CacheError(self._problem(error)) from error

    def _problem(self, error: OSError) -> str:
        return f"cannot use the build cache in {self.root}: {error.strerror or error}; OPREG_CACHE_DIR moves it"


def _spare_root() -> Path:
    return Path(tempfile.gettempdir(), f"opreg-cache-{os.geteuid()}")


def _get(root: Path, key: str, label: str, build: variants.Build, load: Callable[[Path], T]) -> T:
    recipe = root / "builds" / key
    with suppress(Exception):  # it may be pruned under us; any other error comes again below
        check_private(root, recipe)
        if variant := variants.find(recipe):
            loaded = load(variant)
            if variant.exists():
                return loaded
    most, written = limit.size_limit(), 0
    try:
        with locked(root, key):
            make_private(root, recipe)
            if not (variant := variants.find(recipe)):
                Workshop.current().builds += 1
                variant = variants.make(recipe, label, build)
                written = limit.size_of(variant)
            return load(variant)
    finally:
        if written:
            limit.add(root, written, most)
