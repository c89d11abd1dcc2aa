"""The shape and parameter checks that operators call. As CANN's do, they raise RuntimeError."""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opreg_tbe.dsl.tensor import shape_to_list

Shape = Sequence[int]

_SIZE_LIMIT = 2**31
_MAX_RANK = 8
_PARAMETER_TYPES: dict[str, Any] = {
    "KERNEL_NAME": str,
    **{
        f"{need}_{kind}": types if need == "REQUIRED" else (types, type(None))
        for need in ("REQUIRED", "OPTION")
        for kind, types in {
            **dict.fromkeys(("INPUT", "OUTPUT"), dict),
            **dict.fromkeys(("ATTR_STR", "ATTR_TYPE"), str),
            **{f"ATTR_LIST_{item}": (list, tuple) for item in ("INT", "FLOAT", "BOOL", "LIST_INT")},
            "ATTR_INT": int,
            "ATTR_FLOAT": float,
            "ATTR_BOOL": bool,
        }.items()
    },
    **dict.fromkeys(("DYNAMIC_INPUT", "DYNAMIC_OUTPUT"), (list, tuple)),
}


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise RuntimeError(problem)


def check_input_type(*types: Any) -> Callable[[Any], Any]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for at, (value, wanted) in enumerate(zip(arguments, types, strict=False), 1):
                _require(isinstance(value, wanted), f"argument {at} of {function.__name__} is {value!r}, not {wanted}")
            return function(*arguments, **keywords)

        return checked

    return decorate


def check_kernel_name(kernel_name: str) -> None:
    _require(re.fullmatch(r"[A-Za-z_]\w{0,199}", kernel_name), f"{kernel_name!r} cannot name a kernel")


def check_shape_rule(
    shape: Shape, min_dim: int | None = None, max_dim: int | None = None, max_shape_num: int | None = None
) -> None:
    _require(all(size > 0 for size in shape), f"the sizes of {shape} must be positive")
    check_shape(shape, min_rank=min_dim or 1, max_rank=max_dim or _MAX_RANK, max_size=max_shape_num or _SIZE_LIMIT)


def check_shape(
    shape: Shape,
    min_dim: int = 0,
    max_dim: int = _SIZE_LIMIT,
    min_rank: int = 0,
    max_rank: int = _MAX_RANK,
    min_size: int = 0,
    max_size: int = _SIZE_LIMIT,
    param_name: str = "the shape",
) -> None:
    subject = f"{param_name} {list(shape)} must have"
    _require(min_rank <= len(shape) <= max_rank, f"{subject} a rank of {min_rank} to {max_rank}")
    _require(all(min_dim <= size <= max_dim for size in shape), f"{subject} sizes of {min_dim} to {max_dim}")
    _require(min_size <= math.prod(shape) <= max_size, f"{subject} {min_size} to {max_size} elements")


def check_shape_size(shape: Shape, limit: int = _SIZE_LIMIT) -> int:
    check_shape(shape, max_size=limit)
    return math.prod(shape)


def check_dtype(dtype: str, check_list: Sequence[str], param_name: str = "the dtype") -> None:
    _require(dtype.lower() in check_list, f"{param_name} is {dtype}, and must be among {check_list}")


def check_format(data_format: str, check_list: Sequence[str], param_name: str = "the format") -> None:
    _require(data_format in check_list, f"{param_name} is {data_format}, and must be among {check_list}")


def compare_tensor_dict_key(dict1: Mapping[str, Any], dict2: Mapping[str, Any], dict_key: str) -> None:
    first, second = dict1[dict_key], dict2[dict_key]
    _require(first == second, f"the tensors must have the same {dict_key}, not {first} and {second}")


def scalar2tensor_one(shape: Shape) -> Shape:
    return shape or [1]


def broadcast_shapes(shape1: Shape, shape2: Shape, *_names: str, **_more_names: str) -> tuple[list[int], ...]:
    """The two at one rank, and what they broadcast to."""
    rank = max(len(shape1), len(shape2))
    first, second = ([1] * (rank - len(shape)) + shape_to_list(shape) for shape in (shape1, shape2))
    pairs = list(zip(first, second, strict=True))
    _require(all(a == b or 1 in (a, b) for a, b in pairs), f"{first} and {second} do not broadcast")
    return first, second, [b if a == 1 else a for a, b in pairs]


def refine_shapes_for_broadcast(shape1: Shape, shape2: Shape) -> tuple[list[int], ...]:
    """CANN's also merges axes, which suits its scheduler and changes no element's place."""
    return broadcast_shapes(shape1, shape2)[:2]


def axis_check(shape_len: int, axis: Any) -> Any:
    """The axis, or the sorted axes, counted from the front."""
    if not isinstance(axis, int):
        return sorted({axis_check(shape_len, one) for one in axis})
    _require(-shape_len <= axis < shape_len, f"there is no axis {axis} at rank {shape_len}")
    return axis % shape_len


CHECKS: dict[str, Any] = {
    **_PARAMETER_TYPES,
    **{own.__name__: own for own in (check_input_type, check_kernel_name, check_shape_rule, check_shape)},
    **{own.__name__: own for own in (check_shape_size, check_dtype, check_format, compare_tensor_dict_key)},
    **{own.__name__: own for own in (scalar2tensor_one, broadcast_shapes, axis_check, shape_to_list)},
    "refine_shapes_for_broadcast": refine_shapes_for_broadcast,
    "check_op_params": check_input_type,
    "check_dtype_rule": check_dtype,
    "check_tensor_shape_size": check_shape_size,
    "produce_shapes": broadcast_shapes,
    "SHAPE_SIZE_LIMIT": _SIZE_LIMIT,
}
