"""What a compiled rule calls to compare and combine sizes that may not be known.

A comparison is true, false, or raises Undecided. Two sizes that must be equal either agree,
raise Contradiction, or raise Learned, which tells the value of a name.
"""

import math
import operator  # noqa: F401 (compiled rules use this module's names)
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from opreg.errors import brief
from opreg.shapes.dims import ANY_SHAPE, MAX_RANK, MAX_SIZE, UNKNOWN, Dim, Shape, Size, Undecided, is_known, show

MAX_ITEMS = 128  # in a list that a rule makes by range() or repetition
MAX_NESTED_ITEMS = 2**16  # in such a list or a comprehension, with those of the lists in it
MAX_TURNS = 20_000  # of all the comprehensions in one run of a rule
MAX_SECONDS = 2  # of the processor, for those past the first few hundred
_UNTIMED_TURNS = 256
_MAX_BITS = 256  # in any number


class Contradiction(Exception):
    """No real sizes can satisfy the rule."""


class Learned(Exception):
    """A named size can have only one value. The rule runs again with that value in its place."""

    def __init__(self, name: str, value: Size) -> None:
        self.name, self.value = name, value


def equal(a: Any, b: Any) -> bool:
    if a is None or b is None or isinstance(a, str) or isinstance(b, str):
        return type(a) is type(b) and bool(a == b)
    if a is ANY_SHAPE or b is ANY_SHAPE or a is UNKNOWN or b is UNKNOWN:
        raise Undecided
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and bool(every(partial(equal, *pair) for pair in zip(a, b, strict=True)))
    if is_known(a) and is_known(b):
        return bool(a == b)
    gap = a - b
    if is_known(gap):
        return bool(gap == 0)
    low, high = _bounds(a, b)
    if low > 0 or high < 0 or _has_no_whole_root(gap):
        return False
    raise Undecided


def equate(a: Any, b: Any) -> bool:
    try:
        return equal(a, b)
    except Undecided:
        for left, right in zip(a, b, strict=True) if type(a) is type(b) is tuple else [(a, b)]:
            if isinstance(left, Dim | int) and isinstance(right, Dim | int):
                agree(left, right)
        raise


def less(a: Size, b: Size) -> bool:
    if is_known(a) and is_known(b):
        return bool(a < b)
    low, high = _bounds(a, b)
    if high < 0 or low >= 0:
        return high < 0
    raise Undecided


def contains(item: Any, items: Iterable[Any]) -> bool:
    return bool(some(partial(equal, item, other) for other in items))


def truth(value: Any) -> bool:
    return bool(value) if is_known(value) else not equal(value, 0)


def attempt(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except Undecided:
        return UNKNOWN


def every(clauses: Iterable[Callable[[], Any]]) -> Any:
    """`and` with three values: one false clause decides it, whatever the others are."""
    return _first_that_is(False, clauses)


def some(clauses: Iterable[Callable[[], Any]]) -> Any:
    return _first_that_is(True, clauses)


def _first_that_is(wanted: bool, clauses: Iterable[Callable[[], Any]]) -> Any:
    """Or else the last, as in Python."""
    value, undecided = not wanted, False
    for clause in clauses:
        try:
            # After an undecided clause, a truth still decides; but which number comes out is not known.
            if truth(value := clause()) is wanted and (not undecided or type(value) is bool):
                return value
        except Undecided:
            undecided = True
        except (ArithmeticError, IndexError):
            if not undecided:  # otherwise an earlier clause may be this one's guard
                raise
    if undecided:
        raise Undecided
    return value


def _bounds(a: Size, b: Size) -> tuple[float, float]:
    """The range of a - b."""
    gap = a - b
    if gap is UNKNOWN:
        return -math.inf, math.inf
    return gap.bounds() if isinstance(gap, Dim) else (gap, gap)


def _has_no_whole_root(gap: Size) -> bool:
    """True for the likes of 2*n - 7, which no whole n makes zero."""
    if not isinstance(gap, Dim):
        return False
    return gap.terms.get((), 0) % math.gcd(*(scale for factors, scale in gap.terms.items() if factors)) != 0


def agree(expected: Size, found: Size) -> Size:
    """The better known of two sizes that must be equal."""
    if expected is UNKNOWN or found is UNKNOWN:
        return found if expected is UNKNOWN else expected
    try:
        if equal(expected, found):
            return expected
        raise Contradiction(f"{show(found)} is not {show(expected)}")
    except Undecided:
        _learn_from(found - expected)
        return found if is_known(found) else expected


def _learn_from(zero: Size) -> None:
    if not isinstance(zero, Dim):
        return
    for name, scale in zero.linear_names():
        rest = zero - scale * Dim(name)
        if type(rest) is int or (abs(scale) == 1 and name not in re.findall(r"\w+", str(rest))):
            raise Learned(name, -rest // scale)


def agree_shapes(expected: Shape, found: Shape) -> Shape:
    if expected is ANY_SHAPE or found is ANY_SHAPE:
        return found if expected is ANY_SHAPE else expected
    try:
        if len(expected) == len(found):
            return tuple(map(agree, expected, found))
    except Contradiction:
        pass
    raise Contradiction(f"{show(found)} is not {show(expected)}")


def size(value: Any) -> Size:
    """A computed value that is about to become a dimension."""
    if type(value) is int:
        if 0 <= value <= MAX_SIZE:
            return value
        raise Contradiction(f"a size of {brief(value)} is {'negative' if value < 0 else 'too large'}")
    if value is None or isinstance(value, float | str | tuple | bool):
        raise Contradiction(f"a size must be a whole number, not {brief(value)}")
    if isinstance(value, Dim) and value.bounds()[1] < 0:
        raise Contradiction(f"a size of {value} is negative")
    return value


def sizes(values: Any) -> Shape:
    if len(values) > MAX_RANK:
        raise Contradiction(f"a rank of {len(values)} is above the limit of {MAX_RANK}")
    return tuple(map(size, values))


def index(value: Any) -> Any:
    """An index or a count, which must be known: an unknown one would pass for -1."""
    if not is_known(value):
        raise Undecided
    return value


def calculate(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if b is UNKNOWN and not isinstance(a, tuple):  # a float on the left would take it for -1
        return UNKNOWN
    result = operation(a, b)
    if type(result) is int and result.bit_length() > _MAX_BITS:
        raise Contradiction(f"a number is too large, at more than {_MAX_BITS} bits")
    return result


class Budget:
    """Keeps a rule's comprehensions from running long."""

    turns = 0
    deadline = 0.0

    def spend(self, items: Any) -> Any:
        self.turns += len(items)
        if self.turns > MAX_TURNS:
            raise Contradiction(f"its comprehensions take more than {MAX_TURNS} turns")
        return items if self.turns <= _UNTIMED_TURNS else self._timed(items)

    def _timed(self, items: Iterable[Any]) -> Iterator[Any]:
        """One turn on named sizes can cost as much as a thousand on numbers."""
        self.deadline = self.deadline or time.thread_time() + MAX_SECONDS
        for item in items:
            if time.thread_time() > self.deadline:
                raise Contradiction(f"its comprehensions take more than {MAX_SECONDS} s")
            yield item


def multiply(a: Any, b: Any) -> Any:
    for items, times in ((a, b), (b, a)):
        if isinstance(items, tuple | str) and len(items) * index(times) > MAX_ITEMS:
            raise Contradiction(f"a repetition is longer than {MAX_ITEMS} items")
    product = a * b
    return made(product) if type(product) is tuple else product


def made(items: Any) -> tuple[Any, ...]:
    """A list that a rule has made. Lists of lists take little time to make, but may take years to compare."""
    found = list(items)
    for item in found:
        if type(item) is tuple:
            found += item
            if len(found) > MAX_NESTED_ITEMS:
                raise Contradiction(f"a list of lists has more than {MAX_NESTED_ITEMS} items")
    return tuple(items)


def remainder(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise Contradiction("% does not format text in a rule")
    return a % b


def power(base: Size, exponent: Size) -> Size:
    if type(base) is int and type(exponent) is int and (base.bit_length() - 1) * exponent > _MAX_BITS:
        raise Contradiction(f"{brief(base)} ** {brief(exponent)} is too large")
    return base**exponent


def solve(formula: Callable[[int], Size], found: Size) -> Size:
    """The x for which formula(x) is `found`, where the formula is linear. The caller checks the answer."""
    offset = formula(0)
    slope = formula(1) - offset
    return UNKNOWN if slope == 0 else size((found - offset) // slope)
