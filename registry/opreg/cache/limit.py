"""Keeps a cache folder under its size limit.

Each write adds its size to a running total. The folder is listed only when that passes the limit, and once a day for
what killed processes have left. A listing frees a fifth of the limit, so the next one is far off.
"""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opreg.cache import variants
from opreg.cache.access import check_private, locked
from opreg.errors import CacheError, brief

VARIABLE = "OPREG_CACHE_SIZE"
DEFAULT_SIZE = "20G"
INDEXES = "index"
DAY = 86400

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_BLOCK = 4096
_TOTAL = "opreg-usage"
_KEPT = 0.8
_FILES = {INDEXES: variants.DIGEST + r"\.index\w*", "hypothesis/constants": "[0-9a-f]{16}"}  # made again when missing
_FILE_DAYS = 30


class CacheEntry(NamedTuple):
    """A build, or a file that is made again when it is missing."""

    path: Path
    label: str
    size: int  # bytes, in whole blocks
    last_used: float


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?)\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if match is None:
        raise ValueError(f"expected a size such as 500M or 2G, not {brief(text)}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2] or ""])


def size_limit() -> int:
    try:
        return parse_size(os.environ.get(VARIABLE, "").strip() or DEFAULT_SIZE)
    except ValueError as error:
        raise CacheError(f"{VARIABLE}: {error}") from None


def in_blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def size_of(variant: Path) -> int:
    """With its own folder and its recipe's."""
    return 2 * _BLOCK + sum(in_blocks(file.stat().st_size) for file in variant.iterdir())


def add(root: Path, size: int, limit: int) -> None:
    """Counts what was just written. A failure costs only the count, which the next listing puts right."""
    with suppress(OSError), locked(root, _TOTAL):
        try:
            total, listed = map(int, (root / _TOTAL).read_bytes().split())
        except (OSError, ValueError):
            total = listed = 0
        total, now = total + size, int(time.time())
        if not (0 <= total <= limit and 0 <= now - listed < DAY):
            total, listed = _trim(root, limit), now
        (root / _TOTAL).write_text(f"{total} {listed}\n")


def builds(root: Path) -> Iterator[CacheEntry]:
    for recipe in _ours(root, "builds"):
        for variant in variants.children(recipe):
            with suppress(OSError):
                yield CacheEntry(variant, variants.label_of(variant), size_of(variant), variant.stat().st_mtime)


def files(root: Path) -> Iterator[CacheEntry]:
    for folder, pattern in _FILES.items():
        for file in _ours(root, folder, pattern):
            with suppress(OSError):
                status = file.stat()
                yield CacheEntry(file, folder, in_blocks(status.st_size), status.st_mtime)


def remove_builds(root: Path, entries: Sequence[CacheEntry]) -> list[CacheEntry]:
    """Also what killed builds have left. Gives those that went: a recipe that is being built is left alone."""
    doomed: dict[str, list[CacheEntry]] = {lock.name: [] for lock in _ours(root, "locks")}
    for entry in entries:
        doomed.setdefault(entry.path.parent.name, []).append(entry)
    for key, own in doomed.items():
        with suppress(TimeoutError), locked(root, key, wait=False):
            variants.remove(root / "builds" / key, [entry.path for entry in own])
    return [entry for entry in entries if not entry.path.exists()]


def remove_files(entries: Sequence[CacheEntry]) -> list[CacheEntry]:
    for entry in entries:
        entry.path.unlink(missing_ok=True)
    return list(entries)


def _trim(root: Path, limit: int) -> int:
    """Removes the least recently used, and gives the size of the rest."""
    own = set(files(root))
    entries = sorted([*builds(root), *own], key=lambda entry: entry.last_used)
    total, oldest = sum(entry.size for entry in entries), time.time() - _FILE_DAYS * DAY
    excess = total - limit * _KEPT if total > limit else 0
    doomed = []
    for entry in entries:
        if excess > 0 or (entry in own and entry.last_used < oldest):
            doomed.append(entry)
            excess -= entry.size
    removed = remove_files([entry for entry in doomed if entry in own])
    removed += remove_builds(root, [entry for entry in doomed if entry not in own])
    return total - sum(entry.size for entry in removed)


def _ours(root: Path, folder: str, pattern: str = variants.DIGEST) -> list[Path]:
    try:
        check_private(root, root / folder)
    except OSError:
        return []
    return variants.children(root / folder, pattern)
