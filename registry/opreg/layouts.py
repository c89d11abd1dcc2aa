"""Converts arrays between the host's layout (NCHW) and those that kernels ask for."""

from typing import TYPE_CHECKING, Any

from opreg.errors import ArgumentError
from opreg.model.formats import HOST_FORMATS, format_name
from opreg.model.spec import as_shape
from opreg.shapes.dims import UNKNOWN, Shape, show

if TYPE_CHECKING:
    from numpy.typing import NDArray

_AXES = {"NHWC": (0, 2, 3, 1), "HWCN": (2, 3, 1, 0)}  # the host axis at each stored one


def device_shape(shape: Any, format: str, dtype: Any = None) -> Shape | None:
    """The shape that a tensor is stored in. Raises ArgumentError if the format cannot hold it."""
    axes = _axes(format)
    if shape is None:
        return None if axes is None else (UNKNOWN,) * len(axes)
    try:
        sizes = as_shape(shape)
    except ValueError as error:
        raise ArgumentError(str(error)) from None
    return sizes if axes is None else tuple(_as_nchw(sizes, format)[axis] for axis in axes)


def to_device(array: "NDArray[Any]", format: str) -> "NDArray[Any]":
    """A host array as the format stores it."""
    axes = _axes(format)
    return array if axes is None else array.reshape(_as_nchw(array.shape, format)).transpose(axes).copy()


def to_host(stored: "NDArray[Any]", format: str, shape: Shape) -> "NDArray[Any]":
    """The host array of this shape that `stored` holds."""
    expected, axes = device_shape(shape, format), _axes(format)
    if stored.shape != expected:
        raise ArgumentError(f"{show(tuple(shape))} in {format} is stored as {show(expected)}, not {show(stored.shape)}")
    return stored if axes is None else stored.transpose([axes.index(axis) for axis in range(4)]).copy().reshape(shape)


def _axes(format: str) -> tuple[int, ...] | None:
    try:
        name = format_name(format)
    except ValueError as error:
        raise ArgumentError(str(error)) from None
    if name not in _AXES and name not in HOST_FORMATS:
        raise ArgumentError(f"there is no converter for {name}")
    return _AXES.get(name)


def _as_nchw(shape: Shape, format: str) -> Shape:
    """A shorter shape starts at C, as it does in MindSpore and CANN."""
    if len(shape) > 4:
        raise ArgumentError(f"{format} holds at most 4 dimensions, and {show(shape)} has {len(shape)}")
    return shape if len(shape) == 4 else (1, *shape, 1, 1, 1)[:4]
