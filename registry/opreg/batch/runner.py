"""Runs a batch.

Threads plan the kernels here, where the definitions and their Python functions are. The costly step, the compiler,
runs beside them: as local processes, or on an executor.
"""

import os
from collections.abc import Callable, Iterable, Sequence, Set
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from opreg import cpu
from opreg.batch.bundling import Made, can_hold, write_bundle
from opreg.batch.model import Batch, Build, Result
from opreg.batch.tasks import PER_SHAPE, Task, tasks_of
from opreg.errors import ArgumentError, BuildError, OpregError, SelectionError, UnsettledError
from opreg.model.definition import Impl
from opreg.op import Op, narrowing_of, pipeline_of
from opreg.reading.files import BUNDLE
from opreg.stages.candidates import Candidate
from opreg.stages.pipeline import Built, Pipeline
from opreg.workshop import Interruption, Workshop

_IN_FLIGHT = 64  # jobs on an executor, whose size we cannot ask


class _Done(NamedTuple):
    result: Result
    made: Sequence[Made] = ()
    lacks: str = ""  # a variant that the bundle goes without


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
    needed, spare = set(map(cpu.level_named, levels)), set[str]()
    if bundle and not levels:
        needed = {cpu.level_named("native")}
        spare = {cpu.level_named("portable")} - needed
    fastest_first = [level for level in cpu.levels() if level in needed | spare]
    builder = _Builder(executor, fastest_first or [None], spare, bool(bundle))
    ops, entries = tasks_of(builds, lookup)
    pool = ThreadPoolExecutor(jobs or (_IN_FLIGHT if executor else cpu.cores() + 1))
    try:
        futures = {at: pool.submit(builder.make, task) for at, task in enumerate(entries) if isinstance(task, Task)}
        progress(0, len(futures))
        for count, _ in enumerate(as_completed(futures.values()), 1):
            progress(count, len(futures))
    finally:
        builder.interruption.trigger()
        pool.shutdown(cancel_futures=True)
    done = [_Done(entry) if isinstance(entry, Result) else futures[at].result() for at, entry in enumerate(entries)]
    batch = Batch(tuple(one.result for one in done))
    if bundle is None or not batch.ok:
        return batch
    lacking = dict.fromkeys(one.lacks for one in done if one.lacks)
    not_held = write_bundle(Path(bundle), ops, [made for one in done for made in one.made], list(lacking))
    return batch._replace(bundle=Path(bundle), not_held=tuple(not_held))


class _Builder:
    """Builds a task for each CPU level. The batch's threads share it."""

    def __init__(
        self, executor: Executor | None, levels: Sequence[str | None], spare: Set[str], for_bundle: bool
    ) -> None:
        """Nobody asked for the `spare` levels, so a source that needs more, as with AVX intrinsics, goes without."""
        self._executor, self._levels, self._spare, self._for_bundle = executor, levels, spare, for_bundle
        self._pipelines: dict[object, Pipeline] = {}
        self.interruption = Interruption()

    def make(self, task: Task) -> _Done:
        label, is_cached, lacks = task.op.definition.label, True, ""
        made: list[Made] = []
        for level in self._levels:
            workshop = Workshop(level, self._executor, self.interruption)
            try:
                with workshop.entered():
                    made += [Made(task, level, built) for built in self._build(task, level)]
            except OpregError as error:
                if not (level in self._spare and isinstance(error, BuildError)):
                    return _Done(_not_built(task, error, level if made else None))
                lacks = f"{label} [{made[0].built.choice.backend}] for a portable CPU: it does not build for {level}"
            is_cached &= not workshop.builds
        kernel, choice, _ = made[0].built
        result = Result(label, task.signature, "cached" if is_cached and kernel.artifacts else "built", choice.backend)
        if not choice.request.is_static and _compiles_per_shape(task.op, choice.impl):
            return _Done(result._replace(status="skipped", error=OpregError(PER_SHAPE)))
        return _Done(result, made if self._for_bundle else (), lacks)

    def _build(self, task: Task, level: str | None) -> list[Built]:
        op, narrowing = task.op, narrowing_of(task.op)
        if impl := task.impl:
            alone = self._pipeline(op, level, id(impl), lambda candidate: candidate.impl is impl)
            return alone.build_rows(task.arguments, narrowing)
        if self._for_bundle and any(map(can_hold, pipeline_of(op).candidates)):
            with suppress(SelectionError):  # then the bundle lists the one that would run as not held
                return [self._pipeline(op, level, "held", can_hold).build(task.arguments, narrowing, to_run=False)]
        return [self._pipeline(op, level, "all", lambda _: True).build(task.arguments, narrowing, to_run=False)]

    def _pipeline(self, op: Op, level: str | None, kind: object, keeps: Callable[[Candidate], bool]) -> Pipeline:
        """Not the op's own: its backends would remember a library of one level for all the others, and for calls."""
        own = pipeline_of(op)
        key = id(own), level, kind
        if key not in self._pipelines:  # of two threads that find none, the first to store one wins
            self._pipelines.setdefault(key, own.of([c.impl for c in own.candidates if keeps(c)]))
        return self._pipelines[key]


def _compiles_per_shape(op: Op, impl: Impl) -> bool:
    return any(c.impl is impl and c.backend and c.backend.compiles_per_shape for c in pipeline_of(op).candidates)


def _not_built(task: Task, error: OpregError, only_for: str | None) -> Result:
    """`only_for` is the CPU level, if the task was built for another."""
    backend = getattr(error, "plugin", None) or (task.impl.backend if task.impl else "")
    result = Result(task.op.definition.label, task.signature, "failed", backend, error)
    if task.impl and isinstance(error, SelectionError | UnsettledError):  # nobody asked for this very row
        reason = OpregError(error.rejected[0].reason) if isinstance(error, SelectionError) else error
        return result._replace(status="skipped", error=reason)
    return result._replace(error=BuildError(f"for the CPU level {only_for}, {error}")) if only_for else result
