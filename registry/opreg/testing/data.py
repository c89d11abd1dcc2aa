"""The arrays of a case."""

import math
from typing import Any, NamedTuple

import numpy as np

from opreg.calls.arrays import as_arrays
from opreg.calls.samples import random_array
from opreg.errors import ArgumentError
from opreg.model.arrays import Array
from opreg.model.dtypes import DTYPES
from opreg.model.ports import by_port
from opreg.model.spec import TensorSpec
from opreg.shapes.logic import Contradiction
from opreg.stages.arguments import Arguments, Binder
from opreg.stages.memory import check_fits_in_memory
from opreg.testing.case import LARGE, Case
from opreg.testing.large import can_be_large, enlarge
from opreg.testing.space import Bounds, Space

_SPECIAL = (math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0)
_INTEGERS = {"wide": (-100, 100), "ties": (-2, 2)}
_WIDE = 50  # enough for exp() to overflow float32
_OFFSETS = (0, 0, -4, 4)  # of wide data, in units of that: a whole row is then far from 0


class Call(NamedTuple):
    arguments: Arguments
    arrays: list[Any]  # per tensor, dense; None for an absent one


def make_call(space: Space, case: Case, default_range: tuple[float, float] | None = None) -> Call:
    """`default_range` is for the floating inputs that the definition gives none."""
    op, binder = space.op, Binder(space.op)
    check_fits_in_memory("the case", case.specs)
    values, ports = binder.flatten(case.inputs)
    arguments = binder.bind(case.inputs, case.attrs)
    bounds = _bounds(space, arguments, case) if op.test.values else {}
    generator = np.random.default_rng(case.seed)
    # Equal rows have no variance. Only with exact sums does one kernel's rounding then not count as its result.
    data = "ties" if case.strides == "repeated" else case.data
    arrays, wants_large = [], data == LARGE
    for value, port in zip(values, ports, strict=True):
        if isinstance(value, TensorSpec):
            limits = bounds.get(port.name, default_range if DTYPES[value.dtype].kind == "f" else None)
            spec, value = value, _filled(generator, value, data, limits)
            if wants_large and not limits and can_be_large(spec):  # only the first: counts and indices come later
                enlarge(generator, value)
                wants_large = False
            if case.strides == "repeated" and np.ndim(value) and port.name not in op.signature.value_inputs:
                value[...] = value[:1].copy()
        arrays.append(value)
    arrays = as_arrays(op, arrays, ports, arguments.attrs)
    return Call(arguments._replace(inputs=binder.specs(arrays, ports, arguments.attrs)), arrays)


def _bounds(space: Space, arguments: Arguments, case: Case) -> Bounds:
    shapes = by_port(space.op.inputs, arguments.ports, [spec and spec.shape for spec in arguments.inputs])
    contents = {port.name: spec.value for port, spec in zip(arguments.ports, arguments.inputs, strict=True) if spec}
    try:
        return space.bounds(shapes, arguments.attrs, case.outputs, contents)
    except Contradiction as error:
        raise ArgumentError(f"{space.op.label}: {error}") from None


def _filled(generator: np.random.Generator, spec: TensorSpec, data: str, limits: tuple[float, float] | None) -> Array:
    array, kind = random_array(generator, spec), DTYPES[spec.dtype].kind
    if spec.value is not None or kind == "s" or not array.size or (kind == "b" and not limits):
        return array
    content: Any
    if kind in "biu":
        low, high = limits or _INTEGERS.get(data, (-9, 9))
        top = 2 ** DTYPES[spec.dtype].digits - 1
        low, high = max(math.ceil(low), -top - 1 if kind == "i" else 0), min(math.floor(high), top)
        content = generator.integers(low, max(low, high), array.shape, array.dtype, endpoint=True)
    elif limits:
        content = generator.uniform(*limits, array.shape)
        content = _sprinkled(generator, content, limits) if data == "special" else content
    elif data == "special":
        content = _sprinkled(generator, array, _SPECIAL)
    elif data == "wide":  # in float16, the squares must stay finite
        content = (array + (0 if spec.dtype == "float16" else generator.choice(_OFFSETS))) * _WIDE
    else:
        content = np.round(array * 2) / 2 if data == "ties" else array
    return np.array(content).astype(array.dtype)


def _sprinkled(generator: np.random.Generator, array: Any, values: tuple[float, ...]) -> Any:
    """Sometimes few, so that not every row of a reduction becomes NaN."""
    share = generator.choice([0.5, max(0.02, 1.5 / np.size(array))])
    return np.where(generator.random(np.shape(array)) < share, generator.choice(values, np.shape(array)), array)
