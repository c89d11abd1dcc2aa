"""Runs a Python kernel over the axes that vmap has added."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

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
    spread = _spread(operands, batch)
    for index in np.ndindex(batch.shape):
        key: Any = (*index, ...)  # with the dots, a scalar stays an array
        fill([x[key] for x in spread], [y[key] for y in outputs])


def _spread(operands: Sequence[Array], batch: Batch) -> list[Array]:
    """Views with all the batch's axes."""
    views = []
    for at, x in enumerate(operands):
        full = np.expand_dims(x, tuple(axis for axis, mapped in enumerate(batch.mapped) if not mapped[at]))
        views.append(np.broadcast_to(full, (*batch.shape, *full.shape[len(batch.shape) :])))
    return views
