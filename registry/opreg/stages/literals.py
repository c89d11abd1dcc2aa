"""Gives Python numbers and lists a dtype: that of the tensors which share their type variable, as in NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opreg.errors import ArgumentError, brief
from opreg.model.arrays import Array, name_of, numpy_dtype
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import DTYPES, FAMILIES, nearest_dtype
from opreg.model.spec import trusted_spec
from opreg.stages.dtypes import LITERALS, allowed_dtypes
from opreg.stages.memory import check_fits_in_memory

_SCALARS = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_FITS_ANY_FLOAT = 65504
_HELD_BY = {"b": "biufc", "i": "iufc", "u": "iufc", "f": "fc", "c": "c", "s": "s"}  # by kind


def literal_arrays(
    op: OpDef, values: Sequence[Any], ports: Sequence[Port], attrs: Mapping[str, Any]
) -> dict[int, Array]:
    """An array for each literal, by position. The other values are arrays, specs or None."""
    literals: dict[str, list[int]] = {}
    bound: dict[str, Any] = {}
    for at, value in enumerate(values):
        if type(value) in LITERALS:
            literals.setdefault(ports[at].type.dtype, []).append(at)
        elif value is not None:
            bound.setdefault(ports[at].type.dtype, value.dtype)
    arrays = {}
    for variable, positions in literals.items():
        port = ports[positions[0]]
        try:
            options = allowed_dtypes(op, port, attrs)
            # Where any dtype goes, as in a MindSpore-style description, it follows the first tensor.
            dtype = bound.get(variable, next(iter(bound.values()), None) if _is_open(options) else None)
            dtype = dtype if isinstance(dtype, str | None) else name_of(dtype)
            if dtype not in options:
                dtype = _nearest([_natural_dtype(values[at]) for at in positions], options)
            for at in positions:
                port = ports[at]
                arrays[at] = as_literal(values[at], dtype)
        except ValueError as error:
            raise ArgumentError(f"{op.label} cannot take this as {port.name}: {error}") from None
    return arrays


def as_literal(value: Any, dtype: str) -> Array:
    """The value in `dtype`. If that is of a lower kind, as int32 is for 2.5, the value keeps its own."""
    natural = _natural_dtype(value)
    try:
        target = numpy_dtype(dtype if _holds(dtype, natural) else natural)
        if type(value) in _SCALARS and abs(value) < _FITS_ANY_FLOAT:
            return np.array(value, target)
        with np.errstate(over="raise"):  # this takes longer than all the rest of a small call
            return np.array(value, target)
    except (OverflowError, FloatingPointError):
        raise ValueError(f"{brief(value)} does not fit in {dtype}") from None


def _is_open(options: Sequence[str]) -> bool:
    return len(options) == len(FAMILIES["any"])


def _natural_dtype(value: Any) -> str:
    if type(value) in _SCALARS:
        return _SCALARS[type(value)]
    check_fits_in_memory("a list", [trusted_spec("int64", (len(value),))])
    array = np.asarray(value)
    name = name_of(array.dtype) if array.size else "bool"  # an empty list fits every dtype, as bool does
    if name is None:
        raise ValueError(f"{brief(value)} is not a list of numbers")
    return name


def _holds(dtype: str, natural: str) -> bool:
    return DTYPES[dtype].kind in _HELD_BY[DTYPES[natural].kind]


def _nearest(naturals: list[str], options: Sequence[str]) -> str:
    able = [option for option in options if all(_holds(option, natural) for natural in naturals)]
    return nearest_dtype(naturals, able or options)
