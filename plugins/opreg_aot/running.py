"""Runs one command of the compiler, so that none of its processes or files outlives the build."""

import errno
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import opreg

TIME_LIMIT = 600  # seconds

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

# Nothing is written to this pipe. It closes when this process ends, even by `kill -9`, and a keeper that reads it then
# kills its own process group. PR_SET_PDEATHSIG would reach only the compiler's driver, and not cc1 or the linker.
_lifeline = os.pipe()
_KEEPER = ("/bin/sh", "-c", "read line; kill -s KILL 0")


def _renew_lifeline() -> None:
    global _lifeline
    inherited, _lifeline = _lifeline, os.pipe()
    for end in inherited:
        os.close(end)


os.register_at_fork(after_in_child=_renew_lifeline)


def run_compiler(command: list[str], folder: Path, staging: Path, failure: str, log: list[str]) -> str:
    """Its standard output. A full disk is an OSError, since it says nothing about the source or the flags."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory(dir=staging, ignore_cleanup_errors=True) as scratch,
        _process_group() as (group, stop),
    ):
        environment = os.environ | {"TMPDIR": scratch}  # a compiler that is killed leaves its files there
        try:
            process = subprocess.Popen(command, cwd=folder, env=environment, process_group=group, **pipes)  # type: ignore[call-overload]
        except OSError as error:
            raise opreg.BuildError(f"cannot run {command[0]}: {error}") from None
        with process, opreg.Workshop.current().interruption.calling(stop):
            try:
                output, complaints = map(os.fsdecode, process.communicate(timeout=TIME_LIMIT))
            except subprocess.TimeoutExpired:
                raise opreg.BuildError(f"{failure}: the compiler ran for more than {TIME_LIMIT} s") from None
            finally:
                stop()
    log.append(f"$ {shlex.join(command)}\n{complaints}")
    if process.returncode:
        for number in _NO_ROOM:
            if f": {os.strerror(number)}" in complaints.replace("'", ""):
                raise OSError(number, os.strerror(number))
        words = complaints.strip() or output.strip() or f"the compiler ended with status {process.returncode}"
        raise opreg.BuildError(f"{failure}\n{words}\ncommand: {shlex.join(command)}")
    return output


@contextmanager
def _process_group() -> Iterator[tuple[int, Callable[[], None]]]:
    """A new group's number, and a function that kills all in it."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(_KEEPER, stdin=_lifeline[0], stdout=quiet, stderr=quiet, process_group=0) as keeper:

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(keeper.pid, signal.SIGKILL)

        try:
            yield keeper.pid, stop
        finally:
            stop()
