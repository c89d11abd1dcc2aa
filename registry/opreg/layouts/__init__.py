"""Converts shapes and arrays between the host's layout and those that kernels ask for.

Each function takes the options `groups`, `reshape_type`, `input_size` and `hidden_size`, and raises ArgumentError if
the format cannot hold the tensor.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from opreg.errors import ArgumentError, blame, brief, suggest
from opreg.layouts.blocking import Blocking
from opreg.layouts.known import LAYOUTS, Steps, Tensor
from opreg.model.dtypes import dtype_name
from opreg.model.formats import format_name, plugin_formats
from opreg.model.spec import as_shape
from opreg.shapes.dims import Shape, is_known, show

if TYPE_CHECKING:
    from opreg.model.arrays import Array

__all__ = ["Blocking", "Tensor", "check_convertible", "copy_into", "device_shape", "row_major", "to_device", "to_host"]

_UNKNOWN_RANK = (-2,)  # as MindSpore and CANN write it
_LARGE = 1 << 20  # bytes; below this, NumPy transposes about as quickly as we do


def device_shape(shape: Any, format: str, dtype: Any = None, **options: Any) -> Shape | None:
    """The shape that a tensor is stored in. An unknown size is -1, and an unknown rank None."""
    if isinstance(shape, Sequence) and tuple(shape) == _UNKNOWN_RANK:
        return device_shape(None, format, dtype, **options) or _UNKNOWN_RANK
    with _naming(format):
        return _stored_shape(*_describe(shape, format, dtype, options))


def check_convertible(shape: Any, format: str, dtype: Any = None, **options: Any) -> None:
    """Raises what `to_device` would, with no array."""
    with _naming(format):
        for step in _ordered(_describe(shape, format, dtype, options)[1]):
            if all(map(is_known, step.source_shape)):
                step.check()


def to_device(array: Any, format: str, **options: Any) -> "Array":
    """A host array as the format stores it, with zeros wherever no element goes."""
    import numpy as np

    with _naming(format):
        stored = np.asarray(array)
        for step in _ordered(_describe(stored.shape, format, stored.dtype, options)[1]):
            stored = step.pack(stored)
        return stored


def copy_into(target: "Array", source: "Array") -> None:
    """As `np.copyto` for arrays of one shape that do not overlap, but quick where their strides differ."""
    from opreg.layouts.copying import copy

    copy(target, source)


def row_major(array: "Array") -> "Array":
    """As `array.copy()`, but quick for a transposed array too."""
    if array.nbytes < _LARGE or not 0 < min(array.strides, default=0) < array.strides[-1]:
        return array.copy()
    import numpy as np

    copy_into(copy := np.empty(array.shape, array.dtype), array)
    return copy


def to_host(stored: Any, format: str, shape: Any, **options: Any) -> "Array":
    """The host array of this shape that `stored` holds. A size may be unknown if the format stores it as it is."""
    import numpy as np

    array = np.asarray(stored)
    with _naming(format):
        if shape is not None and not all(map(is_known, shape := as_shape(shape))):
            shape = _with_stored_sizes(shape, array, format, options)
        tensor, steps = _describe(shape, format, array.dtype, options)
        expected = _stored_shape(tensor, steps)
        if array.shape != expected:
            raise ArgumentError(f"{show(tuple(shape or ()))} is stored as {show(expected)}, not {show(array.shape)}")
        for step in reversed(_ordered(steps)):
            array = step.unpack(array)
        return array.reshape(shape)


def _with_stored_sizes(shape: Shape, stored: "Array", format: str, options: Mapping[str, Any]) -> Shape:
    named = as_shape([size if is_known(size) else f"size{at}" for at, size in enumerate(shape)])
    sizes = dict(zip(_stored_shape(*_describe(named, format, stored.dtype, options)) or (), stored.shape, strict=False))
    for at, size in enumerate(named):
        if not (is_known(size) or size in sizes):
            raise ArgumentError(
                f"the size of axis {at} of {show(shape)} must be known, since the format does not keep it"
            )
    return tuple(size if is_known(size) else sizes[size] for size in named)


@contextmanager
def _naming(format: str) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ValueError) as error:
        raise ArgumentError(f"{format}: {error}") from None


def _stored_shape(tensor: Tensor, steps: Steps) -> Shape | None:
    if not isinstance(steps, list):
        return steps
    return steps[-1].shape if steps else tensor.shape


def _ordered(steps: Steps) -> list[Blocking]:
    if isinstance(steps, tuple):
        raise ArgumentError("only its shape is known, not the order of its elements")
    return steps or []


@lru_cache(maxsize=256)
def _built_in(name: str, tensor: Tensor) -> Steps:
    return LAYOUTS[name](tensor)


def _describe(shape: Any, format: str, dtype: Any, options: Mapping[str, Any]) -> tuple[Tensor, Steps]:
    for name, value in options.items():
        if name not in Tensor._field_defaults:
            raise ArgumentError(f"there is no option {name!r}{suggest(name, Tensor._field_defaults)}")
        if not (isinstance(value, str | None) if name == "reshape_type" else hasattr(value, "__index__") and value > 0):
            raise ArgumentError(f"{name} cannot be {brief(value)}")
    given: dict[str, Any] = {name: own if isinstance(own, str) else int(own) for name, own in options.items() if own}
    tensor = Tensor(None if shape is None else as_shape(shape), None if dtype is None else dtype_name(dtype), **given)
    name = format_name(format)
    if name in LAYOUTS:
        return tensor, _built_in(name, tensor)
    try:
        return tensor, plugin_formats()[name].load()(tensor)
    except ArgumentError:
        raise
    except Exception as error:
        raise blame(error, name, None, "layout") from error
