"""Runs a batch.

Threads plan the kernels here, where the definitions and their Python functions are. The costly step, the compiler,
runs beside them: as local processes, or on an executor.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from opreg import cpu
from opreg.batch.bundling import Made, can_hold, write_bundle
from opreg.batch.model import Batch, Build, Result
from opreg.batch.tasks import Task, tasks_of
from opreg.errors import ArgumentError, OpregError, SelectionError
from opreg.op import Op
from opreg.reading.files import BUNDLE
from opreg.stages.candidates import Candidate
from opreg.stages.pipeline import Built, Pipeline
from opreg.workshop import Interruption, Workshop

_IN_FLIGHT = 64  # jobs on an executor, whose size we cannot ask


class _Done(NamedTuple):
    result: Result
    made: list[Made]


def run_batch(
    builds: Iterable[Build | Sequence[Any]],
    lookup: Callable[[str], Op],
    executor: Executor | None,
    jobs: int | None,
    levels: Sequence[str],
    bundle: str | os.PathLike[str] | None,
    progress: Callable[[int, int], None],
) -> Batch:
    if jobs is not None and jobs < 1:
        raise ArgumentError("jobs must be 1 or more")
    if bundle is not None and Path(bundle).suffix.lower() != BUNDLE:
        raise ArgumentError(f"a bundle's name ends in {BUNDLE}, which {bundle} does not")
    named = set(map(cpu.level_named, levels or ["native", "portable"] * bool(bundle)))
    shop = _Shop(executor, [level for level in cpu.levels() if level in named] or [None], bool(bundle))
    ops, entries = tasks_of(builds, lookup)
    pool = ThreadPoolExecutor(jobs or (_IN_FLIGHT if executor else len(os.sched_getaffinity(0)) + 1))
    try:
        futures = {at: pool.submit(shop.make, task) for at, task in enumerate(entries) if isinstance(task, Task)}
        progress(0, len(futures))
        for count, _ in enumerate(as_completed(futures.values()), 1):
            progress(count, len(futures))
    finally:
        shop.interruption.trigger()
        pool.shutdown(cancel_futures=True)
    done = [_Done(entry, []) if isinstance(entry, Result) else futures[at].result() for at, entry in enumerate(entries)]
    batch = Batch(tuple(result for result, _ in done))
    if bundle is None or not batch.ok:
        return batch
    not_held = write_bundle(Path(bundle), ops, [one for _, made in done for one in made])
    return batch._replace(bundle=Path(bundle), not_held=tuple(not_held))


class _Shop:
    def __init__(self, executor: Executor | None, levels: Sequence[str | None], for_bundle: bool) -> None:
        self._executor, self._levels, self._for_bundle = executor, levels, for_bundle
        self._pipelines: dict[object, Pipeline] = {}
        self.interruption = Interruption()

    def make(self, task: Task) -> _Done:
        result, made, builds = Result(task.op.definition.label, task.signature, ""), [], 0
        try:
            for level in self._levels:
                workshop = Workshop(level, self._executor, self.interruption)
                with workshop.entered():
                    made += [Made(task, level, built) for built in self._build(task, level)]
                builds += workshop.builds
        except OpregError as error:
            backend = getattr(error, "plugin", None) or (task.impl.backend if task.impl else "")
            # Nobody asked for this very row.
            if task.impl and isinstance(error, SelectionError):
                reason = OpregError(error.rejected[0].reason)
                return _Done(result._replace(status="skipped", backend=backend, error=reason), [])
            return _Done(result._replace(status="failed", backend=backend, error=error), [])
        result = result._replace(status="built" if builds else "cached", backend=made[0].built.choice.backend)
        return _Done(result, made if self._for_bundle else [])

    def _build(self, task: Task, level: str | None) -> list[Built]:
        op, narrowing = task.op, task.op._narrowing
        if task.impl:
            return self._pipeline(op, level, id(task.impl), lambda c: c.impl is task.impl).build_rows(
                task.arguments, narrowing
            )
        if self._for_bundle and any(map(can_hold, op._pipeline().candidates)):
            with suppress(SelectionError):  # then the bundle lists the one that would run as not held
                return [self._pipeline(op, level, "held", can_hold).build(task.arguments, narrowing, to_run=False)]
        return [self._pipeline(op, level, "all", lambda _: True).build(task.arguments, narrowing, to_run=False)]

    def _pipeline(self, op: Op, level: str | None, kind: object, keeps: Callable[[Candidate], bool]) -> Pipeline:
        """Not the op's own: its backends would remember a library of one level for all the others, and for calls."""
        own = op._pipeline()
        fresh = own.of([candidate.impl for candidate in own.candidates if keeps(candidate)])
        return self._pipelines.setdefault((id(own), level, kind), fresh)
