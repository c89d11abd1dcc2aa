"""A forked process that answers requests. Forked, because an op that was registered from Python cannot be sent."""

import faulthandler
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from opreg.errors import OpregError

_OUTPUT_SHOWN = 2000  # bytes


class Died(Exception):
    """The worker ended, or took too long. Its text is how."""

    def __init__(self, how: str, *, hung: bool = False) -> None:
        super().__init__(how)
        self.hung = hung


class Worker:
    """`serve(request, send)` runs in the child, which is started when needed. It may send more than its result."""

    def __init__(self, serve: Callable[[Any, Callable[[Any], None]], Any]) -> None:
        self._serve = serve
        self._process: Any = None

    def send(self, request: Any) -> None:
        if self._process is None:
            context = multiprocessing.get_context("fork")
            self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the worker)
            self.connection, theirs = context.Pipe()
            process = context.Process(target=self._main, args=(theirs,))
            process.start()
            self._process = process
            theirs.close()
        self.connection.send(request)

    def receive(self, timeout: float | None = None) -> Any:
        """Raises what `serve` did, or Died."""
        try:
            if not self.connection.poll(timeout):
                self.close()
                raise Died(f"it did not return within {timeout:g} s", hung=True)
            answer = self.connection.recv()
        except (EOFError, ConnectionError):
            raise Died(self._cause_of_death()) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None
            self.connection.close()
            self._output.close()

    def _cause_of_death(self) -> str:
        self._process.join(5)
        status = self._process.exitcode or 0
        self._output.seek(max(os.fstat(self._output.fileno()).st_size - _OUTPUT_SHOWN, 0))
        said = self._output.read().decode(errors="replace").strip()
        self.close()
        how = f"{signal.Signals(-status).name} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
        return f"the process ended with {how}" + (f", after printing:\n{said}" if said else "")

    def _main(self, connection: Connection) -> None:
        self.connection.close()
        for stream in (1, 2):  # what a kernel prints is no part of a report, unless it then dies
            os.dup2(self._output.fileno(), stream)
        sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.disable()
        # On a new thread, OpenMP starts a team of its own instead of waiting for the parent's, which are gone.
        threading.Thread(target=self._answer, args=(connection,), daemon=True).start()
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    def _answer(self, connection: Connection) -> None:
        try:
            while True:
                try:
                    connection.send(self._serve(connection.recv(), connection.send))
                except OpregError as error:
                    connection.send(error)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
