"""Element-wise arithmetic."""

from functools import reduce

import numpy as np

from opreg_akg import erf
from opreg_ops.references.precision import Array, computed, is_integer

Abs = computed(np.absolute)
Acos = computed(np.arccos)
Acosh = computed(np.arccosh)
Add = computed(np.add)
Asin = computed(np.arcsin)
Asinh = computed(np.arcsinh)
Atan = computed(np.arctan)
Atanh = computed(np.arctanh)
Ceil = computed(np.ceil)
Cos = computed(np.cos)
Cosh = computed(np.cosh)
Erf = computed(erf)
Exp = computed(np.exp)
Expm1 = computed(np.expm1)
Floor = computed(np.floor)
Log = computed(np.log)
Log1p = computed(np.log1p)
Mul = computed(np.multiply)
Neg = computed(np.negative)
Reciprocal = computed(np.reciprocal)
Round = computed(np.rint)
Sign = computed(np.sign)
Sin = computed(np.sin)
Sinh = computed(np.sinh)
Sqrt = computed(np.sqrt)
Sub = computed(np.subtract)
Tan = computed(np.tan)
Tanh = computed(np.tanh)

Max = computed(lambda *xs: reduce(np.maximum, xs))
Min = computed(lambda *xs: reduce(np.minimum, xs))
Sum = computed(lambda *xs: reduce(np.add, xs))
Mean = computed(lambda *xs: reduce(np.add, xs) / len(xs))


@computed
def Div(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b if is_integer(a) else a / b


@computed
def Mod(a: Array, b: Array, fmod: bool) -> Array:
    return np.fmod(a, b) if fmod else np.remainder(a, b)


@computed
def Pow(x: Array, y: Array) -> Array:
    if not (is_integer(x) and is_integer(y)):
        return np.power(x, y)
    # Unsigned, the low bits come out the same, and a negative exponent keeps its parity.
    power = np.power(x.astype(np.uint64), y.astype(np.uint64))
    return np.where((y < 0) & (abs(x) != 1), 0, power)


@computed
def Clip(x: Array, low: Array, high: Array) -> Array:
    return x if low is None and high is None else np.clip(x, low, high)
