"""Tests ops from their definitions alone, and times them.

Three kinds of process share a test. This one hands each op to a driver. A driver draws and shrinks cases, and has a
worker run them, so a crash or a hang costs only that worker.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from multiprocessing.connection import wait
from typing import Any

from opreg import cpu
from opreg.errors import ArgumentError, OpregError
from opreg.op import Op, narrowing_of
from opreg.testing.benching import Benchmark, Timing, bench, forget_winners
from opreg.testing.case import Case
from opreg.testing.report import GRADIENT, Finding, Outcome, Report, Settings
from opreg.testing.suite import Suite
from opreg.testing.worker import Died, Worker

__all__ = [
    "Benchmark",
    "Case",
    "Finding",
    "Outcome",
    "Report",
    "Timing",
    "bench",
    "check",
    "forget_winners",
    "pytest_cases",
]


Progress = Callable[[int, int], None]


def _unseen(done: int, total: int) -> None:
    pass


def check(ops: Op | Iterable[Op], *, jobs: int | None = None, progress: Progress = _unseen, **settings: Any) -> Report:
    """Tests each implementation that can run here. `progress` is told how many ops are done, and of how many.

    The settings are `cases`, `seed`, `timeout`, `backend`, `target` and `case`, as `opreg test` has them.
    """
    suites = [_suite(op, settings) for op in ([ops] if isinstance(ops, Op) else ops)]
    return _run([(suite, suite.subjects()) for suite in suites], jobs, progress)


def pytest_cases(ops: Op | Iterable[Op], **settings: Any) -> Any:
    """A test function with a case per implementation and gradient. Assign it to a name that pytest collects."""
    import pytest

    cases = []
    for op in [ops] if isinstance(ops, Op) else ops:
        suite = _suite(op, settings)
        for subject in suite.subjects():
            name = f"{op.definition.label}-{subject.impl.backend if subject else GRADIENT}"
            cases.append(pytest.param(suite, subject, id=name))

    @pytest.mark.parametrize(("suite", "subject"), cases)
    def test_op(suite: Suite, subject: Any) -> None:
        (outcome,) = _run([(suite, [subject])], 1, _unseen).outcomes
        if outcome.status == "skipped":
            pytest.skip(outcome.note)
        if outcome.finding:
            pytest.fail(str(outcome), pytrace=False)

    return test_op


def _suite(op: Op, given: dict[str, Any]) -> Suite:
    narrowed: dict[str, Any] = {
        "backend": narrowing_of(op).backend,
        "target": None if narrowing_of(op).target == "cpu" else narrowing_of(op).target,
    }
    settings = Settings(**narrowed | {key: value for key, value in given.items() if value is not None})
    if (settings.cases is not None and settings.cases < 1) or not settings.timeout > 0:
        raise ArgumentError("cases and timeout must be above 0")
    return Suite(op, settings._replace(case=Case.parse(settings.case)) if isinstance(settings.case, str) else settings)


def _run(work: list[tuple[Suite, list[Any]]], jobs: int | None, progress: Progress) -> Report:
    from opreg.testing.shrinking import keep_to_the_seed  # imports Hypothesis once, for all drivers

    def drive(at: int, _send: object) -> list[Outcome]:
        keep_to_the_seed()
        suite, subjects = work[at]
        return list(suite.outcomes(subjects))

    done: dict[int, list[Outcome]] = {}
    waiting = list(reversed(range(len(work))))
    progress(0, len(work))
    with ExitStack() as stack:
        idle = [stack.enter_context(closing(Worker(drive))) for _ in range(jobs or cpu.cores())]
        busy: dict[Any, tuple[Worker, int]] = {}
        while waiting or busy:
            while waiting and idle:
                driver, at = idle.pop(), waiting.pop()
                driver.send(at)
                busy[driver.connection] = driver, at
            for connection in wait(list(busy)):
                driver, at = busy.pop(connection)
                try:
                    done[at] = driver.receive()
                except Died as died:
                    raise OpregError(f"a test could not go on: {died}") from None
                idle.append(driver)
                progress(len(done), len(work))
    return Report(tuple(outcome for at in sorted(done) for outcome in done[at]))
