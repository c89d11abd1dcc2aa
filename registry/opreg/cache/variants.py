"""The folders of one recipe: finished builds, each with a manifest, and builds in progress."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from opreg.errors import OpregError

Build = Callable[[Path], Iterable[Path]]
Digests = dict[str, str | None]  # by path; None for a file that must stay absent

DIGEST = "[0-9a-f]{32}"

_MANIFEST = "manifest.json"
_STAGING = "staging"
_ATTEMPTS = 5


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def children(folder: Path, pattern: str = DIGEST) -> list[Path]:
    """Only what is named as ours is ours to delete, wherever OPREG_CACHE_DIR points."""
    try:
        return [folder / name for name in os.listdir(folder) if re.fullmatch(pattern, name)]
    except OSError:
        return []


def find(recipe: Path) -> Path | None:
    for variant in children(recipe):
        if is_current(variant):
            with suppress(OSError):  # a read-only cache still serves
                os.utime(variant)
            return variant
    return None


def make(recipe: Path, label: str, build: Build) -> Path:
    """The caller holds the recipe's lock."""
    inputs: Digests | None = None
    try:
        for _ in range(_ATTEMPTS):
            remove(recipe, ())
            recipe.mkdir(mode=0o700, exist_ok=True)
            # Under a new name each time: the compiler of a killed build may still be writing to the old one.
            staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=recipe))
            started = staging.stat().st_ctime_ns
            before, inputs = inputs, {str(path): _file_digest(path) for path in build(staging)}
            # A file that was edited during the build may have been read in either state.
            if inputs == before or not any(_changed_since(path, started) for path in inputs):
                return _publish(staging, label, inputs)
        raise OpregError(f"the sources of {label} keep changing while it is built")
    finally:
        remove(recipe, ())


def remove(recipe: Path, variants: Iterable[Path]) -> None:
    """These, and whatever is unfinished. The caller holds the recipe's lock."""
    for variant in variants:
        _retire(variant)
    for folder in children(recipe, _STAGING + r"\w+"):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # it still has variants
        recipe.rmdir()


def label_of(variant: Path) -> str:
    return str(_manifest(variant).get("label", "damaged"))


def is_current(variant: Path) -> bool:
    manifest = _manifest(variant)
    if not manifest:
        return False
    files = manifest["inputs"] | {variant / name: own for name, own in manifest["artifacts"].items()}
    return all(_file_digest(path) == own for path, own in files.items())


def _retire(variant: Path) -> None:
    """It goes by one rename, as it came, so a reader never sees a part of it."""
    with suppress(OSError):
        variant.rename(variant.with_name(_STAGING + variant.name))
    shutil.rmtree(variant, ignore_errors=True)  # on a disk too full even for that


def _publish(staging: Path, label: str, inputs: Digests) -> Path:
    artifacts = {file.name: _file_digest(file) for file in staging.iterdir()}
    manifest = json.dumps({"label": label, "inputs": inputs, "artifacts": artifacts}, sort_keys=True)
    (staging / _MANIFEST).write_text(manifest)
    # Named by content, so that a loader which goes by path, as dlopen does, never mistakes one for another.
    variant = staging.with_name(digest(manifest.encode()))
    _retire(variant)  # a damaged copy
    return staging.rename(variant)


def _manifest(variant: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        data = (variant / _MANIFEST).read_bytes()
    except OSError:
        return {}
    return dict(json.loads(data)) if digest(data) == variant.name else {}


def _changed_since(path: str, moment_ns: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns > moment_ns
    except OSError:
        return False


def _file_digest(path: str | Path) -> str | None:
    try:
        with open(path, "rb", buffering=0) as stream:
            return digest(stream.read())
    except OSError:
        return None
