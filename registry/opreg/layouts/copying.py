"""A copy between two views of one shape, arranged so that NumPy does it quickly.

On its own, NumPy walks the whole target in order, with its innermost loop on the target's last axis. That loop is
often only a block long, and the source leaves the cache before the rest of each line is wanted.
"""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from opreg.model.arrays import Array

_SMALL = 1 << 16  # bytes; below this, arranging costs more than it saves
_TILE = 1 << 18  # bytes; a tile of each side stays in the second-level cache
_SHORT = 32  # elements; an innermost loop of up to this many is mostly overhead
_PER_THREAD = 1 << 21  # bytes


def copy(target: Array, source: Array) -> None:
    if target.nbytes < _SMALL or target.dtype != source.dtype or target.dtype.hasobject:
        np.copyto(target, source)
        return
    order = sorted(range(target.ndim), key=lambda axis: -abs(target.strides[axis]))
    target, source = (np.atleast_1d(array.transpose(order).squeeze()) for array in (target, source))
    # A short run that is dense on both sides moves as one element.
    is_run = (
        target.strides[-1] == source.strides[-1] == target.itemsize and target.ndim > 1 and target.shape[-1] <= _SHORT
    )
    word = np.dtype((np.void, target.itemsize * target.shape[-1])) if is_run else np.dtype((np.void, target.itemsize))
    target, source = target.view(word), source.view(word)
    if is_run:
        target, source = target[..., 0], source[..., 0]
    tiles = _tiles(target, source)

    def copy_tiles(own: list[tuple[slice, ...]]) -> None:
        for tile in own:
            target[tile] = source[tile]

    threads = min(os.cpu_count() or 1, 8, target.nbytes // _PER_THREAD)
    if threads < 2:
        copy_tiles(tiles)
        return
    with ThreadPoolExecutor(threads) as pool:  # NumPy copies without Python's lock
        shares = [tiles[len(tiles) * at // threads : len(tiles) * (at + 1) // threads] for at in range(threads)]
        list(pool.map(copy_tiles, shares))


def _tiles(target: Array, source: Array) -> list[tuple[slice, ...]]:
    """Halves whichever axis spans the most memory on its denser side, until a tile fits the cache."""
    sizes, size = list(target.shape), target.nbytes
    steps = [min(abs(a), abs(b)) for a, b in zip(target.strides, source.strides, strict=True)]
    while size > _TILE and max(sizes) > 1:
        axis = max(range(len(sizes)), key=lambda at: (sizes[at] > 1, sizes[at] * steps[at]))
        half = -(-sizes[axis] // 2)
        sizes[axis], size = half, size // sizes[axis] * half
    spans = [
        [slice(start, start + own) for start in range(0, whole, own)]
        for whole, own in zip(target.shape, sizes, strict=True)
    ]
    return list(itertools.product(*spans))
