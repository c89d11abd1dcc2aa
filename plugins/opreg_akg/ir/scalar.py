"""Typed scalar expressions. Operators have the names of NumPy's ufuncs."""

from collections.abc import Callable, Sequence
from typing import Any

NARROW = ("float16", "bfloat16")  # stored in 16 bits, computed in float32
INDEX = "int64"

# Operators whose result jumps with their operands. A narrow operand is first rounded to what would have been stored.
_ROUNDS_OPERANDS = frozenset(
    """cast equal not_equal less less_equal greater greater_equal isinf isnan isfinite
    floor ceil rint trunc sign floor_divide remainder fmod""".split()  # noqa: SIM905
)
# What a library computes: slow, and its vector and scalar forms may differ in the last bit.
LIBRARY = frozenset(
    """sin cos tan arcsin arccos arctan arctan2 sinh cosh arcsinh arccosh arctanh exp2 expm1 log2 log10
    cbrt hypot power erfc fmod remainder floor_divide""".split()  # noqa: SIM905
)
POLYNOMIAL = frozenset({"exp", "log", "log1p", "tanh", "erf"})  # our own in float32, a library's in float64


class Expr:
    """An operator on arguments; or `param` (a run-time constant), `literal`, `variable`, or `load` from a buffer."""

    __slots__ = ("args", "data", "dtype", "op")

    def __init__(self, op: str, dtype: str, args: Sequence["Expr"] = (), data: Any = None) -> None:
        self.op, self.dtype, self.args, self.data = op, dtype, tuple(args), data

    def __add__(self, other: "Expr | int") -> "Expr":
        other = _index(other)
        return other if self.is_literal(0) else self if other.is_literal(0) else Expr("+", INDEX, (self, other))

    def __sub__(self, other: "Expr | int") -> "Expr":
        return self if _index(other).is_literal(0) else Expr("-", INDEX, (self, _index(other)))

    def __mul__(self, other: "Expr | int") -> "Expr":
        return self if _index(other).is_literal(1) else Expr("*", INDEX, (self, _index(other)))

    def __floordiv__(self, other: "Expr | int") -> "Expr":
        return Expr("/", INDEX, (self, _index(other)))

    def __mod__(self, other: "Expr | int") -> "Expr":
        return Expr("%", INDEX, (self, _index(other)))

    def is_literal(self, value: int) -> bool:
        return self.op == "literal" and self.data == value


def _index(value: Expr | int) -> Expr:
    return value if isinstance(value, Expr) else literal(value)


def literal(value: Any, dtype: str = INDEX) -> Expr:
    """A value that is written into the C. Only for what cannot differ between shapes and attributes."""
    return Expr("literal", dtype, data=value)


def param(value: Any, dtype: str = INDEX) -> Expr:
    return Expr("param", dtype, data=value)


def variable(dtype: str, hint: str = "v") -> Expr:
    return Expr("variable", dtype, data=hint)


def least(a: Expr | int, b: Expr | int) -> Expr:
    return Expr("min", INDEX, (_index(a), _index(b)))


def computed(dtype: str) -> str:
    return "float32" if dtype in NARROW else dtype


Make = Callable[[str, str, Sequence[Any]], Any]  # makes an expression from operator, dtype and arguments


def convert(make: Make, value: Any, dtype: str) -> Any:
    """A plain conversion. The narrow dtypes are reached from float32 only."""
    if value.dtype == dtype:
        return value
    if value.op == "cast" and value.args[0].dtype == dtype and dtype in NARROW:
        return value.args[0]
    if value.op == "round_float16" and dtype == "float16":
        value = value.args[0]
    if value.op == "cast" and (value.dtype, dtype) == ("float16", "float32"):
        return make("round_float16", dtype, value.args)  # half the work of going there and back
    if (value.dtype, dtype) == ("float64", "float16"):
        value = make("round_to_odd", "float32", [value])  # NumPy rounds once, and two plain roundings may differ
    if "float32" not in (value.dtype, dtype) and (value.dtype in NARROW or dtype in NARROW):
        value = make("cast", "float32", [value])
    return make("cast", dtype, [value])


def operate(make: Make, operator: str, args: Sequence[Any], dtypes: Sequence[str], dtype: str) -> Any:
    """An operator on values of these declared dtypes. Arguments and result are in their `computed` dtypes."""
    if operator == "widen":  # from a narrow dtype to the float32 that it is computed in, with no rounding on the way
        return args[0]
    if operator in _ROUNDS_OPERANDS:
        args = [convert(make, convert(make, arg, own), arg.dtype) for arg, own in zip(args, dtypes, strict=True)]
    if operator == "cast":
        return convert(make, convert(make, args[0], dtype), computed(dtype))
    return make(operator, computed(dtype), args)
