"""Loop variables, and indices that are linear in them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple


class Loop:
    """A loop from 0 to `extent`. It is one factor of a dimension, which `key` names."""

    __slots__ = ("extent", "key", "position")

    def __init__(self, extent: int, key: Hashable, position: int) -> None:
        self.extent, self.key, self.position = extent, key, position


class Affine(NamedTuple):
    """offset + the sum of coefficient * term. A term is a Loop, or a value that has an `extent` as well."""

    terms: tuple[tuple[Any, int], ...] = ()
    offset: int = 0

    def coefficient(self, term: Any) -> int:
        return next((scale for own, scale in self.terms if own is term), 0)

    def bounds(self) -> tuple[int, int]:
        reaches = [scale * (term.extent - 1) for term, scale in self.terms]
        return self.offset + sum(min(reach, 0) for reach in reaches), self.offset + sum(
            max(reach, 0) for reach in reaches
        )


def combine(parts: Iterable[tuple[Affine, int]], offset: int = 0) -> Affine:
    """offset + the sum of scale * part."""
    terms: dict[Any, int] = {}
    for part, scale in parts:
        offset += scale * part.offset
        for term, own in part.terms:
            terms[term] = terms.get(term, 0) + scale * own
    return Affine(tuple([(term, scale) for term, scale in terms.items() if scale]), offset)


def strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[at + 1 :]) for at in range(len(shape))]


def flatten(index: Sequence[Affine], shape: Sequence[int]) -> Affine:
    return combine(zip(index, strides(shape), strict=True))


def over(loops: Sequence[Loop], offset: int = 0) -> Affine:
    """The index that counts through these nested loops."""
    return Affine(tuple(zip(loops, strides([loop.extent for loop in loops]), strict=True)), offset)


class Split(Exception):
    """A loop has to become two, the inner of this extent, for an index to stay linear."""

    def __init__(self, loop: Loop, inner: int) -> None:
        self.loop, self.inner = loop, inner


def unflatten(flat: Affine, shape: Sequence[int]) -> tuple[Affine, ...] | None:
    """The index into `shape` of a row-major position; None if that is not linear. May raise Split."""
    steps = strides(shape)
    terms: list[list[tuple[Any, int]]] = [[] for _ in shape]
    for term, scale in flat.terms:
        at = next((at for at, step in enumerate(steps) if step <= abs(scale) and shape[at] > 1), None)
        if at is None or scale % steps[at]:
            return None
        step = scale // steps[at]
        if abs(step) * (term.extent - 1) >= shape[at]:
            inner, rest = divmod(shape[at], abs(step))
            if rest or inner < 2 or term.extent % inner or not isinstance(term, Loop):
                return None
            raise Split(term, inner)
        terms[at].append((term, step))
    index = [
        Affine(tuple(own), flat.offset // step % size) for own, step, size in zip(terms, steps, shape, strict=True)
    ]
    fits = all(low >= 0 and high < size for (low, high), size in zip(map(Affine.bounds, index), shape, strict=True))
    return tuple(index) if fits else None
