"""Changes of dtype: those that an operator asks for, and those that CANN makes unasked."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import opreg
from opreg_akg.ir.graph import Node, ordered
from opreg_tbe.dsl.tensor import Tensor, array_of, as_const, dtype_of, is_float

_BYTES = ("bool", "int8", "uint8")  # the vector unit has no arithmetic on them
_asked_for: set[Node] = set()


def common_dtype(operands: Sequence[Any]) -> str:
    """The tensors' dtype, or one that holds them all. A fraction beside integers makes it a float."""
    dtypes = {own.dtype for own in operands if isinstance(own, Tensor)}
    if not any(map(is_float, dtypes)) and any(as_const(own).value % 1 for own in operands if type(own) is not Tensor):
        dtypes.add("float16")
    if len(dtypes) > 1 and any(map(is_float, dtypes)):
        if "float64" in dtypes:
            return "float64"
        return "float16" if dtypes <= {"float16", *_BYTES} else "float32"
    return str(np.result_type(*map(opreg.numpy_dtype, dtypes)).name)


def for_arithmetic(dtype: str) -> str:
    return "float16" if dtype in _BYTES else dtype


def for_floats(dtype: str) -> str:
    dtype = for_arithmetic(dtype)
    return dtype if is_float(dtype) else "float32"


def rounded(array: Any) -> Any:
    """A generated kernel keeps float32's range and precision until a cast, and a device does not."""
    is_narrow = array.dtype.name in ("float16", "bfloat16")
    return array.astype("float32").astype(array.dtype) if is_narrow else array


def _converted(tensor: Tensor, dtype: str) -> Tensor:
    """As on a device, a value that an integer cannot hold becomes its nearest limit, and NaN becomes 0."""
    target = opreg.numpy_dtype(dtype)
    saturates = target.kind in "iu" and target.itemsize <= (4 if is_float(tensor.dtype) else 1)
    if dtype == tensor.dtype or not saturates:
        return Tensor(array_of(tensor, dtype))
    exact, limits = array_of(tensor, "float64"), np.iinfo(target)
    return Tensor(np.where(np.isnan(exact), 0, np.clip(exact, limits.min, limits.max)).astype(target))


def cast_to(data: Tensor, dtype: str, f1628IntegerFlag: bool = True) -> Tensor:
    if not isinstance(data, Tensor):
        raise TypeError(f"cast_to needs a tensor, not {opreg.brief(data)}")
    result = _converted(data, dtype_of(dtype))
    if result.dtype != data.dtype:
        _asked_for.add(result.node)
    return result


def casts_back(results: Sequence[Tensor]) -> dict[Node, Node]:
    """CANN's scheduler gives results the dtype of the last placeholder that it meets, unless `cast_to` was used."""
    nodes = ordered([result.node for result in results])
    dtypes = [node.dtype for node in nodes if node.op == "input"]
    if not dtypes or dtypes[-1] == "bool" or not _asked_for.isdisjoint(nodes):
        return {}
    return {
        result.node: _converted(result, dtypes[-1]).node
        for result in results
        if result.dtype != "bool" and not (result.dtype == "int32" and is_float(dtypes[-1]))
    }


def _rounding(name: str, function: Callable[[Any], Any]) -> Callable[..., Tensor]:
    def operation(raw_tensor: Tensor, dtype: str = "int32") -> Tensor:
        source, target = for_floats(raw_tensor.dtype), dtype_of(dtype)
        if not is_float(target) or target == source:
            return _converted(Tensor(function(array_of(raw_tensor, source))), target)
        if name != "round":
            raise NotImplementedError(f"host emulation has no {name} from {source} to {target}")
        return cast_to(raw_tensor, target)  # to the nearest value of that float, not to a whole number

    return operation


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return whole + np.trunc((x - whole) * 2)


_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "trunc": np.trunc,
    **dict.fromkeys(("round_half_up", "round_d"), _round_half_away),
}
CASTS = {"cast_to": cast_to, **{name: _rounding(name, function) for name, function in _ROUNDINGS.items()}}
