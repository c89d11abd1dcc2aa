"""A copy between two views of one shape, arranged so that it is quick.

On its own, NumPy walks the whole target in order, with its innermost loop on the target's last axis. That loop is
often only a block long, and the source leaves the cache before the rest of each line is wanted. NumPy also transposes
one element at a time, so a large copy is first offered to the entry points in the group `opreg.copiers`.
"""

import itertools
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

import numpy as np

from opreg import cpu
from opreg.errors import blame
from opreg.model.arrays import Array

Copier = Callable[[Array, Array], bool]  # target, source; False if it cannot

_SMALL = 1 << 16  # bytes; below this, arranging costs more than it saves
_LARGE = 1 << 20  # bytes; below this, a copier is not worth loading
_TILE = 1 << 18  # bytes; a tile of each side stays in the second-level cache
_SHORT = 32  # elements; an innermost loop of up to this many is mostly overhead
_PER_THREAD = 1 << 21  # bytes
_MAX_THREADS = 8


def copy(target: Array, source: Array) -> None:
    if target.nbytes < _SMALL or not _is_plain(target, source):
        np.copyto(target, source)
        return
    order = sorted(range(target.ndim), key=lambda axis: -abs(target.strides[axis]))
    target, source = (np.atleast_1d(array.transpose(order).squeeze()) for array in (target, source))
    copy_share = partial(_copy_share, target, source, _copiers() if target.nbytes >= _LARGE else [])
    threads = min(cpu.cores(), _MAX_THREADS, target.nbytes // _PER_THREAD)
    if threads < 2:
        copy_share((slice(None),))
        return
    shares = _shares(target, source, threads)
    others: list[Future[None]] = []
    with suppress(RuntimeError):  # a pool takes no work once the main thread has ended
        others.extend(_pool(os.getpid()).submit(copy_share, share) for share in shares[1:])
    for share, other in itertools.zip_longest(shares, [None, *others]):
        if other is None or other.cancel():  # no thread has got to it
            copy_share(share)
        else:
            other.result()


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes as long as copying 4 MB. NumPy and the copiers work without Python's lock."""
    return ThreadPoolExecutor(_MAX_THREADS - 1, "opreg-copy")


def _is_plain(target: Array, source: Array) -> bool:
    """Whether moving the bytes is all there is to do."""
    is_alike = (target.shape, target.dtype) == (source.shape, source.dtype)
    return is_alike and target.flags.writeable and not target.dtype.hasobject


@cache
def _copiers() -> list[Copier]:
    from importlib.metadata import entry_points

    copiers = []
    for point in entry_points(group="opreg.copiers"):
        try:
            copiers.append(point.load())
        except Exception as error:
            warnings.warn(str(blame(error, point.name, None, "import")), stacklevel=1)
    return copiers


def _shares(target: Array, source: Array, count: int) -> list[tuple[slice, ...]]:
    """Cuts an axis that is long enough to share evenly, where that leaves the longest runs on both sides."""
    sizes, spans = target.shape, _spans(target, source, target.shape)
    axis = max(range(len(sizes)), key=lambda at: (sizes[at] % count == 0 or sizes[at] > 4 * count, spans[at]))
    cuts = itertools.pairwise(sizes[axis] * at // count for at in range(count + 1))
    return [(*[slice(None)] * axis, slice(start, end)) for start, end in cuts if start < end]


def _copy_share(target: Array, source: Array, copiers: list[Copier], share: tuple[slice, ...]) -> None:
    target, source = target[share], source[share]
    if any(copier(target, source) for copier in copiers):
        return
    # A short run that is dense on both sides moves as one element.
    is_run = (
        target.strides[-1] == source.strides[-1] == target.itemsize and target.ndim > 1 and target.shape[-1] <= _SHORT
    )
    word = np.dtype((np.void, target.itemsize * target.shape[-1])) if is_run else np.dtype((np.void, target.itemsize))
    target, source = target.view(word), source.view(word)
    if is_run:
        target, source = target[..., 0], source[..., 0]
    for tile in _tiles(target, source):
        target[tile] = source[tile]


def _spans(target: Array, source: Array, sizes: Sequence[int]) -> list[int]:
    """How much memory each axis spans on its denser side; -1 for one that cannot be cut."""
    axes = zip(sizes, target.strides, source.strides, strict=True)
    return [size * min(abs(a), abs(b)) if size > 1 else -1 for size, a, b in axes]


def _tiles(target: Array, source: Array) -> list[tuple[slice, ...]]:
    """Halves whichever axis spans the most, until a tile fits the cache."""
    sizes, size = list(target.shape), target.nbytes
    while size > _TILE and max(sizes) > 1:
        spans = _spans(target, source, sizes)
        axis = spans.index(max(spans))
        half = -(-sizes[axis] // 2)
        sizes[axis], size = half, size // sizes[axis] * half
    cuts = [
        [slice(start, start + own) for start in range(0, whole, own)]
        for whole, own in zip(target.shape, sizes, strict=True)
    ]
    return list(itertools.product(*cuts))
