"""Sizes that are not plain ints: the unknown size, named sizes, and the shape of unknown rank."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias

MAX_RANK = 64  # NumPy's own limit
MAX_SIZE = 2**63 - 1
_MAX_EXPRESSION = 400  # characters; a longer named size is no use to a reader, and becomes unknown

Size: TypeAlias = Any  # an int, UNKNOWN, a Dim, or a framework's symbolic int
Shape: TypeAlias = tuple[Size, ...]
_Terms: TypeAlias = dict[tuple[str, ...], int]  # sorted factors -> coefficient; () is the constant


class Undecided(Exception):
    """The answer depends on a size that is not known yet."""


class _Unknown(int):
    """Equals -1, as users expect of an unknown size, but stays unknown under arithmetic."""

    def _absorb(self, *others: object) -> Any:
        if others and isinstance(others[0], tuple):  # a repetition of unknown length
            raise Undecided
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _absorb
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _absorb
    __neg__ = __pos__ = __abs__ = __floor__ = __ceil__ = _absorb

    def __reduce__(self) -> str:
        return "UNKNOWN"


UNKNOWN: int = _Unknown(-1)


class _AnyShape:
    """A shape of unknown rank, inside a rule. Whatever looks into it is undecided."""

    def _undecided(self, *_: object) -> NoReturn:
        raise Undecided

    __len__ = __iter__ = __getitem__ = __add__ = __radd__ = __mul__ = __rmul__ = _undecided

    def __repr__(self) -> str:
        return "[...]"


ANY_SHAPE: Any = _AnyShape()


class Dim:
    """A named size such as `batch`, or an expression of names such as `2*batch + 1`.

    It is a polynomial in normal form, so equal expressions compare equal, also to their text.
    A division that leaves a remainder becomes one opaque factor.
    """

    __slots__ = ("_text", "terms")

    def __init__(self, terms: str | _Terms) -> None:
        self.terms: _Terms = {(terms,): 1} if isinstance(terms, str) else terms
        self._text = _format(self.terms)

    def __repr__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dim | str) and self._text == str(other)

    def __add__(self, other: Size) -> Size:
        if not _is_exact(other):
            return _inexact(other)
        total = dict(self.terms)
        for factors, coefficient in _terms(other).items():
            total[factors] = total.get(factors, 0) + coefficient
        return _simplest(total)

    def __mul__(self, other: Size) -> Size:
        if not _is_exact(other):
            return _inexact(other)
        product: _Terms = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                factors = tuple(sorted(left + right))
                product[factors] = product.get(factors, 0) + a * b
        return _simplest(product)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __pos__(self) -> Size:
        return self

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _divide(self, other)[0]

    def __rfloordiv__(self, other: Size) -> Size:
        return _divide(other, self)[0]

    def __mod__(self, other: Size) -> Size:
        return _divide(self, other)[1]

    def __rmod__(self, other: Size) -> Size:
        return _divide(other, self)[1]

    def __pow__(self, other: Size) -> Size:
        return math.prod([self] * other) if type(other) is int and 0 <= other <= MAX_RANK else UNKNOWN

    def _unknown(self, _: Size) -> Size:
        return UNKNOWN

    __truediv__ = __rtruediv__ = __rpow__ = _unknown
    __floor__ = __ceil__ = __pos__

    def bounds(self) -> tuple[float, float]:
        """The least and the most that this can be, given that no name is negative."""
        constant = self.terms.get((), 0)
        if not all(factor.isidentifier() for factors in self.terms for factor in factors):
            return -math.inf, math.inf
        signs = {coefficient > 0 for factors, coefficient in self.terms.items() if factors}
        return -math.inf if False in signs else constant, math.inf if True in signs else constant

    def linear_names(self) -> Iterator[tuple[str, int]]:
        """The names that form a term on their own, each with its coefficient."""
        for factors, coefficient in self.terms.items():
            if len(factors) == 1 and factors[0].isidentifier():
                yield factors[0], coefficient


def is_known(size: Size) -> bool:
    return size is not UNKNOWN and type(size) is not Dim


def show(value: Any) -> str:
    """A size or a shape as a spec spells it."""
    if isinstance(value, tuple):
        return f"[{','.join(map(show, value))}]"
    return "?" if value is UNKNOWN else str(value)


def _is_exact(size: Size) -> bool:
    return type(size) in (int, bool, Dim)


def _inexact(other: object) -> Size:
    return UNKNOWN if other is UNKNOWN or isinstance(other, float) else NotImplemented


def _terms(size: Size) -> _Terms:
    return size.terms if isinstance(size, Dim) else {(): int(size)}


def _simplest(terms: _Terms) -> Size:
    terms = {factors: coefficient for factors, coefficient in terms.items() if coefficient}
    if not any(terms):
        return terms.get((), 0)
    dim = Dim(terms)
    return dim if len(str(dim)) <= _MAX_EXPRESSION else UNKNOWN


def _divide(dividend: Size, divisor: Size) -> tuple[Size, Size]:
    """Quotient and remainder. The terms that divide exactly do; the rest stays an opaque factor."""
    if not (_is_exact(dividend) and _is_exact(divisor)):
        return UNKNOWN, UNKNOWN
    if divisor == 0:
        raise ZeroDivisionError("division by zero")
    if dividend == divisor:
        return 1, 0
    whole: _Terms = {}
    if len(_terms(divisor)) == 1:
        ((names, scale),) = _terms(divisor).items()
        for factors, coefficient in _terms(dividend).items():
            left = _without(factors, names)
            if left is not None and (coefficient % scale == 0 or not factors):
                whole[left] = coefficient // scale
    quotient = _simplest(whole)
    rest = dividend - quotient * divisor
    if rest is UNKNOWN:
        return UNKNOWN, UNKNOWN
    if rest == 0 or (type(rest) is int and type(divisor) is int):
        return quotient, rest
    top, bottom = _grouped(rest), _grouped(divisor)
    return quotient + Dim(f"{top} // {bottom}"), _simplest({(f"{top} % {bottom}",): 1})


def _without(factors: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...] | None:
    left = list(factors)
    for name in names:
        if name not in left:
            return None
        left.remove(name)
    return tuple(left)


def _grouped(size: Size) -> str:
    text = str(size)
    return text if text.isidentifier() or text.isdigit() else f"({text})"


def _format(terms: _Terms) -> str:
    text = ""
    for factors, coefficient in sorted(terms.items(), key=lambda term: (term[1] < 0, -len(term[0]), term[0])):
        alone = len(factors) == 1 and (coefficient == 1 or (coefficient == -1 and text))
        parts = list(factors if alone else map(_grouped, factors))
        if abs(coefficient) != 1 or not factors:
            parts.insert(0, str(abs(coefficient)))
        sign = (" - " if text else "-") if coefficient < 0 else (" + " if text else "")
        text += sign + "*".join(parts)
    return text
