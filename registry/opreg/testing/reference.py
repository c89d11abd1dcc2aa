"""The implementation whose values the others are held to."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import evolve

from opreg.calls.plan import Plan, as_outputs
from opreg.errors import OpregError
from opreg.model.arrays import Array
from opreg.model.definition import Impl, OpDef
from opreg.model.dtypes import Cast
from opreg.stages.arguments import Narrowing
from opreg.stages.pipeline import Pipeline
from opreg.testing.compare import difference, is_inexact, tolerance, tolerance_of, widened
from opreg.testing.data import Call

_NUDGES = 4


def references(op: OpDef, pipeline: Pipeline) -> tuple[Impl, ...]:
    """Those that are marked; or else those of a backend that says it is one, as pyfunc does."""
    marked = tuple(impl for impl in op.impls if impl.reference)
    return marked or tuple(c.impl for c in pipeline.candidates if c.backend and c.backend.is_reference)


class Reference:
    def __init__(self, pipeline: Pipeline, impls: Sequence[Impl]) -> None:
        # As written, so that a faster implementation that was added later is held to the first.
        self._pipeline = pipeline.of([evolve(impl, priority=-at) for at, impl in enumerate(impls)])
        self._target = self._pipeline.candidates[0].home

    def __call__(self, call: Call, outputs: int | None, arrays: Sequence[Any] | None = None) -> list[Array]:
        """Raises SelectionError if it does not take the case."""
        arrays = call.arrays if arrays is None else arrays
        arguments = call.arguments
        arguments = arguments._replace(inputs=self._pipeline.binder.specs(arrays, arguments.ports, arguments.attrs))
        built = self._pipeline.build(arguments, Narrowing(None, self._target, Cast.WIDEN, outputs))
        return list(as_outputs(Plan(built, {}).call([None if x is None else x.copy() for x in arrays], None)))

    def difference(self, got: Array, expected: Array, call: Call, outputs: int | None, at: int) -> str | None:
        """Of output number `at`."""

        def column(runs: Callable[..., list[list[Array]]]) -> Callable[[], list[Array]]:
            return lambda: [run[at] for run in runs(call, outputs) if at < len(run)]

        rtol = self._pipeline.op.test.tolerance * tolerance_of(got, call.arrays)
        return difference(got, expected, rtol, column(self._precise), column(self._nudged))

    def _precise(self, call: Call, outputs: int | None) -> list[list[Array]]:
        """The result in the widest dtype that the op has for it, if that is another."""
        for least in (np.float64, np.float32):
            with suppress(OpregError):
                wide = [
                    x.astype(np.result_type(least, x.dtype if x.itemsize > 2 else least)) if is_inexact(x) else x
                    for x in call.arrays
                ]
                return [self(call, outputs, wide)]
        return []

    def _nudged(self, call: Call, outputs: int | None) -> list[list[Array]]:
        generator, results, by = np.random.default_rng(0), [], tolerance(call.arrays)
        for _ in range(_NUDGES):
            arrays = [
                np.asarray(widened(x) * (1 + by * generator.choice([-1, 1], x.shape))).astype(x.dtype)
                if is_inexact(x) and spec and spec.value is None
                else x
                for x, spec in zip(call.arrays, call.arguments.inputs, strict=True)
            ]
            with suppress(OpregError):
                results.append(self(call, outputs, arrays))
        return results
