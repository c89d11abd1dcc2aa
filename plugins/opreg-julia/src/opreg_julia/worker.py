"""The one Julia that serves this process. It starts on first use, and again after it has ended."""

import atexit
import os
import threading

from opreg_julia.process import Julia


class Worker:
    def __init__(self) -> None:
        self.lock = threading.Lock()  # held for the whole of a call, since all calls share one memory
        self._julia: Julia | None = None

    def julia(self) -> Julia:
        if self._julia is None or not self._julia.is_running():
            self.stop()
            self._julia = Julia()
        return self._julia

    def stop(self) -> None:
        julia, self._julia = self._julia, None
        if julia:
            julia.stop()

    def after_fork(self) -> None:
        """The child leaves its parent's Julia alone, and starts its own if it needs one."""
        if self._julia:
            self._julia.let_go()
        self.lock, self._julia = threading.Lock(), None


WORKER = Worker()
atexit.register(WORKER.stop)
os.register_at_fork(after_in_child=WORKER.after_fork)
