"""One rearrangement of a tensor, written as a pattern. Its shape and both directions of the copy follow from that."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from opreg.errors import ArgumentError
from opreg.shapes.dims import Shape, Size

if TYPE_CHECKING:
    from opreg.model.arrays import Array


class Blocking:
    """`Blocking("N C1 H W C0", {"N": n, "C": c, "H": h, "W": w}, {"C": 16})`

    `sizes` names the source's axes, in order. An axis in `blocks` is cut into X1 blocks of X0, and filled up with
    zeros. Brackets merge axes into one stored size. A name that stands twice makes a diagonal.
    """

    def __init__(self, stored: str, sizes: Mapping[str, Size], blocks: Mapping[str, Size] = {}) -> None:
        self._groups = [(group or name).split() for group, name in re.findall(r"\(([^)]*)\)|(\w+)", stored)]
        self._sizes, self._blocks = dict(sizes), dict(blocks)
        self._extents = dict(sizes)
        for name, block in blocks.items():
            self._extents |= {f"{name}1": (sizes[name] + block - 1) // block, f"{name}0": block}

    @cached_property
    def source_shape(self) -> Shape:
        return tuple(self._sizes.values())

    @cached_property
    def shape(self) -> Shape:
        return tuple(math.prod(self._extents[name] for name in group) for group in self._groups)

    def check(self) -> None:
        """A pattern that has X0 and no X1 holds a single block."""
        for name, block in self._blocks.items():
            if not any(f"{name}1" in group for group in self._groups) and self._sizes[name] > block:
                raise ArgumentError(f"it holds at most {block} along {name}, not {self._sizes[name]}")

    def pack(self, source: "Array") -> "Array":
        import numpy as np

        from opreg.layouts.copying import copy

        stored = (np.empty if math.prod(self.shape) == source.size else np.zeros)(self.shape, source.dtype)
        for own, theirs in self._pairs(source.reshape(self.source_shape), stored):
            copy(theirs, own)
        return stored

    def unpack(self, stored: "Array") -> "Array":
        import numpy as np

        from opreg.layouts.copying import copy

        source = np.empty(self.source_shape, stored.dtype)
        for own, theirs in self._pairs(source, stored):
            copy(own, theirs)
        return source

    def _pairs(self, source: "Array", stored: "Array") -> Iterator[tuple["Array", "Array"]]:
        """Views of the same elements on both sides: the whole blocks, and each part-filled edge."""
        split_shape, diagonals, order, boxes = self._views
        split = stored.reshape(split_shape)
        for axes in diagonals:
            split = split.diagonal(0, *axes)
            split.flags.writeable = stored.flags.writeable  # NumPy's diagonals are read-only views
        aligned = split.reshape(split.shape + (1,) * (len(order) - split.ndim)).transpose(order)
        for own_box, their_box in boxes:
            theirs = aligned[their_box]
            yield source[own_box].reshape(theirs.shape), theirs

    @cached_property
    def _views(self) -> tuple[list[Size], list[tuple[int, int]], list[int], list[tuple[Any, Any]]]:
        """What `_pairs` needs, and can know with no array."""
        self.check()
        names = [name for group in self._groups for name in group]
        split_shape, diagonals = [self._extents[name] for name in names], []
        for name in [name for name in dict.fromkeys(names) if names.count(name) > 1]:
            diagonals.append((first := names.index(name), names.index(name, first + 1)))
            names = [*(other for other in names if other != name), name]
        order = [
            part for name in self._sizes for part in ((f"{name}1", f"{name}0") if name in self._blocks else (name,))
        ]
        names += [part for part in order if part not in names]
        boxes = [
            ((*(span for span, _ in parts), ...), (*(span for _, spans in parts for span in spans), ...))
            for parts in itertools.product(*map(self._parts, self._sizes))
        ]
        return split_shape, diagonals, list(map(names.index, order)), boxes

    def _parts(self, name: str) -> Sequence[tuple[slice, tuple[Any, ...]]]:
        if name not in self._blocks:
            return [(slice(None), (slice(None),))]
        whole, rest = divmod(self._sizes[name], block := self._blocks[name])
        full = slice(whole * block), (slice(whole), slice(None))
        edge = slice(whole * block, None), (slice(whole, whole + 1), slice(rest))
        return [part for part, size in ((full, whole), (edge, rest)) if size]
