"""Starts a worker that cannot outlive its parent: `python -m opreg_tbe.guard PARENT REQUEST REPLY`."""

import ctypes
import os
import signal
import sys

from opreg_tbe.jobs import end_session

_PR_SET_PDEATHSIG = 1


def _signal_at_end_of(parent: int, number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)
    if os.getppid() != parent:  # it has ended already
        signal.raise_signal(number)


def _watch(worker: int) -> None:
    """A worker that is killed cannot stop the processes that it started, so this one does."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    _signal_at_end_of(worker, signal.SIGTERM)
    signal.sigwait([signal.SIGTERM])
    end_session(worker)


def main(parent: str, request_file: str, reply_file: str) -> None:
    _signal_at_end_of(int(parent), signal.SIGKILL)
    own = os.getpid()
    if watcher := os.fork():
        from opreg_tbe import worker  # NumPy starts threads, which must come after the fork

        worker.main(request_file, reply_file)
        os.kill(watcher, signal.SIGKILL)
        os.waitpid(watcher, 0)
    else:
        _watch(own)
    os._exit(0)  # whatever threads the operator left running


if __name__ == "__main__":
    main(*sys.argv[1:])
