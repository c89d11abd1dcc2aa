"""The vector DSL of `te.lang.cce` and `tbe.dsl`, in NumPy's terms. Parameters have CANN's names."""

from collections.abc import Callable, Iterable, Sequence
from inspect import Parameter, Signature
from typing import Any

import numpy as np

import opreg
from opreg_akg.ir.graph import iota
from opreg_akg.tracing import tensor as traced
from opreg_tbe.dsl.casts import CASTS, common_dtype, for_arithmetic, for_floats, rounded
from opreg_tbe.dsl.shapes import axis_check
from opreg_tbe.dsl.tensor import Const, Tensor, array_of, as_const, dtype_of, shape_to_list

_COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_LOGIC: dict[str, Any] = {"logic_and": np.logical_and, "logic_or": np.logical_or, "logic_not": np.logical_not}
_BITS = 8  # in a byte of a packed mask, the first element in the lowest
_ON_FLOATS = ("vexp", "vlog", "vsqrt", "vrsqrt", "vrec", "vdiv")
_ON_BITS = ("vand", "vor", "vnot", "vcmp", "vlogic")


def working_dtype(name: str, dtype: str) -> str:
    """What an operation computes in, given operands of this dtype."""
    if name in _ON_BITS:
        return dtype
    return for_floats(dtype) if name in _ON_FLOATS else for_arithmetic(dtype)


def _check_shapes(name: str, operands: Sequence[Any]) -> None:
    shapes = [own.shape for own in operands if isinstance(own, Tensor)]
    if not shapes:
        raise TypeError(f"{name} needs a tensor")
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError(f"{name} needs tensors of one shape, not {' and '.join(map(str, shapes))}; use broadcast")


def _arrays(name: str, *operands: Any) -> list[Any]:
    _check_shapes(name, operands)
    dtype = working_dtype(name, common_dtype(operands))
    return [array_of(operand, dtype) for operand in operands]


def _elementwise(name: str, parameters: str, formula: Callable[..., Any]) -> Callable[..., Tensor]:
    """A choice between speed and precision changes nothing here."""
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
        return Tensor(rounded(formula(*arrays).astype(arrays[0].dtype, copy=False)))

    return operation


def _comparison(operation: str) -> Any:
    if operation not in _COMPARISONS:
        raise ValueError(f"unknown comparison {operation!r}{opreg.suggest(operation, _COMPARISONS)}")
    return _COMPARISONS[operation]


def vcmp(lhs: Tensor, rhs: Any, operation: str = "lt", mode: str = "bool") -> Tensor:
    holds = _comparison(operation)(*_arrays("vcmp", lhs, rhs))
    if mode == "bool":
        return Tensor(holds)
    if mode != "bit" or holds.shape[-1] % _BITS:
        raise ValueError(f'the mode must be "bool", or "bit" if 8 divides the last size, not {mode!r} for {lhs}')
    bits = holds.reshape(*holds.shape[:-1], holds.shape[-1] // _BITS, _BITS)
    return Tensor((bits << traced.Tensor(iota(_BITS))).sum(-1).astype("uint8"))


def vsel(condition: Tensor, lhs: Any, rhs: Any) -> Tensor:
    """A uint8 condition is a packed mask. Between bare numbers the result is float16."""
    tensors = [own for own in (lhs, rhs) if isinstance(own, Tensor)]
    if condition.dtype == "uint8":
        *rows, count = condition.array.shape
        condition = Tensor((condition.array[..., None] >> traced.Tensor(iota(_BITS)) & 1).reshape(*rows, count * _BITS))
    _check_shapes("vsel", [condition, lhs, rhs])
    constants = (own.dtype for own in (lhs, rhs) if isinstance(own, Const))
    return _select(condition, lhs, rhs, common_dtype([lhs, rhs]) if tensors else next(constants, "float16"))


def vcmpsel(lhs: Tensor, rhs: Any = None, operation: str = "lt", slhs: Any = None, srhs: Any = None) -> Tensor:
    if srhs is None:
        srhs = rhs if isinstance(rhs, Tensor) else 0.0
    rhs = 2.0 if rhs is None else rhs
    slhs = lhs if slhs is None else slhs
    _check_shapes("vcmpsel", [lhs, rhs, slhs, srhs])
    tensors = [own for own in (slhs, srhs) if isinstance(own, Tensor)]
    return _select(vcmp(lhs, rhs, operation), slhs, srhs, common_dtype([slhs, srhs] if tensors else [lhs, slhs, srhs]))


def _select(condition: Tensor, lhs: Any, rhs: Any, dtype: str) -> Tensor:
    return Tensor(np.where(array_of(condition, "bool"), array_of(lhs, dtype), array_of(rhs, dtype)))


def vlogic(lhs: Tensor, rhs: Tensor | None = None, operation: str = "logic_and") -> Tensor:
    if operation not in _LOGIC:
        raise ValueError(f"unknown operation {operation!r}{opreg.suggest(operation, _LOGIC)}")
    operands = [lhs] if operation == "logic_not" else [lhs, rhs]
    return Tensor(_LOGIC[operation](*_arrays("vlogic", *operands)))


def broadcast(var: Any, shape: Sequence[Any], output_dtype: str | None = None) -> Tensor:
    """`output_dtype` is for a scalar. A bare number is float16 or int32 without it."""
    if isinstance(var, Tensor):
        return Tensor(np.broadcast_to(var.array, shape_to_list(shape)))
    dtype = output_dtype or ("float16" if type(var) is float else as_const(var).dtype)
    return Tensor(np.broadcast_to(array_of(var, dtype_of(dtype)), shape_to_list(shape)))


def _reduction(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def reduce(
        raw_tensor: Tensor, axis: Any, keepdims: bool = False, impl_mode: Any = None, priority_flag: Any = None
    ) -> Tensor:
        axes = axis_check(len(raw_tensor.shape), shape_to_list(axis if isinstance(axis, Iterable) else [axis]))
        array = array_of(raw_tensor, for_arithmetic(raw_tensor.dtype))
        return Tensor(rounded(function(array, axis=tuple(axes), keepdims=keepdims).astype(array.dtype, copy=False)))

    return reduce


def tuple_sum(input_tensor_list: Sequence[Tensor], axis: Any, keepdims: bool = False) -> list[Tensor]:
    return [_reduction(np.sum)(tensor, axis, keepdims) for tensor in input_tensor_list]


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
        "vdiv": np.divide,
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
    **CASTS,
    **{name: _reduction(function) for name, function in _REDUCTIONS.items()},
    **{own.__name__: own for own in (vcmp, vsel, vcmpsel, vlogic, broadcast, tuple_sum)},
}
