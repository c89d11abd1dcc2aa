"""The helpers for shapes and axes that operators call.

CANN's "refine" functions merge axes to suit its scheduler. That moves no element, so these leave the axes apart.
"""

import math
from collections.abc import Sequence
from typing import Any

from opreg_tbe.dsl.tensor import shape_to_list

Shape = Sequence[int]


def require(holds: object, problem: str) -> None:
    if not holds:
        raise RuntimeError(problem)


def scalar2tensor_one(shape: Shape) -> Shape:
    return shape or [1]


def is_scalar(shape: Shape) -> bool:
    return list(shape) == [1]


def squeeze_shape(shape: Shape) -> list[int]:
    return [size for size in shape if size > 1] or [1]


def unify_broadcast_shapes(shapes: Sequence[Shape], op_name: str = "") -> tuple[list[int], ...]:
    """Each at one rank, and then what they broadcast to."""
    rank = max(map(len, shapes))
    padded = [[1] * (rank - len(shape)) + shape_to_list(shape) for shape in shapes]
    axes = [set(sizes) - {1} for sizes in zip(*padded, strict=True)]
    require(all(len(sizes) < 2 for sizes in axes), f"{' and '.join(map(str, padded))} do not broadcast")
    return *padded, [min(sizes, default=1) for sizes in axes]


def broadcast_shapes(shape1: Shape, shape2: Shape, *_names: str, **_more_names: str) -> tuple[list[int], ...]:
    return unify_broadcast_shapes([shape1, shape2])


def refine_shapes_for_broadcast(shape1: Shape, shape2: Shape) -> tuple[list[int], ...]:
    return broadcast_shapes(shape1, shape2)[:2]


def wrap_axes_to_positive(axes: Any, rank: int) -> list[int]:
    listed = [axes] if isinstance(axes, int) else list(axes)
    require(all(-rank <= axis < rank for axis in listed), f"the axes {listed} do not fit rank {rank}")
    return [axis % rank for axis in listed]


def axis_check(shape_len: int, axis: Any) -> Any:
    """The axis, or the sorted axes, counted from the front. As in CANN, a list that is given is changed too."""
    wrapped = wrap_axes_to_positive(axis, shape_len)
    if isinstance(axis, list):
        axis[:] = wrapped
    return wrapped[0] if isinstance(axis, int) else sorted(set(wrapped))


def refine_axis(axis: Any, shape: Shape) -> list[int]:
    """The axes that have something to reduce."""
    return [at for at in wrap_axes_to_positive(axis, len(shape)) if shape[at] > 1]


def refine_shape_axes(shape: Shape, axes: Any) -> tuple[list[int], list[int]]:
    return list(shape), sorted(wrap_axes_to_positive(axes, len(shape)))


def simplify_axis_shape(shape: Shape, axis: Shape) -> tuple[list[int], list[int]]:
    return refine_shape_axes(shape, axis)


def shape_refine(shape: Shape, reduce_axis: Any = None, keep_dims: bool = True) -> Any:
    return squeeze_shape(shape) if reduce_axis is None else refine_shape_axes(shape, reduce_axis)


def axis_transform_5d(axis: int, data_format: str) -> int:
    """Where an axis of a 4-D tensor is in NC1HWC0."""
    if data_format == "NHWC":
        return {-4: -5, -1: -4, 1: 2, 2: 3, 3: 1}.get(axis, axis)
    return axis - 1 if data_format == "NCHW" and axis < 0 else axis


SHAPES: dict[str, Any] = {
    **{own.__name__: own for own in (shape_to_list, scalar2tensor_one, is_scalar, squeeze_shape, shape_refine)},
    **{own.__name__: own for own in (unify_broadcast_shapes, broadcast_shapes, refine_shapes_for_broadcast)},
    **{own.__name__: own for own in (wrap_axes_to_positive, axis_check, refine_axis, refine_shape_axes)},
    **{own.__name__: own for own in (simplify_axis_shape, axis_transform_5d)},
    "produce_shapes": broadcast_shapes,
    "get_shape_size": math.prod,
}
