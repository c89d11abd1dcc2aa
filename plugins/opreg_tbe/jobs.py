"""Runs one task in a fresh interpreter, so that an operator's code can crash or hang only that.

A ProcessPoolExecutor would not do. It cannot stop one job, and a dead worker fails all the jobs and tells no signal.
Its workers are either forks of a caller that may have threads, or import the caller's script again.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic
from typing import Any

import opreg
from opreg_tbe.source import cann_folders

TIME_LIMIT = 600.0  # seconds
_CANCEL_POLL = 0.1
_LOG_TAIL = 4000
_SIGNALS = {own.value: own.name for own in signal.Signals}


class JobFailed(opreg.BuildError):
    """The operator's code raised, crashed or ran out of time."""


def run_job(task: str, arguments: list[Any], time_limit: float = TIME_LIMIT, cancelled: Event | None = None) -> Any:
    """What `worker.TASKS[task](*arguments)` returns. Both ways, the values are JSON."""
    cancelled = cancelled or Event()
    with TemporaryDirectory(prefix="opreg-tbe-") as name:
        request, reply, log = (Path(name, file) for file in ("request.json", "reply.json", "log"))
        request.write_text(json.dumps({"task": task, "arguments": arguments, "cann": cann_folders()}))
        command = [sys.executable, "-Pu", "-X", "faulthandler", "-m", "opreg_tbe.guard", str(os.getpid())]
        with log.open("wb") as output:
            worker = subprocess.Popen(
                [*command, request, reply],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            with opreg.Workshop.current().interruption.calling(cancelled.set):
                problem = _wait(worker, time_limit, cancelled)
        finally:
            end_session(worker.pid)
            worker.wait()
        if not problem and (worker.returncode or not reply.exists()):
            status = worker.returncode
            problem = f"the worker ended with {_SIGNALS.get(-status, f'exit status {status}')}"
        answer = {"error": problem} if problem else json.loads(reply.read_text())
        if "error" in answer:
            raise JobFailed(f"{answer['error']}\n{log.read_text(errors='replace').strip()[-_LOG_TAIL:]}".strip())
    return answer["result"]


def end_session(session: int) -> None:
    """Kills a worker and all that it started, even a compiler with a process group of its own."""
    for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - {os.getpid()}:
        with suppress(OSError):
            if os.getsid(pid) == session:
                os.kill(pid, signal.SIGKILL)


def _wait(worker: subprocess.Popen[bytes], time_limit: float, cancelled: Event) -> str | None:
    """Why it must be stopped, or None once it has ended."""
    deadline = monotonic() + time_limit
    while not cancelled.is_set():
        with suppress(subprocess.TimeoutExpired):
            worker.wait(_CANCEL_POLL)
            return None
        if monotonic() > deadline:
            return f"the job timed out after {time_limit:g} s"
    return "the job was cancelled"
