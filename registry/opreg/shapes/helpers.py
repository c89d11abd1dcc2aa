"""The functions that a rule may call. Each works on unknown and named sizes too."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from functools import reduce as fold
from typing import Any

from opreg.errors import plural
from opreg.shapes.dims import ANY_SHAPE, UNKNOWN, Shape, Size, Undecided, is_known, show
from opreg.shapes.logic import MAX_ITEMS, Contradiction, agree, calculate, every, index, less, multiply, some, truth

Axes = int | Sequence[int]


def broadcast(*shapes: Shape | None) -> Shape:
    """NumPy's broadcast of the shapes. An absent input counts for nothing."""
    result: Shape = ()
    for shape in shapes:
        if shape is ANY_SHAPE:  # the others can still contradict one another
            broadcast(*(other for other in shapes if other is not ANY_SHAPE))
            raise Undecided
        if shape is None or shape == result or not shape:
            continue
        if not result:
            result = shape
            continue
        longer, shorter = (result, shape) if len(result) >= len(shape) else (shape, result)
        merged = list(longer)
        for at, b in enumerate(shorter, len(longer) - len(shorter)):
            a = merged[at]
            if a == b or b == 1:
                continue
            if a == 1 or (is_known(b) and not is_known(a)):
                merged[at] = b
            elif is_known(b):
                raise Contradiction(f"{show(result)} and {show(shape)} do not broadcast: {a} against {b}")
            elif not is_known(a):
                merged[at] = UNKNOWN  # either of them may be the 1
        result = tuple(merged)
    return result


def position(shape: Shape, axis: int) -> int:
    """An axis of the shape, counted from the front."""
    return _positions(len(shape), axis)[0]


def reduce(shape: Shape, axes: Axes | None = None, keepdims: bool = False) -> Shape:
    """The shape after reducing over `axes`; None means all of them."""
    if axes is None and not keepdims:
        return ()
    gone = range(len(shape)) if axes is None else _positions(len(shape), axes)
    return tuple(1 if at in gone else size for at, size in enumerate(shape) if keepdims or at not in gone)


def permute(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """The shape with its axes in `order`; None reverses them."""
    if order is None:
        return shape[::-1]
    if len(order) != len(shape):
        raise Contradiction(f"{show(tuple(order))} is no order for the {len(shape)} axes of {show(shape)}")
    return tuple(shape[at] for at in _positions(len(shape), order))


def concat(shapes: Sequence[Shape], axis: int = 0) -> Shape:
    """The shapes joined along `axis`. Their other sizes must be equal."""
    ranked = [shape for shape in shapes if shape is not ANY_SHAPE]
    if not isinstance(axis, int) or not all(isinstance(shape, tuple) for shape in ranked):
        raise Contradiction("concat takes a list of shapes and an axis, as in concat([A, B], 0)")
    if not ranked:
        raise Undecided
    at = position(ranked[0], axis)
    joined = ranked[0]
    for shape in ranked[1:]:
        try:
            joined = tuple(
                a + b if i == at else agree(a, b) for i, (a, b) in enumerate(zip(joined, shape, strict=True))
            )
        except (Contradiction, ValueError):
            raise Contradiction(f"{show(ranked[0])} and {show(shape)} do not join along axis {axis}") from None
    return joined if len(ranked) == len(shapes) else replace(joined, at, UNKNOWN)


def reshape(shape: Shape, target: Sequence[Size]) -> Shape:
    """`target`, holding as many elements as `shape`. One size of it may be -1, to be worked out."""
    free = [at for at, size in enumerate(target) if is_known(size) and size == -1]
    if len(free) > 1:
        raise Contradiction(f"{show(tuple(target))} has more than one -1")
    total = math.prod(shape) if isinstance(shape, tuple) else UNKNOWN
    rest = math.prod(size for at, size in enumerate(target) if at not in free)
    try:
        result = replace(tuple(target), free[0], total // rest) if free else tuple(target)
        agree(total, math.prod(result))
    except (Contradiction, ZeroDivisionError):
        raise Contradiction(f"{show(shape)} does not reshape to {show(tuple(target))}") from None
    return result


def squeeze(shape: Shape, axes: Axes | None = None) -> Shape:
    """The shape without `axes`, which must have size 1; None drops every size of 1."""
    if axes is None:
        return tuple(size for size in shape if index(size) != 1)
    for at in _positions(len(shape), axes):
        agree(1, shape[at])
    return reduce(shape, axes)


def unsqueeze(shape: Shape, axes: Axes) -> Shape:
    """The shape with a 1 at each of `axes`, which count in the result."""
    rank = len(shape) + (1 if isinstance(axes, int) else len(axes))
    added, sizes = _positions(rank, axes), iter(shape)
    return tuple(1 if at in added else next(sizes) for at in range(rank))


def replace(shape: Shape, axis: int, size: Size) -> Shape:
    """The shape with `size` at `axis`."""
    at = position(shape, axis)
    return (*shape[:at], size, *shape[at + 1 :])


def ceil_div(a: Size, b: Size) -> Size:
    """a / b, rounded up."""
    return (a + b - 1) // b


def _positions(rank: int, axes: Axes) -> list[int]:
    found: list[int] = []
    for axis in axes if isinstance(axes, Sequence) else [axes]:
        if not -rank <= index(axis) < rank:
            raise Contradiction(f"axis {axis} is out of range for {plural(rank, 'dimension')}")
        if axis % rank in found:
            raise Contradiction(f"axis {axis} is given twice")
        found.append(axis % rank)
    return found


def _ordered(a: Size, b: Size) -> tuple[Size, Size]:
    """The smaller, then the larger. Of named sizes, a <= b may be known where b <= a is not."""
    try:
        return (b, a) if less(b, a) else (a, b)
    except Undecided:
        return (a, b) if less(a, b) else (b, a)


def _min(*values: Any) -> Size:
    return fold(lambda a, b: _ordered(a, b)[0], values[0] if len(values) == 1 else values)


def _max(*values: Any) -> Size:
    return fold(lambda a, b: _ordered(a, b)[1], values[0] if len(values) == 1 else values)


def _range(*bounds: int) -> Shape:
    numbers = range(*map(index, bounds))
    if len(numbers) > MAX_ITEMS:
        raise Contradiction(f"a range is longer than {MAX_ITEMS} items")
    return tuple(numbers)


HELPERS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (broadcast, reduce, permute, concat, reshape, squeeze, unsqueeze, replace)},
    "position": position,
    "ceil_div": ceil_div,
    "len": lambda items: len(items),
    "prod": lambda sizes: fold(partial(calculate, multiply), sizes, 1),
    "sum": lambda sizes: fold(partial(calculate, operator.add), sizes, 0),
    "min": _min,
    "max": _max,
    "abs": lambda size: _max(size, -size),
    "floor": lambda number: math.floor(number),
    "ceil": lambda number: math.ceil(number),
    "range": _range,
    "zip": lambda *lists: tuple(zip(*lists, strict=True)),
    "all": lambda values: every(partial(truth, value) for value in values),
    "any": lambda values: some(partial(truth, value) for value in values),
}
