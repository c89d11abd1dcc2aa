"""Where and for what the builds of a batch are made. A backend that compiles asks `Workshop.current()`."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import define, field

from opreg.errors import OpregError

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

_POLL_SECONDS = 0.1


class Interrupted(OpregError):
    """The batch that this build belongs to has ended."""


@define
class Interruption:
    """Only the main thread gets Ctrl-C. Through this, it stops what the other threads are waiting for."""

    _stops: list[Callable[[], object]] = field(factory=list)
    _lock: threading.Lock = field(factory=threading.Lock)
    _has_come: bool = False

    def trigger(self) -> None:
        with self._lock:
            self._has_come = True
            for stop in self._stops:
                stop()

    @contextmanager
    def calling(self, stop: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            if self._has_come:
                stop()
            self._stops.append(stop)
        try:
            yield
        finally:
            with self._lock:
                self._stops.remove(stop)
            if self._has_come:  # in place of whatever error the stop has caused
                raise Interrupted("the build was interrupted")


@define
class Workshop:
    cpu: str | None = None  # the level to build for; None for this very CPU
    executor: "Executor | None" = None  # None to compile here
    interruption: Interruption = field(factory=Interruption)
    builds: int = 0  # how many the cache lacked

    @staticmethod
    def current() -> "Workshop":
        return _current.get(None) or Workshop()

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """On the executor, which may share neither files nor a CPU with this machine."""
        assert self.executor
        stop_file = Path(tempfile.gettempdir(), f"opreg-stop-{os.urandom(16).hex()}")
        future, woken = self.executor.submit(_run_until, stop_file, function, *arguments), threading.Event()
        future.add_done_callback(lambda _: woken.set())
        try:
            with self.interruption.calling(woken.set):
                woken.wait()
        except Interrupted:
            if not future.cancel():
                with suppress(OSError):
                    stop_file.touch(exist_ok=False)
                future.add_done_callback(lambda _: stop_file.unlink(missing_ok=True))
            raise
        return future.result()


def _run_until(stop_file: Path, function: Callable[..., T], *arguments: Any) -> T:
    """An executor cannot cancel a job that it has handed out. On the client's own machine, this file can."""
    workshop, finished = Workshop(), threading.Event()

    def watch() -> None:
        while not os.path.exists(stop_file):
            if finished.wait(_POLL_SECONDS):
                return
        workshop.interruption.trigger()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with workshop.entered():
            return function(*arguments)
    finally:
        finished.set()


_current: ContextVar[Workshop] = ContextVar("workshop")
