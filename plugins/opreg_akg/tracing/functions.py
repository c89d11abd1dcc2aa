"""NumPy's functions that move or choose elements."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opreg_akg.ir import graph as ir
from opreg_akg.refusal import Refused
from opreg_akg.tracing import indexing, ufuncs
from opreg_akg.tracing.indexing import counter, probe
from opreg_akg.tracing.operands import WEAK, Traced, kind_of, name_of, node_of, promote
from opreg_akg.tracing.tensor import FUNCTIONS, Tensor, implements, tensor

Axes = int | Sequence[int]

FUNCTIONS[np.shape] = lambda a: a.shape
FUNCTIONS[np.ndim] = lambda a: a.ndim
FUNCTIONS[np.size] = lambda a, axis=None: np.size(probe(a.shape), axis)
FUNCTIONS[np.result_type] = lambda *items: np.result_type(*(i.dtype if isinstance(i, Traced) else i for i in items))
FUNCTIONS[np.iscomplexobj] = lambda x: False
FUNCTIONS[np.real] = lambda val: val.real
FUNCTIONS[np.imag] = lambda val: val.imag
FUNCTIONS[np.copy] = lambda a: Tensor(a.node, is_array=True)
FUNCTIONS[np.astype] = lambda x, dtype, copy=True: x.astype(dtype, copy=copy)


def _along(axis: int, entry: Any) -> tuple[Any, ...]:
    return (slice(None),) * axis + (entry,)


# Shapes


@implements(np.reshape)
def reshape(a: Tensor, shape: Any) -> Tensor:
    return a.alias(partial(ir.reshape, shape=probe(a.shape).reshape(shape).shape), is_view=False)


FUNCTIONS[np.ravel] = lambda a: reshape(a, -1)


def _keeping_order(function: Any, a: Tensor, *args: Any, **keywords: Any) -> Tensor:
    """For those that only add or drop sizes of 1."""
    return a.alias(partial(ir.reshape, shape=function(probe(a.shape), *args, **keywords).shape))


FUNCTIONS.update({f: partial(_keeping_order, f) for f in (np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d)})


@implements(np.transpose)
def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    probe(a.shape).transpose(axes)
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return a.alias(partial(ir.transpose, order=list(order)))


def _reordering(function: Any, a: Tensor, *args: Any, **keywords: Any) -> Tensor:
    """For those that permute axes. Each axis of the probe has its own number as its size."""
    return transpose(a, function(probe(tuple(range(a.ndim))), *args, **keywords).shape)


FUNCTIONS.update({f: partial(_reordering, f) for f in (np.swapaxes, np.moveaxis, np.rollaxis, np.matrix_transpose)})


@implements(np.broadcast_to)
def broadcast_to(array: Tensor, shape: Any) -> Tensor:
    return array.alias(partial(ir.broadcast, shape=np.broadcast_to(probe(array.shape), shape).shape))


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Tensor, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(broadcast_to(tensor(array), shape) for array in arrays)


@implements(np.flip)
def flip(m: Tensor, axis: Axes | None = None) -> Tensor:
    flipped = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if at in flipped else 1) for at in range(m.ndim))]


@implements(np.tile)
def tile(A: Tensor, reps: Axes) -> Tensor:
    counts = tuple(reps) if isinstance(reps, Sequence) else (reps,)
    rank = max(len(counts), A.ndim)
    pairs = list(zip(((1,) * rank + counts)[-rank:], ((1,) * rank + A.shape)[-rank:], strict=True))
    spaced = ir.reshape(A.node, [size for _, own in pairs for size in (1, own)])
    return Tensor(ir.reshape(ir.broadcast(spaced, sum(pairs, ())), list(map(math.prod, pairs))))


@implements(np.repeat)
def repeat(a: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    a, axis = (a.flatten(), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if not isinstance(repeats, int):
        return a[_along(axis, np.repeat(np.arange(a.shape[axis]), np.asarray(repeats)))]
    before, size, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    spread = broadcast_to(a[_along(axis + 1, None)], (*before, size, repeats, *after))
    return Tensor(ir.reshape(spread.node, (*before, size * repeats, *after)))


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Tensor, window_shape: Axes, axis: Any = None) -> Tensor:
    shape = np.lib.stride_tricks.sliding_window_view(probe(x.shape), window_shape, axis).shape
    slid = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    indices = [counter(shape, at) for at in range(x.ndim)]
    for window, at in enumerate(slid, x.ndim):
        indices[at] = ufuncs.apply("add", indices[at], counter(shape, window))
    return x.alias(lambda node: ir.gather(node, indices, shape, []))


# Joining and splitting


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0, *, dtype: Any = None) -> Tensor:
    parts = [tensor(array) if axis is not None else tensor(array).flatten() for array in arrays]
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    if len({(part.ndim, *part.shape[:axis], *part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ValueError(f"the shapes {[part.shape for part in parts]} do not join along axis {axis}")
    name = promote(*parts) if dtype is None else name_of(dtype)
    return Tensor(ir.concat([node_of(part, name) for part in parts], axis))


FUNCTIONS[np.stack] = lambda arrays, axis=0, dtype=None: concatenate(
    [np.expand_dims(tensor(a), axis) for a in arrays], axis, dtype=dtype
)
FUNCTIONS[np.vstack] = lambda tup: concatenate([np.atleast_2d(a) for a in tup])
FUNCTIONS[np.hstack] = lambda tup: concatenate([np.atleast_1d(a) for a in tup], int(np.ndim(tup[0]) > 1))


def _split(function: Any, ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    axis = normalize_axis_index(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, None]
    else:
        cuts = [0, *itertools.accumulate(map(len, function(probe((ary.shape[axis],)), indices_or_sections)))]
    return [ary[_along(axis, slice(*pair))] for pair in itertools.pairwise(cuts)]


FUNCTIONS.update({f: partial(_split, f) for f in (np.split, np.array_split)})


@implements(np.roll)
def roll(a: Tensor, shift: Axes, axis: Axes | None = None) -> Tensor:
    if axis is None:
        return Tensor(ir.reshape(roll(a.flatten(), shift, 0).node, a.shape))
    for by, along in np.broadcast(shift, axis):
        along = normalize_axis_index(along, a.ndim)
        cut = -int(by) % max(a.shape[along], 1)
        a = concatenate([a[_along(along, slice(cut, None))], a[_along(along, slice(cut))]], along)
    return a


@implements(np.pad)
def pad(array: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Tensor:
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap") or np.ndim(constant_values):
        raise Refused("unknown-call", "np.pad is compiled for one constant, and for modes that repeat elements")
    for axis, (before, after) in enumerate(widths):
        sources = np.pad(np.arange(array.shape[axis]), (before, after), mode)  # type: ignore[call-overload]
        if mode == "constant":
            shapes = [(*array.shape[:axis], width, *array.shape[axis + 1 :]) for width in (before, after)]
            left, right = (full_like(array, constant_values, shape=shape) for shape in shapes)
            array = concatenate([left, array, right], axis)
        elif before or after:
            array = array[_along(axis, sources)]
    return Tensor(array.node)


# Choosing


@implements(np.where)
def where(condition: Any, *choices: Any) -> Tensor:
    if len(choices) != 2:
        raise Refused("data-dependent", "np.where with one argument has a size that depends on data")
    dtype = promote(*choices)
    return Tensor(ufuncs.where(node_of(condition), *(node_of(choice, dtype) for choice in choices)), is_array=True)


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if (a := tensor(a)).dtype.kind in "iu":  # a Python int beyond the dtype limits nothing
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    samples = [x if x is None or type(x) in WEAK else np.empty(0, kind_of(x)) for x in (a, low, high)]
    a = tensor(a, name_of(np.clip(*samples).dtype))
    raised: Any = Tensor(a.node) if low is None else np.maximum(a, low)
    clipped = raised if high is None else np.minimum(raised, high)
    if clipped.node is not a.node and ufuncs.is_float(a.node.dtype):  # at a bound, its gradient is not a tie's
        parts = a, -math.inf if low is None else low, math.inf if high is None else high
        clipped.node.origin = ir.Origin(
            "clip", tuple(ir.broadcast(node_of(x, a.node.dtype), clipped.shape) for x in parts)
        )
    return clipped


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    a, axis = (tensor(a).flatten(), 0) if axis is None else (tensor(a), normalize_axis_index(axis, np.ndim(a)))
    indices = indices if isinstance(indices, Traced) else np.asarray(indices)
    indices = indices.astype(np.int64) if indices.dtype == np.bool_ or mode != "raise" else indices
    if mode != "raise":
        indices = {"wrap": lambda: indices % a.shape[axis], "clip": lambda: indices.clip(0, a.shape[axis] - 1)}[mode]()
    return a[_along(axis, indices)]


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Tensor:
    source, axis = node_of(arr), normalize_axis_index(axis, np.ndim(arr))
    if np.ndim(indices) != len(source.shape):
        raise ValueError("the indices and the array must have the same number of dimensions")
    index, guards = indexing.position(indices, source.shape[axis])
    shape = np.broadcast_shapes(index.shape, (*source.shape[:axis], 1, *source.shape[axis + 1 :]))
    return Tensor(
        ir.gather(source, [index if at == axis else counter(shape, at) for at in range(len(shape))], shape, guards)
    )


def _triangle(keeps: Any, m: Tensor, k: int = 0) -> Tensor:
    shape = m.shape[-2:] if m.ndim > 1 else m.shape * 2
    return where(keeps(Tensor(counter(shape, 1)) - Tensor(counter(shape, 0)), k), m, np.zeros((), m.dtype))


FUNCTIONS[np.tril], FUNCTIONS[np.triu] = partial(_triangle, np.less_equal), partial(_triangle, np.greater_equal)


# Filling and rounding


@implements(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    value = tensor(np.asarray(fill_value) if type(fill_value) in WEAK else fill_value, name_of(dtype or a.dtype))
    return Tensor(broadcast_to(value, a.shape if shape is None else shape).node, is_array=True)


FUNCTIONS[np.zeros_like] = FUNCTIONS[np.empty_like] = lambda a, *rest, **keywords: full_like(a, 0, *rest, **keywords)
FUNCTIONS[np.ones_like] = lambda a, *rest, **keywords: full_like(a, 1, *rest, **keywords)


@implements(np.round, np.around)
def round_(a: Tensor, decimals: int = 0) -> Any:
    if not ufuncs.is_float(a.node.dtype):
        if decimals < 0 or a.node.dtype == "bool":
            raise Refused("dtype", f"this rounding of {a.dtype} is not compiled")
        return Tensor(a.node)
    scale = 10.0 ** abs(decimals)
    return np.rint(a) if not decimals else np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@implements(np.nan_to_num)
def nan_to_num(x: Tensor, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    if x.dtype.kind != "f":
        return Tensor(x.node)
    high, low = np.finfo(x.dtype).max if posinf is None else posinf, np.finfo(x.dtype).min if neginf is None else neginf
    filled = (tensor(value, x.node.dtype) for value in (nan, high, low))
    return where(np.isnan(x), next(filled), where(x == np.inf, next(filled), where(x == -np.inf, next(filled), x)))
