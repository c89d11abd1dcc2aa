"""Draws sizes, shapes and attribute values: afresh, or near those that a case already has."""

import math
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

_SIZE_LIMITS = (4, 4, 9, 19, 40, 140)  # past the widths of vectors and of unrolled loops
_MAX_RANK = 5  # that a shape is grown to
_FLOATS = (1.0, 0.5, 2.0, 0.25, 0.125, 3.0, 1.5)  # exact in every dtype, since the native ABI passes float32


class Draws:
    """With Hypothesis's Random, every choice shrinks towards the first one that is written here."""

    def __init__(self, random: Random, known: Iterable[Any] = ()) -> None:
        self._random = random
        known = list(known)
        self._lists = [value for value in known if type(value) is tuple and all(type(n) is int for n in value)]
        self._numbers = [value for value in known if type(value) is int] + [n for own in self._lists for n in own]

    def between(self, low: int, high: int) -> int:
        return self._random.randint(low, high)

    def among(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def one_in(self, times: int) -> bool:
        return self.between(1, times) == times

    def size(self) -> int:
        if self.one_in(8):  # at the edge of a vector or a tile
            return (1 << self.between(2, 7)) + self.among((0, 1, -1))
        return self.between(1, self.among(_SIZE_LIMITS))

    def large_size(self, most: int) -> int:
        high = max(most >> self.among((6, 4, 2, 0)), _SIZE_LIMITS[-1])
        return self.between(high // 2, high)

    def shape(self) -> tuple[int, ...]:
        return tuple(self.size() for _ in range(self.among((0, 1, 1, 1, 2, 2, 2, 3, 3, 4))))

    def size_near(self, size: int) -> int:
        a, b = (abs(self.among([*self._numbers, 1])) for _ in range(2))
        divisors = [n for n in range(1, min(a, 16) + 1) if a % n == 0] or [1]
        return self.among(
            (self.between(1, 5), size // 2, size + 1, a, a * b, a + b, a // self.among(divisors), *divisors[-2:])
        )

    def shape_near(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        start = list(map(abs, self.among([shape, self.among([*self._lists, shape])[:_MAX_RANK]])))
        at = self.between(0, max(len(start) - 1, 0))
        match self.between(0, 7):
            case 0:
                return tuple(self.between(1, 6) for _ in range(min(self._length(), _MAX_RANK)))
            case 1:
                return tuple(start[at:])
            case 2:
                return tuple(self.among((size, size, 1)) for size in start)
            case 3 if len(start) < _MAX_RANK:
                return (*start[:at], self.between(1, 6), *start[at:])
            case 4:
                return tuple(self.between(1, max(size, 1)) for size in start)
            case 5 | 6 if start:
                start[at] = self.size_near(start[at])
        return tuple(start)

    def integer(self) -> int:
        return self.among((self.among((1, 0, 2, -1, 3, -2, 4, -3)),) * 3 + (self.size_near(1),))

    def real(self, like: float | None = None) -> float:
        """With the sign of `like`: a default often tells what makes sense, as for an epsilon."""
        return math.copysign(self.among(_FLOATS), like or self.among((1, 1, -1)))

    def integers(self, near: Any = None) -> tuple[int, ...]:
        """Lists such as strides, pads, axes, an order, a new shape, or the parts of a size."""
        length, shape = self._length(), list(self.among([*self._lists, ()]))
        match self.between(0, 7):
            case 0:
                return tuple(self.between(1, 3) for _ in range(length))
            case 1:
                return tuple(self.between(0, 2) for _ in range(length))
            case 2:
                return self._shuffled(range(length))
            case 3:
                axes = self._shuffled(range(len(shape)))[: self.between(1, max(len(shape), 1))]
                return tuple(axis - self.among((0, len(shape))) for axis in axes)
            case 4:
                at = self.between(0, len(shape))
                return self._shuffled([*shape[:at], self.among((math.prod(shape[at:]), -1))])
            case 5:
                cuts = sorted(self.between(0, abs(total)) for total in [self.among([*self._numbers, 1])] * length)
                return tuple(b - a for a, b in zip([0, *cuts], [*cuts[:-1], self.among([*shape, 1])], strict=False))
            case 6 if near:
                at = self.between(0, len(near) - 1)
                return (*near[:at], self.integer(), *near[at + 1 :])
        return tuple(self.integer() for _ in range(length))

    def value(self, type_: str, near: Any = None) -> Any:
        """For an attribute of this type. Text without choices is left as it is, since any other would mean nothing."""
        if type_ in ("list[int]", "list[number]"):
            return self.integers(near if type_ == "list[int]" else None)
        if type_.startswith("list["):
            return tuple(self.value(type_[5:-1]) for _ in range(self._length()))
        if type_ == "bool":
            return self.one_in(2)
        if type_ in ("float", "number"):
            return self.real(near)
        if type_ == "int":
            return self.integer()
        return {"str": "text", "dtype": "float32", "any": 1}[type_] if near is None else near

    def within(self, low: float, high: float, like: Any) -> Any:
        if isinstance(like, tuple):
            return tuple(self.within(low, high, item) for item in like)
        if isinstance(like, float):
            return low + (high - low) * self.between(0, 16) / 16
        return type(like)(self.between(math.ceil(low), max(math.floor(high), math.ceil(low))))

    def _length(self) -> int:
        rank = len(self.among(self._lists or [()]))
        length = min(self.among((rank, rank, 2 * rank, max(rank - 2, 0), rank + 2, self.between(0, 4))), 8)
        return length or int(not self.one_in(8))  # an empty list meets most rules, and shows little

    def _shuffled(self, items: Iterable[int]) -> tuple[int, ...]:
        left = list(items)
        return tuple(left.pop(self.between(0, len(left) - 1)) for _ in range(len(left)))
