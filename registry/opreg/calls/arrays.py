"""Turns what a caller passes into NumPy arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opreg.errors import ArgumentError, brief
from opreg.model.arrays import Array, name_of
from opreg.model.definition import OpDef, Port
from opreg.model.spec import TensorSpec, trusted_spec
from opreg.stages.dtypes import LITERALS
from opreg.stages.literals import literal_arrays
from opreg.stages.memory import check_fits_in_memory


def as_arrays(op: OpDef, values: Sequence[Any], ports: Sequence[Port], attrs: Mapping[str, Any]) -> list[Any]:
    """An array per value, in native byte order; None stays None."""
    arrays = list(values)
    for at, value in enumerate(values):
        if value is not None and type(value) not in LITERALS:
            array = value if type(value) is np.ndarray else _converted(op, value, ports[at])
            if not array.dtype.isnative:
                check_fits_in_memory(op.label, [trusted_spec("uint8", (array.nbytes,))])
            arrays[at] = native(array)
    for at, array in literal_arrays(op, arrays, ports, attrs).items():
        arrays[at] = array
    return arrays


def _converted(op: OpDef, value: Any, port: Port) -> Array:
    try:
        if isinstance(value, TensorSpec) or is_masked(value):
            raise ValueError(f"a call needs a plain array, not a {type(value).__name__}")
        return np.asarray(value)
    except Exception as error:  # whatever a foreign __array__ raises
        raise ArgumentError(f"{op.label} cannot take {brief(value)} as {port.name}: {error}") from error


def is_masked(value: Any) -> bool:
    """np.asarray would drop the mask, and with it the meaning."""
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def native(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def spec_of(value: Any) -> Any:
    """The spec of an array. Anything else, also an array of a dtype that we lack, is left to the binder."""
    name = type(value) is np.ndarray and name_of(value.dtype)
    return trusted_spec(name, value.shape) if name else value
