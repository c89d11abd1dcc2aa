"""A complex array is traced as its two real parts, with arithmetic only."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opreg_akg.refusal import Refused
from opreg_akg.tracing.operands import kind_of
from opreg_akg.tracing.tensor import tensor

PART_DTYPES = {"complex64": "float32", "complex128": "float64"}


class Complex(NDArrayOperatorsMixin):
    def __init__(self, real: Any, imag: Any) -> None:
        self.real, self.imag = self.parts = np.broadcast_arrays(real, imag)
        self.shape, self.ndim, self.dtype = self.real.shape, self.real.ndim, np.result_type(self.real.dtype, 1j)

    def each(self, function: Callable[[Any], Any]) -> "Complex":
        return Complex(*map(function, self.parts))

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **keywords: Any) -> Any:
        return complex_ufunc(ufunc, method, operands, keywords)

    def __array_function__(self, function: Any, _types: Any, _args: Any, _keywords: Any) -> Any:
        return getattr(self, function.__name__) if function in (np.real, np.imag) else self._refuse()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Refused("dtype", "of complex numbers, only arithmetic, abs, conj, real and imag are compiled")

    __array__ = __bool__ = __getitem__ = __setitem__ = __iter__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        self._refuse()


def _divide(a: Any, b: Any, c: Any, d: Any) -> Complex:
    """Scaled by the larger part of the divisor, so that its square cannot overflow."""
    is_wide = abs(c) >= abs(d)
    large, small = np.where(is_wide, c, d), np.where(is_wide, d, c)
    ratio = np.where(large == 0, 0, small / large)
    first, second = np.where(is_wide, 1, ratio), np.where(is_wide, ratio, 1)
    scale = large + small * ratio
    return Complex((a * first + b * second) / scale, (b * first - a * second) / scale)


_UFUNCS: dict[Any, Callable[..., Any]] = {
    np.add: lambda a, b, c, d: Complex(a + c, b + d),
    np.subtract: lambda a, b, c, d: Complex(a - c, b - d),
    np.multiply: lambda a, b, c, d: Complex(a * c - b * d, a * d + b * c),
    np.divide: _divide,
    np.negative: lambda a, b: Complex(-a, -b),
    np.conjugate: lambda a, b: Complex(a, -b),
    np.absolute: np.hypot,
}


def complex_ufunc(ufunc: Any, method: str, operands: Sequence[Any], keywords: Any) -> Any:
    kinds = [x.dtype if isinstance(x, Complex) else x if type(x) is complex else kind_of(x) for x in operands]
    dtype = np.result_type(1j, *(kind(0) if isinstance(kind, type) else kind for kind in kinds)).name
    if ufunc not in _UFUNCS or method != "__call__" or keywords or dtype not in PART_DTYPES:
        raise Refused("dtype", f"this {ufunc.__name__} of complex numbers is not compiled")
    return _UFUNCS[ufunc](*(tensor(part, PART_DTYPES[dtype]) for x in operands for part in (np.real(x), np.imag(x))))
