"""Runs one case on one implementation, in every row that takes it, and checks all that it did."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from opreg.calls.plan import Plan, as_outputs
from opreg.errors import InferError, KernelError, OpregError, SelectionError, UnsettledError, blame, plural
from opreg.model.arrays import Array, numpy_dtype
from opreg.model.definition import Impl
from opreg.shapes.syntax import expressions_of
from opreg.stages.arguments import Narrowing
from opreg.stages.pipeline import Built, Pipeline
from opreg.testing.case import LARGE, Case
from opreg.testing.compare import difference, first, tolerance_of
from opreg.testing.data import Call, make_call
from opreg.testing.guards import POISONS, Arena, poisoned
from opreg.testing.large import require_no_overflow, require_wide
from opreg.testing.reference import Reference
from opreg.testing.space import Space
from opreg.testing.verdict import Stop, Verdict


class _Run(NamedTuple):
    built: Built
    results: list[Array]
    is_second: bool = False


class Examiner:
    """It lives in a worker process. `announce` tells the process outside which stage begins."""

    def __init__(self, space: Space, pipeline: Pipeline, impl: Impl, reference: Reference | None) -> None:
        self._space, self._reference, self._pipeline = space, reference, pipeline.of([impl])
        op = space.op
        conditions = expressions_of(op.signature.ports, op.signature.requires + op.test.where)
        mentioned = {name for expression in conditions for name in expression.names} | op.test.values.keys()
        self._free_attrs = {
            a.name for a in op.attrs if not (a.name in mentioned or a.choices or a.type in ("bool", "dtype"))
        }

    def __call__(self, case: Case, announce: Callable[[str], None]) -> Verdict:
        call = make_call(self._space, case)
        announce("build")
        rows = self._build(call, case)
        if case.data == LARGE:
            require_wide(rows[0].outputs)
        announce("reference")
        expected = self._expected(call, case)
        if case.data == LARGE:
            require_no_overflow(expected)
        announce("run")
        runs = [run for built in rows for run in self._run_twice(built, call, case)]
        if self._space.op.test.tolerance < math.inf:
            for run in runs:
                self._compare(run, runs[0], expected, call)
        return Verdict("passed", compared=expected is not None)

    def _build(self, call: Call, case: Case) -> list[Built]:
        narrowing = Narrowing(target=self._pipeline.candidates[0].home, outputs=case.outputs)
        try:
            rows = self._pipeline.build_rows(call.arguments, narrowing)
        except SelectionError as error:
            raise Stop("refused", error.rejected[0].reason if error.rejected else error) from None
        except UnsettledError as error:
            raise Stop("refused", error) from None
        except InferError as error:
            raise Stop("rule", error) from None
        except OpregError as error:  # an infer function may know of conditions that no rule can say
            raise Stop("refused" if getattr(error, "stage", None) == "infer" else "build", error) from None
        if reason := rows[0].kernel.cannot_run:
            raise Stop("refused", reason)
        if rows[0].kernel.launch:
            raise Stop("refused", f"it runs on a device's memory ({narrowing.target}), and these tests on the host's")
        return rows

    def _expected(self, call: Call, case: Case) -> list[Array] | None:
        try:
            return self._reference(call, case.outputs) if self._reference else None
        except KernelError as error:
            if error.__cause__ and (unlucky := sorted(self._free_attrs & case.attrs.keys())):
                reason = f"the reference rejects a value of {' or '.join(unlucky)}, which no condition limits"
                raise Stop("refused", f"{reason}: {error}") from None
        except OpregError:
            pass  # the reference's own test tells of it
        return None

    def _run_twice(self, built: Built, call: Call, case: Case) -> Iterator[_Run]:
        """The second is left out where it is just like the first. A kernel's state or stale memory can change it."""
        results, again = (self._run_guarded(built, call, case, poison) for poison in POISONS)
        for port, one, other in zip(built.request.output_ports, results, again, strict=False):
            # One poison may be a result by chance, but not both.
            if one.shape == other.shape and (never := poisoned(one, POISONS[0]) & poisoned(other, POISONS[1])).any():
                count = f"{never.sum()} of {plural(never.size, 'element')} of {port.name}{_row(built)}"
                where = f"the first is at {list(first(never))}"
                raise Stop("unwritten", f"it never wrote {count}, or only added to garbage; {where}")
        yield _Run(built, results)
        if list(map(_content, results)) != list(map(_content, again)):
            yield _Run(built, again, is_second=True)

    def _run_guarded(self, built: Built, call: Call, case: Case, poison: int) -> list[Array]:
        arena, written = Arena(poison), (*built.request.overwritten.values(), *built.kernel.updates)
        writable = "stepped" if case.strides == "repeated" else case.strides  # repeated rows share their memory
        inputs = [
            None if x is None else arena.input(port.name, x, writable if at in written else case.strides)
            for at, (x, port) in enumerate(zip(call.arrays, call.arguments.ports, strict=True))
        ]
        problems: list[Stop] = []
        watched = evolve(built.kernel, run=partial(_watch, built, arena, written, problems), fill=None, exact=False)
        try:
            results = [y.copy() for y in as_outputs(Plan(built._replace(kernel=watched), {}).call(inputs, None))]
        except OpregError as error:
            problems.append(Stop("rule", f"{error.args[0]}{_row(built)}"))
        if overrun := arena.overrun():
            raise Stop("overrun", overrun + _row(built))
        if problems:
            raise problems[0]
        inputs.clear()
        if name := arena.kept_input():
            raise Stop("leak", f"it keeps a reference to its input {name} after the call")
        return results

    def _compare(self, run: _Run, first_run: _Run, expected: list[Array] | None, call: Call) -> None:
        for at, (port, got) in enumerate(zip(run.built.request.output_ports, run.results, strict=False)):
            name = port.name + _row(run.built) + (" on a second call" if run.is_second else "")
            if self._reference and expected is not None:
                if found := self._reference.difference(got, expected[at], call, len(run.results), at):
                    raise Stop("values", f"against the reference, {name} {found}")
            elif run is not first_run:
                rtol = self._space.op.test.tolerance * tolerance_of(got, call.arrays)
                if found := difference(got, first_run.results[at], rtol):
                    check, other = ("values", "call") if run.is_second else ("layout", "row")
                    raise Stop(check, f"against its first {other}, {name} {found}")


def _watch(built: Built, arena: Arena, written: Sequence[int], problems: list[Stop], *stored: Any) -> Any:
    """Stands where the kernel would, so it sees the arrays in the kernel's own layouts."""
    kernel, request = built.kernel, built.request
    before = list(map(_content, stored))
    if kernel.fill and all(spec.is_static and spec.dtype != "string" for spec in request.outputs):
        pairs = zip(request.output_ports, request.outputs, strict=True)
        outputs = [arena.output(port.name, spec.device_shape, numpy_dtype(spec.dtype)) for port, spec in pairs]
        run = partial(kernel.fill, *stored, *outputs)
    else:
        outputs, run = None, partial(kernel.run, *stored)
    try:
        with arena.allocating():
            result = run()
    except (Exception, SystemExit) as error:
        problems.append(Stop("error", f"{blame(error, None, None, 'run')}{_row(built)}"))
        raise
    result = result if outputs is None else tuple(outputs)
    for at, (port, array) in enumerate(zip(request.input_ports, stored, strict=False)):
        if at in written or array is None:
            continue
        if _content(array) != before[at]:
            problems.append(Stop("mutation", f"it changed its input {port.name}, which no output declares `inplace`"))
        # Any other kernel's result is copied where it shares memory.
        if kernel.exact and any(np.may_share_memory(y, array) for y in as_outputs(result)):
            problems.append(Stop("alias", f"its result shares memory with its input {port.name}"))
    return result


def _content(array: Array | None) -> Any:
    return None if array is None else (array.shape, array.tolist() if array.dtype.kind == "T" else array.tobytes())


def _row(built: Built) -> str:
    formats = [spec.format for spec in (*built.request.inputs, *built.request.outputs) if spec]
    return f" in the row ({', '.join(formats)})" if built.choice.conversions else ""
