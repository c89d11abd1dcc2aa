"""The vector DSL of `te.lang.cce` and `tbe.dsl`, in NumPy's terms. Parameters have CANN's names."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

import numpy as np

import opreg
from opreg_tbe.dsl.tensor import Const, Tensor, array_of, const, dtype_of, shape_to_list

_COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_LOGIC: dict[str, Any] = {"logic_and": np.logical_and, "logic_or": np.logical_or, "logic_not": np.logical_not}


def _common_dtype(operands: Sequence[Any]) -> str:
    """Tensors decide before scalars do, and floats before integers."""
    dtypes = [own.dtype for own in operands if isinstance(own, Tensor)]
    dtypes = dtypes or [(own if isinstance(own, Const) else const(own)).dtype for own in operands]
    return max(dtypes, key=lambda dtype: ("float" in dtype, opreg.numpy_dtype(dtype).itemsize))


def _check_shapes(name: str, operands: Sequence[Any]) -> None:
    shapes = [own.shape for own in operands if isinstance(own, Tensor)]
    if not shapes:
        raise TypeError(f"{name} needs a tensor")
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError(f"{name} needs tensors of one shape, not {' and '.join(map(str, shapes))}; use broadcast")


def _arrays(name: str, *operands: Any) -> list[Any]:
    _check_shapes(name, operands)
    dtype = _common_dtype(operands)
    return [array_of(operand, dtype) for operand in operands]


def _elementwise(name: str, parameters: str, formula: Callable[..., Any]) -> Callable[..., Tensor]:
    """The result has the operands' dtype. A choice between speed and precision changes nothing here."""
    names = parameters.split()
    defaults = {"impl_mode": None, "priority_flag": None, **({"alpha": 0} if "alpha" in names else {})}
    signature = Signature(
        [
            Parameter(own, Parameter.POSITIONAL_OR_KEYWORD, default=defaults.get(own, Parameter.empty))
            for own in (*names, "impl_mode", "priority_flag")
        ]
    )

    def operation(*args: Any, **keywords: Any) -> Tensor:
        try:
            given = defaults | signature.bind(*args, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{name}({', '.join(names)}): {error}") from None
        arrays = _arrays(name, *(given[own] for own in names))
        return Tensor(formula(*arrays).astype(arrays[0].dtype, copy=False))

    return operation


def _comparison(operation: str) -> Any:
    if operation not in _COMPARISONS:
        raise ValueError(f"unknown comparison {operation!r}{opreg.suggest(operation, _COMPARISONS)}")
    return _COMPARISONS[operation]


def vcmp(lhs: Tensor, rhs: Any, operation: str = "lt", mode: str = "bool") -> Tensor:
    """In "bit" mode too there is a bool for each element, which is what vsel takes here."""
    return Tensor(_comparison(operation)(*_arrays("vcmp", lhs, rhs)))


def vsel(condition: Tensor, lhs: Any, rhs: Any) -> Tensor:
    _check_shapes("vsel", [condition, lhs, rhs])
    return _select(condition, lhs, rhs, _common_dtype([lhs, rhs]))


def vcmpsel(lhs: Tensor, rhs: Any = None, operation: str = "lt", slhs: Any = None, srhs: Any = None) -> Tensor:
    if srhs is None:
        srhs = rhs if isinstance(rhs, Tensor) else 0.0
    rhs, slhs = 2.0 if rhs is None else rhs, lhs if slhs is None else slhs
    _check_shapes("vcmpsel", [lhs, rhs, slhs, srhs])
    tensors = [own for own in (slhs, srhs) if isinstance(own, Tensor)]
    return _select(vcmp(lhs, rhs, operation), slhs, srhs, _common_dtype(tensors or [lhs]))


def _select(condition: Tensor, lhs: Any, rhs: Any, dtype: str) -> Tensor:
    return Tensor(np.where(array_of(condition, "bool"), array_of(lhs, dtype), array_of(rhs, dtype)))


def vlogic(lhs: Tensor, rhs: Tensor | None = None, operation: str = "logic_and") -> Tensor:
    if operation not in _LOGIC:
        raise ValueError(f"unknown operation {operation!r}{opreg.suggest(operation, _LOGIC)}")
    return Tensor(_LOGIC[operation](*_arrays("vlogic", *[lhs, rhs][: _LOGIC[operation].nin])))


def cast_to(data: Tensor, dtype: str, f1628IntegerFlag: bool = True) -> Tensor:
    return Tensor(array_of(data, dtype_of(dtype)))


def _rounding(function: Callable[[Any], Any]) -> Callable[..., Tensor]:
    return lambda raw_tensor, dtype="int32": cast_to(Tensor(function(raw_tensor.array)), dtype)


def broadcast(var: Any, shape: Sequence[Any], output_dtype: str | None = None) -> Tensor:
    """`output_dtype` is for a scalar. A bare number is float16 or int32 without it."""
    if isinstance(var, Tensor):
        return Tensor(np.broadcast_to(var.array, shape_to_list(shape)))
    dtype = output_dtype or getattr(var, "dtype", "float16" if isinstance(var, float) else "int32")
    return Tensor(np.broadcast_to(array_of(var, dtype_of(dtype)), shape_to_list(shape)))


def _reduction(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def reduce(
        raw_tensor: Tensor, axis: Any, keepdims: bool = False, impl_mode: Any = None, priority_flag: Any = None
    ) -> Tensor:
        axes = {int(axis)} if isinstance(axis, int) else set(shape_to_list(axis))
        return cast_to(Tensor(function(raw_tensor.array, axis=tuple(axes), keepdims=keepdims)), raw_tensor.dtype)

    return reduce


def tuple_sum(input_tensor_list: Sequence[Tensor], axis: Any, keepdims: bool = False) -> list[Tensor]:
    return [_reduction(np.sum)(tensor, axis, keepdims) for tensor in input_tensor_list]


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return whole + np.trunc((x - whole) * 2)


# By their parameters, which operators also pass as keywords.
_FORMULAS: dict[str, dict[str, Callable[..., Any]]] = {
    "raw_tensor": {
        "vnot": np.invert,
        "vabs": np.abs,
        "vexp": np.exp,
        "vlog": np.log,
        "vsqrt": np.sqrt,
        "vrec": lambda x: 1 / x,
        "vrsqrt": lambda x: 1 / np.sqrt(x),
        "vrelu": lambda x: np.maximum(x, 0),
    },
    "raw_tensor scalar": {"vadds": np.add, "vmuls": np.multiply, "vmaxs": np.maximum, "vmins": np.minimum},
    "raw_tensor alpha": {"vlrelu": lambda x, alpha: np.where(x > 0, x, x * alpha)},
    "lhs rhs": {
        "vadd": np.add,
        "vsub": np.subtract,
        "vmul": np.multiply,
        "vdiv": lambda x, y: x // y if x.dtype.kind in "iu" else x / y,
        "vmod": np.remainder,
        "vmax": np.maximum,
        "vmin": np.minimum,
        "vand": np.bitwise_and,
        "vor": np.bitwise_or,
        "vaddrelu": lambda x, y: np.maximum(x + y, 0),
        "vsubrelu": lambda x, y: np.maximum(x - y, 0),
    },
    "lhs rhs scalar": {"vaxpy": lambda x, y, scalar: x * scalar + y},
    "tensor_0 tensor_1 tensor_2": {
        "vmla": lambda x, y, z: x * y + z,
        "vmadd": lambda x, y, z: x * z + y,
        "vmaddrelu": lambda x, y, z: np.maximum(x * z + y, 0),
    },
    "data max_value min_value": dict.fromkeys(
        ("round_to", "clip"), lambda x, upper, lower: np.minimum(np.maximum(x, lower), upper)
    ),
}
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "trunc": np.trunc,
    "round_half_up": _round_half_away,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("sum", "reduce_sum"), np.sum),
    "reduce_min": np.min,
    "reduce_max": np.max,
    "reduce_prod": np.prod,
}

OPERATIONS: dict[str, Any] = {
    **{
        name: _elementwise(name, parameters, formula)
        for parameters, formulas in _FORMULAS.items()
        for name, formula in formulas.items()
    },
    **{name: _rounding(function) for name, function in _ROUNDINGS.items()},
    **{name: _reduction(function) for name, function in _REDUCTIONS.items()},
    **{own.__name__: own for own in (vcmp, vsel, vcmpsel, vlogic, cast_to, broadcast, tuple_sum)},
}
