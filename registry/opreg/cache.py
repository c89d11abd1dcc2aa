"""The build cache.

    builds/<recipe>/<variant>/   the artifacts and manifest.json; they appear whole, by one rename
    builds/<recipe>/staging*/    a build in progress
    locks/<recipe>               held by whoever builds or deletes; the system frees it if they die

A recipe is the digest of all that is known before a build. Which files the build reads, such as headers, is known
only afterwards: the manifest lists them with their digests, and each state of them is a variant.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import platformdirs

from opreg.errors import CacheError
from opreg.workshop import Workshop

T = TypeVar("T")
Digests = dict[str, str | None]  # by path; None for a file that must stay absent

_VERSION = 1
_MANIFEST = "manifest.json"
_STAGING = "staging"


class CacheEntry(NamedTuple):
    path: Path
    label: str
    size: int  # bytes
    last_used: float


class BuildCache:
    """Lives in OPREG_CACHE_DIR, or else in the user's cache folder. Safe between threads and processes."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        chosen = root or os.environ.get("OPREG_CACHE_DIR") or platformdirs.user_cache_dir("opreg")
        self.root = Path(chosen).expanduser().absolute()

    def get(self, label: str, recipe: Any, build: Callable[[Path], Iterable[Path]], load: Callable[[Path], T]) -> T:
        """`load(folder)` on the folder of artifacts for this recipe, which is any JSON value.

        If there is none, `build(folder)` writes the artifacts. It returns the files that it read, and the paths
        where a new file would change the result.
        """
        key = _digest(json.dumps([_VERSION, recipe], sort_keys=True).encode())
        if folder := self._find(key):
            with suppress(Exception):  # it may be pruned under us; any other error comes again below
                return load(folder)
        with self._locked(key):
            return load(self._find(key) or self._build(key, label, build))

    def write(self, file: Path, data: bytes) -> None:
        """For a file below `root` that is no build. It appears whole, by one rename."""
        with self._writing(file.parent):
            handle, draft = tempfile.mkstemp(prefix=file.name, dir=file.parent)
            try:
                with open(handle, "wb") as stream:
                    stream.write(data)
                os.replace(draft, file)
            finally:
                Path(draft).unlink(missing_ok=True)

    def entries(self) -> list[CacheEntry]:
        """The finished builds, most recently used first."""
        found = []
        for folder in [variant for recipe in _children(self.root / "builds") for variant in _children(recipe)]:
            with suppress(FileNotFoundError):
                size = sum(file.stat().st_size for file in folder.iterdir())
                found.append(
                    CacheEntry(folder, _manifest(folder).get("label", "damaged"), size, folder.stat().st_mtime)
                )
        return sorted(found, key=lambda entry: -entry.last_used)

    def prune(self, *, max_bytes: int | None = None, max_days: float | None = None) -> list[CacheEntry]:
        """Removes builds that are unused for too long, past the size, or out of date, and returns them.

        What is being built meanwhile is left alone.
        """
        doomed: dict[str, list[CacheEntry]] = {folder.name: [] for folder in _children(self.root / "builds")}
        total, oldest = 0, 0.0 if max_days is None else time.time() - max_days * 86400
        for entry in self.entries():
            kept = entry.last_used >= oldest and (max_bytes is None or total + entry.size < max_bytes)
            if kept and _is_current(entry.path):
                total += entry.size
            else:
                doomed.setdefault(entry.path.parent.name, []).append(entry)
        return [entry for key, entries in doomed.items() for entry in self._remove(key, entries)]

    def clear(self) -> list[CacheEntry]:
        return self.prune(max_bytes=0)

    def _find(self, key: str) -> Path | None:
        for folder in _children(self.root / "builds" / key):
            if _is_current(folder):
                with suppress(OSError):  # a read-only cache still serves
                    os.utime(folder)
                return folder
        return None

    def _build(self, key: str, label: str, build: Callable[[Path], Iterable[Path]]) -> Path:
        recipe = self.root / "builds" / key
        inputs: Digests | None = None
        Workshop.current().builds += 1
        try:
            for _ in range(5):
                _remove_staging(recipe)
                recipe.mkdir(exist_ok=True)
                # Under a new name each time: the compiler of a killed build may still be writing to the old one.
                staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=recipe))
                started = staging.stat().st_ctime_ns
                before, inputs = inputs, _digests(build(staging))
                # A file that was edited during the build may have been read in either state.
                if inputs == before or not any(_changed_since(path, started) for path in inputs):
                    return _publish(staging, label, inputs)
            raise CacheError(f"the sources of {label} keep changing while it is built")
        finally:
            _remove_staging(recipe)

    def _remove(self, key: str, entries: list[CacheEntry]) -> list[CacheEntry]:
        folder = self.root / "builds" / key
        try:
            with self._locked(key, wait=False):
                _remove_staging(folder)
                for entry in entries:
                    shutil.rmtree(entry.path, ignore_errors=True)
                with suppress(OSError):  # it still has variants
                    folder.rmdir()
        except TimeoutError:
            return []
        return entries

    @contextmanager
    def _locked(self, key: str, *, wait: bool = True) -> Iterator[None]:
        import filelock

        with (
            self._writing(self.root / "builds", self.root / "locks"),
            filelock.FileLock(self.root / "locks" / key, blocking=wait),
        ):
            yield

    @contextmanager
    def _writing(self, *folders: Path) -> Iterator[None]:
        try:
            for folder in (self.root, *folders):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            yield
        except TimeoutError:
            raise
        except OSError as error:
            raise CacheError(
                f"cannot write to the build cache in {self.root}: {error}; OPREG_CACHE_DIR moves it"
            ) from error


def _children(folder: Path) -> list[Path]:
    """Those named by a digest. Only they are ours to delete, wherever OPREG_CACHE_DIR points."""
    try:
        return [folder / name for name in os.listdir(folder) if re.fullmatch("[0-9a-f]{32}", name)]
    except OSError:
        return []


def _remove_staging(recipe: Path) -> None:
    for folder in recipe.glob(f"{_STAGING}*"):
        shutil.rmtree(folder, ignore_errors=True)


def _publish(staging: Path, label: str, inputs: Digests) -> Path:
    artifacts = {file.name: _file_digest(file) for file in staging.iterdir()}
    manifest = json.dumps({"label": label, "inputs": inputs, "artifacts": artifacts}, sort_keys=True)
    (staging / _MANIFEST).write_text(manifest)
    # Named by content, so that a loader which goes by path, as dlopen does, never mistakes one for another.
    folder = staging.with_name(_digest(manifest.encode()))
    shutil.rmtree(folder, ignore_errors=True)  # a damaged copy
    return staging.rename(folder)


def _manifest(folder: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        data = (folder / _MANIFEST).read_bytes()
    except OSError:
        return {}
    return dict(json.loads(data)) if _digest(data) == folder.name else {}


def _is_current(folder: Path) -> bool:
    manifest = _manifest(folder)
    if not manifest:
        return False
    files = manifest["inputs"] | {folder / name: digest for name, digest in manifest["artifacts"].items()}
    return all(_file_digest(path) == digest for path, digest in files.items())


def _changed_since(path: str, moment_ns: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns > moment_ns
    except OSError:
        return False


def _digests(paths: Iterable[Path]) -> Digests:
    return {str(path): _file_digest(path) for path in paths}


def _file_digest(path: str | Path) -> str | None:
    try:
        with open(path, "rb", buffering=0) as stream:
            return _digest(stream.read())
    except OSError:
        return None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
