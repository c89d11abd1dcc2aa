"""`x[key]` and `x[key] = value` on nodes."""

import operator
from typing import Any

import numpy as np

from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Axis, Node
from opreg_akg.refusal import Refused
from opreg_akg.tracing.operands import Traced, node_of
from opreg_akg.tracing.ufuncs import apply, is_float, where


def is_basic(key: Any) -> bool:
    """Whether it gives a view."""
    return not any(map(_is_array, key if isinstance(key, tuple) else (key,)))


def _is_array(entry: Any) -> bool:
    return isinstance(entry, Traced | np.ndarray | list | tuple | range | bool | np.bool_)


def _entries(key: Any, rank: int) -> list[Any]:
    """An entry per axis, with None for each new one. An empty `...` stays: it parts the arrays around it."""
    entries = list(key) if isinstance(key, tuple) else [key]
    dots = [at for at, entry in enumerate(entries) if entry is ...]
    missing = rank - sum(entry is not None and entry is not ... for entry in entries)
    if missing < 0 or len(dots) > 1:
        raise IndexError(f"too many indices for an array of {rank} dimensions")
    at = dots[0] if dots else len(entries)
    return entries if not missing else [*entries[:at], *[slice(None)] * missing, *entries[at + 1 :]]


def _checked(index: int, size: int) -> int:
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for a size of {size}")
    return index % size


def read(source: Node, key: Any) -> Node:
    entries = _entries(key, len(source.shape))
    if is_basic(key):
        return _slice(source, entries)
    # The slices go first. With an array in the key, a lone int counts as an array too.
    picks = [entry is not None and entry is not ... and not isinstance(entry, slice) for entry in entries]
    sliced = _slice(source, [slice(None) if pick else entry for entry, pick in zip(entries, picks, strict=True)])
    per_axis = [(entry, pick) for entry, pick in zip(entries, picks, strict=True) if entry is not ...]
    chosen = {axis: position(entry, sliced.shape[axis]) for axis, (entry, pick) in enumerate(per_axis) if pick}
    picked = np.broadcast_shapes(*(index.shape for index, _ in chosen.values()))
    places = [at for at, pick in enumerate(picks) if pick]
    first = min(chosen) if places[-1] - places[0] == len(places) - 1 else 0
    others = [axis for axis in range(len(sliced.shape)) if axis not in chosen]
    shape = (
        *(sliced.shape[axis] for axis in others[:first]),
        *picked,
        *(sliced.shape[axis] for axis in others[first:]),
    )
    indices = {axis: counter(shape, at if at < first else at + len(picked)) for at, axis in enumerate(others)}
    for axis, (index, _) in chosen.items():
        indices[axis] = ir.reshape(index, (*index.shape, *[1] * (len(others) - first)))
    guards = [guard for _, own in chosen.values() for guard in own]
    return ir.gather(sliced, [indices[axis] for axis in sorted(indices)], shape, guards)


def counter(shape: tuple[int, ...], axis: int) -> Node:
    """Each element's own index along the axis."""
    return ir.view(ir.iota(shape[axis]), shape, [Axis(axis)])


def position(index: Any, size: int) -> tuple[Node, list[Node]]:
    """Indices counted from the front, and the guard that fails a call in which one is out of range."""
    if not isinstance(index, Traced):
        array = np.asarray(index) if np.size(index) else np.asarray(index, np.int64)
        if array.dtype.kind == "b" and array.shape == (size,):
            array = np.flatnonzero(array)
        if array.dtype.kind in "iu":
            for edge in (array.min(), array.max()) if array.size else ():
                _checked(int(edge), size)
            return node_of(array.astype(np.int64) % max(size, 1)), []
    node = node_of(index)
    if node.dtype == "bool":
        raise Refused("data-dependent", "a mask selects a number of elements that depends on data; use np.where")
    if is_float(node.dtype):
        raise IndexError("arrays used as indices must be of integer type")
    node, low = ir.cast(node, "int64"), 0 if node.dtype.startswith("u") else -size
    # One of these is negative for an index outside. Unlike truths, they need not be narrowed to be gathered.
    margins = apply("bitwise_or", apply("subtract", node, low), apply("subtract", size - 1, node))
    outside = apply("less", ir.reduce("bitwise_or", margins, range(len(node.shape))), 0)
    guard = ir.guard(outside, f"an index is out of bounds for a size of {size}")
    return where(apply("less", node, 0), apply("add", node, size), node), [guard]


def _slice(source: Node, entries: list[Any]) -> Node:
    shape: list[int] = []
    axes: list[Axis] = []
    for entry in entries:
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            kept = range(source.shape[len(axes)])[entry]
            axes.append(Axis(len(shape), kept.start, kept.step))
            shape.append(len(kept))
        elif entry is not ...:
            axes.append(Axis(None, _checked(operator.index(entry), source.shape[len(axes)])))
    return ir.view(source, shape, axes)


def write(target: Node, key: Any, value: Any) -> Node:
    """The target with those elements replaced."""
    new = node_of(value, target.dtype)
    if isinstance(key, Traced) and key.node.dtype == "bool" and key.node.shape == target.shape and new.size == 1:
        return where(key.node, ir.reshape(new, ()), target)
    if not is_basic(key):
        raise Refused("unknown-call", "assignment through an array of indices is not compiled")
    entries = _entries(key, len(target.shape))
    hole = _slice(target, entries).shape
    if len(new.shape) > len(hole):
        new = ir.reshape(new, probe(new.shape).reshape(new.shape[len(new.shape) - len(hole) :]).shape)
    np.broadcast_to(probe(new.shape), hole)
    own = [entry for entry in entries if entry is not None and entry is not ...]
    spans = [
        range(size)[entry] if isinstance(entry, slice) else range(_checked(entry, size), size)[:1]
        for entry, size in zip(own, target.shape, strict=True)
    ]
    return (
        _replace(target, spans, ir.reshape(ir.broadcast(new, hole), list(map(len, spans))), 0) if all(spans) else target
    )


def _replace(old: Node, spans: list[range], new: Node, axis: int) -> Node:
    """`old` is already cut down to the spans of the axes before this one."""
    if axis == len(spans):
        return new
    span, size = spans[axis], old.shape[axis]
    middle = _replace(_along(old, axis, span), spans, new, axis + 1)
    if span.step == 1 or len(span) == 1:
        start, stop = span[0], span[-1] + 1
        return ir.concat([ir.narrow(old, axis, 0, start), middle, ir.narrow(old, axis, stop, size - stop)], axis)
    if span.step > 0 and size == len(span) * span.step:  # every k-th element: give k an axis of its own
        shape = (*old.shape[:axis], len(span), span.step, *old.shape[axis + 1 :])
        grouped, rest = ir.reshape(old, shape), span.step - span.start - 1
        parts = [
            ir.narrow(grouped, axis + 1, 0, span.start),
            ir.reshape(middle, (*shape[: axis + 1], 1, *shape[axis + 2 :])),
        ]
        return ir.reshape(ir.concat([*parts, ir.narrow(grouped, axis + 1, span.start + 1, rest)], axis + 1), old.shape)
    sources = np.arange(size)
    sources[list(span)] = size + np.arange(len(span))
    return read(ir.concat([old, middle], axis), (slice(None),) * axis + (sources,))


def _along(node: Node, axis: int, span: range) -> Node:
    axes = [Axis(at, span.start, span.step) if at == axis else Axis(at) for at in range(len(node.shape))]
    return ir.view(node, (*node.shape[:axis], len(span), *node.shape[axis + 1 :]), axes)


def probe(shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    """An array of this shape with no memory behind it, on which NumPy can check arguments and work out shapes."""
    return np.ndarray(shape, np.bool_, b"\0", strides=(0,) * len(shape))
