"""Finds the files under a path."""

import os
from collections.abc import Iterator
from pathlib import Path

from opreg.reading.nodes import Mistakes
from opreg.reading.source import Source, unreadable


def walk(path: str, mistakes: Mistakes) -> Iterator[os.DirEntry[str]]:
    """The files in and below a folder, in order. Hidden ones, and links to folders, are not followed."""
    pending = [path]
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
        except OSError as error:
            mistakes.append(unreadable(error))
            continue
        pending += [entry.path for entry in reversed(entries) if entry.is_dir(follow_symlinks=False)]
        yield from (entry for entry in entries if _is_file(entry))


def _is_file(entry: os.DirEntry[str]) -> bool:
    """A broken link is still a file that someone meant to be read; a pipe or a device is not."""
    if entry.is_symlink():
        return os.path.isfile(entry) or not os.path.exists(entry)
    return entry.is_file()


def sources(path: str, mistakes: Mistakes) -> Iterator[Source]:
    if not os.path.isdir(path):
        real = Path(os.path.realpath(path))
        yield Source(path, real.parent, real.name, named=True)
        return
    folders: dict[str, Path] = {}
    for entry in walk(path, mistakes):
        real_path = os.path.realpath(entry) if entry.is_symlink() else entry.path
        parent, _, name = real_path.rpartition(os.sep)
        if parent not in folders:
            folders[parent] = Path(parent + os.sep).resolve()
        yield Source(entry.path, folders[parent], name, named=False)
