"""Who may write where: folders that are private to the user, and locks."""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opreg.workshop import Workshop


def check_private(root: Path, folder: Path) -> None:
    """Raises OSError. Whoever can write to the cache chooses the code that its user runs."""
    if sys.platform == "win32":
        return
    for level in _levels(root, folder):
        status = level.stat()
        if not {status.st_uid, level.lstat().st_uid} <= {os.geteuid(), 0}:
            raise PermissionError(f"{level} belongs to another user")
        if status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid)):
            raise PermissionError(f"other users can write to {level}, which `chmod go-w` ends")


def make_private(root: Path, folder: Path) -> Path:
    for level in _levels(root, folder):
        level.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_private(level, level)
    return folder


@contextmanager
def locked(root: Path, name: str, *, wait: bool = True) -> Iterator[None]:
    """Raises TimeoutError if it is held and may not wait. The system frees the lock of a process that dies."""
    import filelock

    file = make_private(root, root / "locks") / name
    lock, stopped = filelock.FileLock(file), threading.Event()
    try:
        with Workshop.current().interruption.calling(stopped.set):
            lock.acquire(blocking=wait, poll_interval=0.01, cancel_check=stopped.is_set)
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                file.unlink()  # a waiter sees that the file which it got is gone, and makes a new one
            lock.release()


def _levels(root: Path, folder: Path) -> list[Path]:
    parts = folder.relative_to(root).parts
    return [root.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of their own, and then let the group write to every new folder."""
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(number)
    except KeyError:
        return False
    return user.pw_gid == number and group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}
