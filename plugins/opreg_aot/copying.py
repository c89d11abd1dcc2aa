"""A native copy between two views that are dense along different axes, for `opreg.layouts`.

The tensor goes in blocks that fit the cache. A block is gathered into one buffer, transposed into another, and
scattered from there, so that memory is only touched in long runs. Shapes and strides come as tables of offsets, and
one kernel serves them all.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import opreg
from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library
from opreg_aot.toolchain import NoCompiler
from opreg_aot.transposing import TILE_SHAPES, VECTOR, Tile

Array: TypeAlias = np.ndarray[Any, Any]
Sizes: TypeAlias = Sequence[int]

_BLOCK = 1 << 17  # bytes; two buffers of this size stay in the second-level cache
_RUNS = (4096, 2048, 1024, 512, 256)  # bytes; the first that such a block can have on both sides is taken
_LINE = 64  # bytes
_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 4)


class _Axis(NamedTuple):
    size: int
    to: int  # strides, in bytes
    source: int


class _Plan(NamedTuple):
    tile: Tile
    offsets: Array  # the tables, one after the other
    tables: Array  # the address where each starts, and where the last ends
    buffer_size: int
    runs_and_steps: tuple[int, ...]


def copy(target: Array, source: Array) -> bool:
    """For arrays of one shape and dtype that share no memory. False, with nothing written, leaves it to NumPy."""
    plan = _plan(target.shape, target.strides, source.strides, target.itemsize)
    if plan is None or (kernel := _kernel(plan.tile)) is None:
        return False
    buffers = np.empty(2 * plan.buffer_size + _LINE, np.uint8)
    first = _round_up(buffers.ctypes.data, _LINE)
    addresses = target.ctypes.data, source.ctypes.data, first, first + plan.buffer_size, plan.tables.ctypes.data
    kernel(*addresses, *plan.runs_and_steps)
    return True


@cache
def _kernel(tile: Tile) -> Callable[..., None] | None:
    try:
        library = compile_library(Job("layout copy", generated={"copy.c": tile.source()}), Library)
    except (NoCompiler, opreg.OpregError, OSError):  # a conversion needs neither a compiler nor a cache
        return None
    return _ENTRY(library.require("copy", library.path))


@lru_cache(maxsize=64)
def _plan(shape: Sizes, to_strides: Sizes, from_strides: Sizes, itemsize: int) -> _Plan | None:
    axes = _merged(shape, to_strides, from_strides)
    if 0 in shape or not axes:
        return None
    if axes[-1].to == axes[-1].source == itemsize:  # a run that is dense on both sides moves as one item
        itemsize *= axes.pop().size
    if itemsize not in TILE_SHAPES or not axes:
        return None
    shape, to_strides, from_strides = zip(*axes, strict=True)
    to_chain, from_chain = (_dense_chain(shape, strides, itemsize) for strides in (to_strides, from_strides))
    if not (to_chain and from_chain):
        return None
    block = _block(shape, (to_chain, from_chain), itemsize)
    after, to_run, scatter = _buffer(block, shape, to_chain, from_strides, itemsize)
    before, from_run, gather = _buffer(block, shape, from_chain, to_strides, itemsize)
    reach = max(size * stride for strides in (after, before) for size, stride in zip(block, strides, strict=True))
    # Tiles that write whole vectors, in long runs, need no buffer after them.
    if is_direct := itemsize >= VECTOR or (max(scatter) == 1 and block[to_chain[0]] * itemsize >= VECTOR):
        after, to_run = to_strides, 0

    inner = _merged(block, after, before)
    rows, columns = inner[-1], next(axis for axis in inner if axis.source == itemsize)
    height, width = map(min, (rows.size, columns.size), TILE_SHAPES[itemsize])
    # Columns that lie side by side are written in order, so each overwrites the excess of the one before.
    written = VECTOR if columns is inner[-2] else height * itemsize
    tables = [
        _offsets(axes, block),
        _offsets(_merged(gather, before, from_strides)),
        _offsets(inner, [height if axis is rows else width if axis is columns else 1 for axis in inner]),
        _offsets(_merged(scatter, to_strides, after))[: 0 if is_direct else None],
    ]
    offsets = np.concatenate(tables)
    starts = offsets.ctypes.data + np.cumsum([0, *(table.nbytes for table in tables)])
    tile = Tile(itemsize, height, width, min(written, VECTOR))
    return _Plan(tile, offsets, starts, _round_up(reach + VECTOR, _LINE), (to_run, from_run, columns.to, rows.source))


def _merged(shape: Sizes, to_strides: Sizes, from_strides: Sizes) -> list[_Axis]:
    """The fewest axes that say the same, with the target's innermost last."""
    axes: list[_Axis] = []
    for axis in sorted(map(_Axis, shape, to_strides, from_strides), key=lambda axis: -abs(axis.to)):
        if axis.size == 1:
            continue
        if axes and (axes[-1].to, axes[-1].source) == (axis.size * axis.to, axis.size * axis.source):
            axis = axis._replace(size=axis.size * axes.pop().size)
        axes.append(axis)
    return axes


def _dense_chain(shape: Sizes, strides: Sizes, itemsize: int) -> list[int]:
    """The axes along which one side has no gaps, from the innermost."""
    chain = []
    while itemsize in strides:
        chain.append(strides.index(itemsize))
        itemsize *= shape[chain[-1]]
    return chain


def _block(shape: Sizes, chains: Sequence[Sizes], itemsize: int) -> list[int]:
    for run in _RUNS:
        block = [1] * len(shape)
        for chain in chains:
            wanted = run // itemsize
            for axis in chain:
                even = -(-shape[axis] // -(-shape[axis] // wanted))  # since the last block overlaps the one before
                whole_tiles = _round_up(even, TILE_SHAPES[itemsize][0]) if axis == chain[0] else even
                block[axis] = max(block[axis], min(whole_tiles, shape[axis]))
                if block[axis] < shape[axis]:
                    break
                wanted = -(-wanted // shape[axis])
        if math.prod(block) * itemsize <= _BLOCK:
            break
    return block


def _buffer(block: Sizes, shape: Sizes, chain: Sizes, other: Sizes, itemsize: int) -> tuple[Sizes, int, Sizes]:
    """The strides of one side's buffer, the bytes in a run, and how many runs there are along each axis.

    Outside the run, the axes have the other side's order, so that more of them merge for the transposition.
    """
    strides, counts, run = [0] * len(block), list(block), itemsize
    for axis in chain:
        strides[axis], counts[axis], run = run, 1, run * block[axis]
        if block[axis] < shape[axis]:
            break
    step = run + _LINE * (run % 256 == 0)  # or a tile's rows would crowd into a few sets of the cache
    for axis in sorted(range(len(block)), key=lambda axis: abs(other[axis])):
        if not strides[axis]:
            strides[axis], step = step, step * block[axis]
    return strides, run, counts


def _offsets(axes: Sequence[_Axis], pieces: Sizes = ()) -> Array:
    """Where each piece starts on both sides. The last on an axis moves back until it is whole."""
    offsets = np.zeros((1, 2), np.int64)
    for axis, piece in zip(axes, pieces or [1] * len(axes), strict=True):
        starts = np.minimum(np.arange(0, axis.size, piece), max(axis.size - piece, 0))
        offsets = (offsets[:, None] + np.outer(starts, (axis.to, axis.source))).reshape(-1, 2)
    return offsets


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
