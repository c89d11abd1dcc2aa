"""Runs a Python kernel over the axes that vmap has added."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import NamedTuple, TypeAlias

from opreg_jax.arrays import Array

Fill: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], None]


class Batch(NamedTuple):
    """The outputs start with these axes, and an operand with those that it is mapped over."""

    shape: tuple[int, ...]  # the outermost vmap first
    mapped: tuple[tuple[bool, ...], ...]  # per axis and operand


def fill_each(fill: Fill, operands: Sequence[Array], outputs: Sequence[Array], batch: Batch) -> None:
    """One call per item. A rule speaks only of shapes, so even under `T[*B, D]` a kernel may mix the rows."""
    if not batch.shape:
        return fill(operands, outputs)
    size, mapped, count = batch.shape[0], batch.mapped[0], len(operands)
    columns = [_items(x) if is_mapped else repeat(x, size) for x, is_mapped in zip(operands, mapped, strict=True)]
    inner = Batch(batch.shape[1:], batch.mapped[1:])
    for item in zip(*columns, *map(_items, outputs), strict=True):
        fill_each(fill, item[:count], item[count:], inner)


def _items(array: Array) -> Iterable[Array]:
    """Views along the first axis. A scalar stays an array."""
    return array if array.ndim > 1 else (array[at, ...] for at in range(len(array)))
