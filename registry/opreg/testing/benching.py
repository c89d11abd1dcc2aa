"""Times an op's implementations on the same arrays, and can record the winner for selection."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opreg.calls.plan import as_outputs
from opreg.errors import ArgumentError, OpregError, SelectionError
from opreg.model.definition import Impl
from opreg.model.ports import by_port
from opreg.op import Op, forget_plans, narrowing_of, pipeline_of, with_only
from opreg.stages.winners import shape_class
from opreg.testing.case import Case
from opreg.testing.data import Call, make_call
from opreg.testing.reference import Reference, references
from opreg.testing.space import Space
from opreg.testing.timing import best_times

_ROUNDS = 10


class Timing(NamedTuple):
    impl: Impl
    seconds: float | None = None  # of a whole warm call; None if it was not timed
    bytes: int = 0  # of the inputs and the outputs
    note: str = ""
    failed: bool = False  # it raised an error, or gave other values than the reference

    @property
    def backend(self) -> str:
        return self.impl.backend

    @property
    def gigabytes_per_second(self) -> float | None:
        return self.seconds and self.bytes / self.seconds / 1e9


class Benchmark(NamedTuple):
    inputs: str
    shape_class: str
    timings: tuple[Timing, ...]  # the fastest first

    @property
    def winner(self) -> Timing | None:
        return next((timing for timing in self.timings if timing.seconds and not timing.failed), None)


def bench(
    op: Op, *inputs: Any, attrs: Mapping[str, Any] = {}, seconds: float = 0.3, seed: int = 0, record: bool = False
) -> Benchmark:
    """Gives each implementation about `seconds`. A spec is filled as `opreg test` would fill it."""
    if record and narrowing_of(op).backend:
        raise ArgumentError("a winner is recorded among all of an op's backends, so name none")
    pipeline = pipeline_of(op)
    op.infer(*inputs, **attrs)  # a mistake in the call is the caller's, not each implementation's
    call = make_call(Space(op.definition), Case.of(inputs, attrs, outputs=narrowing_of(op).outputs, seed=seed))
    impls = references(op.definition, pipeline)
    reference = Reference(pipeline, impls) if impls and op.definition.test.tolerance < math.inf else None
    with np.errstate(all="ignore"):
        expected = []
        with suppress(OpregError):  # if it fails, its own line says so
            expected = reference(call, narrowing_of(op).outputs) if reference else []
        tried = [_try(with_only(op, impl), call, attrs, reference, expected) for impl in op.impls]
        runs = {at: run for at, (_, run) in enumerate(tried) if run}
        times = best_times(runs, rounds=_ROUNDS, seconds=seconds / _ROUNDS)
    timings = [timing._replace(seconds=times.get(at)) for at, (timing, _) in enumerate(tried)]
    timings.sort(key=lambda timing: timing.seconds or math.inf)
    result = Benchmark(str(call.arguments), shape_class(call.arguments, narrowing_of(op).target) or "", tuple(timings))
    if record and result.winner:
        pipeline.winners.record(result.shape_class, result.winner.impl)
        forget_plans(op)
    return result


def forget_winners(op: Op) -> int:
    """Removes what `bench` has recorded for the op, and says for how many shape classes."""
    count = pipeline_of(op).winners.forget()
    forget_plans(op)
    return count


def _try(
    alone: Op, call: Call, attrs: Mapping[str, Any], reference: Reference | None, expected: Sequence[Any]
) -> tuple[Timing, Callable[[], object] | None]:
    """`alone` has one implementation to choose from."""
    impl = pipeline_of(alone).candidates[0].impl
    arrays = [x if x is None else x.copy() for x in call.arrays]  # an in-place op would change them for the next
    inputs = by_port(alone.inputs, call.arguments.ports, arrays)
    if sum(port.variadic for port in alone.inputs) == 1:
        inputs = arrays  # in a row, which is the quicker way
    try:
        choice = alone.select(*inputs, **attrs)
        if reason := alone.build(*inputs, **attrs).cannot_run:
            return Timing(impl, note=reason), None
        results = as_outputs(alone(*inputs, **attrs))
    except SelectionError as error:
        return Timing(impl, note=error.rejected[0].reason), None
    except OpregError as error:
        return Timing(impl, note=str(error), failed=True), None
    run, size = partial(alone, *inputs, **attrs), sum(x.nbytes for x in (*arrays, *results) if x is not None)
    for at, (port, got, wanted) in enumerate(zip(choice.request.output_ports, results, expected, strict=False)):
        if reference and (found := reference.difference(got, wanted, call, len(results), at)):
            return Timing(impl, None, size, f"against the reference, {port.name} {found}", failed=True), run
    return Timing(impl, None, size, "host emulation" if choice.emulated else ""), run
