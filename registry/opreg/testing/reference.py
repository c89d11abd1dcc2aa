"""The implementation whose values the others are held to."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import evolve

from opreg.calls.plan import Plan
from opreg.errors import OpregError
from opreg.model.arrays import Array
from opreg.model.definition import Impl, OpDef
from opreg.model.dtypes import Cast
from opreg.stages.arguments import Narrowing
from opreg.stages.pipeline import Pipeline
from opreg.testing.compare import is_inexact, widened
from opreg.testing.data import Call

_NUDGES = 4


def references(op: OpDef, pipeline: Pipeline) -> tuple[Impl, ...]:
    """Those that are marked; or else those of a backend that says it is one, as pyfunc does."""
    marked = tuple(impl for impl in op.impls if impl.reference)
    return marked or tuple(c.impl for c in pipeline.candidates if c.backend and c.backend.is_reference)


def as_list(result: Any) -> list[Array]:
    return list(result) if isinstance(result, tuple) else [] if result is None else [result]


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
        return as_list(Plan(built, {}).call([None if x is None else x.copy() for x in arrays], None))

    def precise(self, call: Call, outputs: int | None) -> list[list[Array]]:
        """The result in the widest dtype that the op has for it, if that is another."""
        for least in (np.float64, np.float32):
            with suppress(OpregError):
                wide = [
                    x.astype(np.result_type(least, x.dtype if x.itemsize > 2 else least)) if is_inexact(x) else x
                    for x in call.arrays
                ]
                return [self(call, outputs, wide)]
        return []

    def nudged(self, call: Call, outputs: int | None, by: float) -> list[list[Array]]:
        generator, results = np.random.default_rng(0), []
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
