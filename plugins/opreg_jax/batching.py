"""Runs a Python kernel over the axes that vmap has added."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import opreg
from opreg_jax.arrays import Array

Fill: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], None]

_WORTH_ONE_CALL = 8  # items
_BROADCAST = re.compile(r"broadcast\(([\w\s,]+)\)")


class Batch(NamedTuple):
    """The outputs start with these axes, and an operand with those that it is mapped over."""

    shape: tuple[int, ...]  # the outermost vmap first
    mapped: tuple[tuple[bool, ...], ...]  # per axis and operand


def fill_each(fill: Fill, operands: Sequence[Array], outputs: Sequence[Array], batch: Batch) -> None:
    if not batch.shape:
        return fill(operands, outputs)
    spread = _spread(operands, batch)
    for index in np.ndindex(batch.shape):
        fill(_items(spread, index), _items(outputs, index))


def fill_at_once(
    call: opreg.bridging.Call,
    fill: Fill,
    operands: Sequence[Array],
    outputs: Sequence[Array],
    batch: Batch,
) -> bool:
    """One call for the whole batch, if the rule has room for it. Returns whether the outputs are filled.

    A rule speaks only of shapes, and a kernel could still mix the rows of its `*B`. So some items are also run alone.
    """
    if math.prod(batch.shape) < _WORTH_ONE_CALL:
        return False
    leads, places = _leading_ranks(call), call.operands
    moves = [any(axis[at] for axis in batch.mapped) for at in range(len(operands))]
    if leads is None or any(move and at not in leads for at, move in zip(places, moves, strict=True)):
        return False
    spread, depth, rank = _spread(operands, batch), len(batch.shape), max(leads.values())
    whole = [
        np.expand_dims(wide, tuple(range(depth, depth + rank - leads[at]))) if at in leads else x
        for at, x, wide in zip(places, operands, spread, strict=True)
    ]
    try:
        fill(whole, outputs)
    except opreg.OpregError:  # as from a limit on the rank; one by one, a real fault comes up again
        return False
    for index in [[0] * depth, [size // 2 for size in batch.shape], [size - 1 for size in batch.shape]]:
        together = _items(outputs, index)
        fill(_items(spread, index), alone := list(map(np.empty_like, together)))
        if not all(map(_confirms, alone, together)):
            return False
    return True


def _leading_ranks(call: opreg.bridging.Call) -> dict[int, int] | None:
    """For each input whose leading axes lead every output too, how many those are.

    That is `*B` before other sizes, or `*A` and `*B` for `*broadcast(A, B)`. A bare `T[*S]` is not: a softmax has it.
    """
    heads = {str(port.type.items[0]) if port.type.items else "" for port in call.op.outputs}
    if len(heads) != 1 or not (head := heads.pop()).startswith("*"):
        return None
    joined = _BROADCAST.fullmatch(head[1:])
    names = {f"*{name.strip()}" for name in joined[1].split(",")} if joined else {head}
    ranks = {
        at: len(x.shape) - len(port.type.items) + 1
        for at, (x, port) in enumerate(zip(call.tensors, call.ports, strict=True))
        if x is not None and port.type.items and str(port.type.items[0]) in names
    }
    return ranks if ranks and (joined or all(len(call.ports[at].type.items) > 1 for at in ranks)) else None


def _confirms(alone: Array, together: Array) -> bool:
    """Zeros would agree under any scaling. BLAS may add in another order for a batch."""
    if alone.dtype.name not in ("float32", "float64"):
        return bool(alone.any()) and alone.tobytes() == together.tobytes()
    scale = np.abs(alone).max(initial=0)
    return 0 < scale < np.inf and bool(np.abs(alone - together).max() <= 8 * np.finfo(alone.dtype).eps * scale)


def _spread(operands: Sequence[Array], batch: Batch) -> list[Array]:
    """Views with all the batch's axes."""
    views = []
    for at, x in enumerate(operands):
        full = np.expand_dims(x, tuple(axis for axis, mapped in enumerate(batch.mapped) if not mapped[at]))
        views.append(np.broadcast_to(full, (*batch.shape, *full.shape[len(batch.shape) :])))
    return views


def _items(arrays: Sequence[Array], index: Iterable[int]) -> list[Array]:
    key: Any = (*index, ...)  # with the dots, a scalar stays an array
    return [array[key] for array in arrays]
