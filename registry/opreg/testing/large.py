"""Cases that show a kernel which works in 32 bits on 64-bit integers.

A large integer is no fair input to every op: it may be a count, or overflow. So only cases that have passed are run
again, with one element changed, and only where nothing but a lost digit can explain another result.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg.model.arrays import Array
from opreg.model.spec import TensorSpec
from opreg.testing.case import LARGE, Case
from opreg.testing.verdict import Stop

_LEAST = {"int64": 2**31, "uint64": 2**32}  # that 32 bits cannot hold
_SPREAD = 2**29  # an int64 still holds the square
_MAX_RESULT = 2**45  # exact in float64 too. One that has overflowed is this small once in 2**18 times
_MAX_CASES = 8


def large_cases(passed: Sequence[Case]) -> list[Case]:
    """The smallest of those that have a 64-bit integer."""
    fitting = sorted((case for case in passed if any(map(can_be_large, case.specs))), key=lambda case: case.complexity)
    return [case._replace(data=LARGE, strides="dense") for case in fitting[:_MAX_CASES]]


def can_be_large(spec: TensorSpec) -> bool:
    return spec.dtype in _LEAST and spec.value is None and bool(spec.nbytes)


def enlarge(generator: np.random.Generator, array: Array) -> None:
    array.flat[generator.integers(array.size)] = _LEAST[array.dtype.name] + int(generator.integers(_SPREAD))


def require_wide(outputs: Sequence[TensorSpec]) -> None:
    """A narrower output may wrap or saturate, a floating one rounds, and one of open size may grow with the value."""
    if not all(spec.is_static and spec.dtype in (*_LEAST, "bool") for spec in outputs):
        raise Stop("refused", "a large integer needs outputs of known size that are 64-bit integers or bool")


def require_no_overflow(expected: Sequence[Any] | None) -> None:
    if expected is None or any((np.abs(y.astype(np.float64)) > _MAX_RESULT).any() for y in expected):
        raise Stop("refused", "the reference gives no result for a large integer, or one that may have overflowed")
