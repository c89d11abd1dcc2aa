"""Count and time per stage and plugin."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import perf_counter
from typing import NamedTuple

CORE = "opreg"  # stands as the plugin, for our own share of a stage


class Timing(NamedTuple):
    stage: str
    plugin: str
    calls: int
    seconds: float


class Timings:
    """What `Registry.timed()` collects. A row's time leaves out the rows nested in it, so the rows add up."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], Timing] = {}
        self._lock = threading.Lock()
        self._thread = threading.local()

    def __iter__(self) -> Iterator[Timing]:
        with self._lock:
            return iter(list(self._rows.values()))

    def __str__(self) -> str:
        rows = [f"{row.stage:<16}{row.plugin:<12}{row.calls:>7}{row.seconds * 1e3:>11.3f}" for row in self]
        return "\n".join([f"{'stage':<16}{'plugin':<12}{'count':>7}{'ms':>11}", *rows])

    @contextmanager
    def measure(self, stage: str, plugin: str) -> Iterator[None]:
        before = getattr(self._thread, "seconds", 0.0)
        self._thread.seconds = before
        start = perf_counter()
        try:
            yield
        finally:
            elapsed = perf_counter() - start
            own = elapsed - (self._thread.seconds - before)
            self._thread.seconds = before + elapsed
            with self._lock:
                row = self._rows.get((stage, plugin), Timing(stage, plugin, 0, 0.0))
                self._rows[stage, plugin] = row._replace(calls=row.calls + 1, seconds=row.seconds + own)


class Clock:
    """Where a registry's stages report. It costs next to nothing until someone asks for timings."""

    def __init__(self) -> None:
        self.timings: Timings | None = None

    def stage(self, stage: str, plugin: str = CORE) -> AbstractContextManager[None]:
        return self.timings.measure(stage, plugin) if self.timings else _UNTIMED


_UNTIMED = nullcontext()
