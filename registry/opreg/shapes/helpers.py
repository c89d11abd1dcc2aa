"""The functions that a rule may call. Each works on unknown and named sizes too."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from functools import reduce as fold
from typing import Any

from opreg.errors import brief, plural
from opreg.shapes.dims import ANY_SHAPE, MAX_SIZE, UNKNOWN, Shape, Size, Undecided, is_known, show
from opreg.shapes.logic import MAX_ITEMS, Contradiction, agree, calculate, every, index, less, multiply, some, truth

Axes = int | Sequence[int]

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?")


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
    if isinstance(axes, Sequence) and _has_unknown(axes):  # their number still gives the rank
        if len(axes) > len(shape):
            raise Contradiction(f"{len(axes)} axes are too many for {plural(len(shape), 'dimension')}")
        return (UNKNOWN,) * (len(shape) - (0 if keepdims else len(axes)))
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
    for at in () if _has_unknown(axes) else _positions(len(shape), axes):
        agree(1, shape[at])
    return reduce(shape, axes)


def unsqueeze(shape: Shape, axes: Axes) -> Shape:
    """The shape with a 1 at each of `axes`, which count in the result."""
    rank = len(shape) + (1 if isinstance(axes, int) else len(axes))
    if _has_unknown(axes):
        return (UNKNOWN,) * rank
    added, sizes = _positions(rank, axes), iter(shape)
    return tuple(1 if at in added else next(sizes) for at in range(rank))


def replace(shape: Shape, axis: Axes, size: Size) -> Shape:
    """The shape with `size` at `axis`; or, given a list of each, with a size at each axis."""
    if not isinstance(axis, int) and not all(map(is_known, axis)):
        return (UNKNOWN,) * len(shape)
    new = dict(zip(_positions(len(shape), axis), [size] if isinstance(axis, int) else size, strict=True))
    return tuple(new.get(at, old) for at, old in enumerate(shape))


def sliced(size: Size, start: int, stop: int, step: int = 1) -> Size:
    """How many of `size` items a slice takes. A bound below 0 counts from the end, and one outside is moved in."""
    if index(step) == 0:
        raise Contradiction("a slice's step cannot be 0")

    def place(bound: int, low: Size, high: Size) -> Size:
        if abs(index(bound)) >= MAX_SIZE:  # past the end of a named size too
            return high if bound > 0 else _min(low, high)
        return _min(bound, high) if bound >= 0 else _min(_max(size + bound, low), high)

    if step > 0:
        return ceil_div(_max(place(stop, 0, size) - place(start, 0, size), 0), step)
    return ceil_div(_max(place(start, 0, size - 1) - place(stop, -1, size - 1), 0), -step)


def windows(
    sizes: Shape,
    kernel: Shape,
    strides: Shape | None = None,
    pads: Shape | None = None,
    dilations: Shape | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: bool = False,
) -> Shape:
    """How many places a sliding window has along each axis. `pads` has all the starts, then all the ends."""
    rank, counts = len(sizes), []
    strides, dilations, pads = strides or (1,) * rank, dilations or (1,) * rank, pads or (0,) * 2 * rank
    if not len(kernel) == len(strides) == len(dilations) == rank or len(pads) != 2 * rank:
        raise Contradiction(f"each of {show(sizes)} needs a kernel size, a stride, a dilation and two pads")
    for at, size in enumerate(sizes):
        stride, before, after = strides[at], pads[at], pads[rank + at]
        span = dilations[at] * (kernel[at] - 1) + 1
        if auto_pad.startswith("SAME"):
            counts.append(ceil_div(size, stride))
        elif ceil_mode and auto_pad == "NOTSET":  # the last window may hang over the end, but not start there
            if is_known(span) and after >= span:
                raise Contradiction(f"with ceil_mode, a pad of {after} must be less than the window of {span}")
            counts.append(ceil_div(size + before + _min(after - span + stride, 0), stride))
        else:
            counts.append((size + before + after - span) // stride + 1)
        if is_known(counts[-1]) and counts[-1] < 1:
            raise Contradiction(f"a window of {span} does not fit in {size} with its padding")
    return tuple(counts)


def einsum(equation: str, shapes: Sequence[Shape]) -> Shape:
    """The shape of an Einstein sum. Sizes under one letter are equal, and those under `...` broadcast."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes) or not all(map(_TERM.fullmatch, [*terms, right])):
        raise Contradiction(f"{brief(equation)} is no equation for {plural(len(shapes), 'operand')}")
    named: dict[str, Size] = {}
    dotted: Shape = ()
    for term, shape in zip(terms, shapes, strict=True):
        head, dots, tail = term.partition("...")
        end = len(shape) - len(tail)
        if end < len(head) or (end > len(head) and not dots):
            raise Contradiction(f"{brief(term)} does not fit {show(shape)}")
        dotted = broadcast(dotted, shape[len(head) : end])
        for letter, size in zip(head + tail, shape[: len(head)] + shape[end:], strict=True):
            named[letter] = agree(named.get(letter, UNKNOWN), size)
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in named if left.count(letter) == 1))
    head, dots, tail = right.partition("...")
    if len(named.keys() & set(head + tail)) != len(head + tail) or (dotted and not dots):
        raise Contradiction(f"{brief(right)} must have the operands' letters only, each once, and their `...`")
    return (*map(named.get, head), *dotted, *map(named.get, tail))


def ceil_div(a: Size, b: Size) -> Size:
    """a / b, rounded up."""
    return (a + b - 1) // b


def _has_unknown(axes: Axes) -> bool:
    return isinstance(axes, Sequence) and not all(map(is_known, axes))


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
    **{f.__name__: f for f in (position, ceil_div, sliced, windows, einsum)},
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
