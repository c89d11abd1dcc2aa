"""Runs one task in a fresh interpreter, so that an operator's code can crash or hang only that."""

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

TIME_LIMIT = 600.0  # seconds
_CANCEL_POLL = 0.1
_LOG_TAIL = 2000


class JobFailed(opreg.BuildError):
    """The operator's code raised, crashed or ran out of time."""


def run_job(task: str, arguments: list[Any], time_limit: float = TIME_LIMIT, cancelled: Event | None = None) -> Any:
    """What `worker.TASKS[task](*arguments)` returns. Both ways, the values are JSON."""
    with TemporaryDirectory(prefix="opreg-tbe-") as name:
        request, reply, log = (Path(name, file) for file in ("request.json", "reply.json", "log"))
        request.write_text(json.dumps({"task": task, "arguments": arguments, "parent": os.getpid()}))
        command = [sys.executable, "-P", "-X", "faulthandler", "-m", "opreg_tbe.worker", str(request), str(reply)]
        with log.open("wb") as output:
            worker = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        try:
            status = _wait(worker, time_limit, cancelled or Event())
        finally:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)  # with whatever it started
            worker.wait()
        if status or not reply.exists():
            how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            said = log.read_text(errors="replace").strip()[-_LOG_TAIL:]
            raise JobFailed(f"the worker ended with {how}\n{said}".strip())
        answer = json.loads(reply.read_text())
    if "error" in answer:
        raise JobFailed(answer["error"])
    return answer["result"]


def _wait(worker: subprocess.Popen[bytes], time_limit: float, cancelled: Event) -> int:
    deadline = monotonic() + time_limit
    while not cancelled.is_set():
        with suppress(subprocess.TimeoutExpired):
            return worker.wait(_CANCEL_POLL)
        if monotonic() > deadline:
            raise JobFailed(f"the job timed out after {time_limit:g} s")
    raise JobFailed("the job was cancelled")
