"""The checks of shapes and parameters that operators call. As CANN's do, they raise RuntimeError."""

import functools
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opreg_tbe.dsl.shapes import Shape, require

_SIZE_LIMIT = 2**31
_MAX_RANK = 8
_MAX_AXIS_SIZE = 200_000_000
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


def check_input_type(*types: Any, **_named: Any) -> Callable[[Any], Any]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name, value, wanted in zip(inspect.signature(function).parameters, arguments, types, strict=False):
                if not isinstance(value, wanted):
                    hint = "; give that attribute a value" if value is None else ""
                    raise RuntimeError(f"{name} of {function.__name__} is {value!r}, not {wanted}{hint}")
            return function(*arguments, **keywords)

        return checked

    return decorate


def check_kernel_name(kernel_name: str) -> None:
    require(re.fullmatch(r"[A-Za-z_]\w{0,199}", kernel_name), f"{kernel_name!r} cannot name a kernel")


def check_shape_rule(
    shape: Shape, min_dim: int | None = None, max_dim: int | None = None, max_shape_num: int | None = None
) -> None:
    """Here a "dim" counts axes, and `max_shape_num` limits each size."""
    ranks = {"min_rank": 1 if min_dim is None else min_dim, "max_rank": max_dim or _MAX_RANK}
    check_shape(shape, 1, max_shape_num or _MAX_AXIS_SIZE, max_size=math.prod(shape), param_name="the shape", **ranks)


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
    require(min_rank <= len(shape) <= max_rank, f"{subject} a rank of {min_rank} to {max_rank}")
    require(all(min_dim <= size <= max_dim for size in shape), f"{subject} sizes of {min_dim} to {max_dim}")
    require(min_size <= math.prod(shape) <= max_size, f"{subject} {min_size} to {max_size} elements")


def check_shape_size(shape: Shape, limit: int = _SIZE_LIMIT) -> int:
    check_shape(shape, max_size=limit)
    return math.prod(shape)


def check_dtype(dtype: str, check_list: Sequence[str] | None = None, param_name: str = "the dtype") -> None:
    require(check_list is None or dtype.lower() in check_list, f"{param_name} is {dtype}, not among {check_list}")


def check_format(data_format: str, check_list: Sequence[str] | None = None, param_name: str = "the format") -> None:
    require(check_list is None or data_format in check_list, f"{param_name} is {data_format}, not among {check_list}")


def compare_tensor_dict_key(dict1: Mapping[str, Any], dict2: Mapping[str, Any], dict_key: str) -> None:
    first, second = (list(own) if isinstance(own, tuple) else own for own in (dict1[dict_key], dict2[dict_key]))
    require(first == second, f"the tensors must have the same {dict_key}, not {first} and {second}")


def error_function(name: str) -> Callable[..., None]:
    """CANN has dozens of `raise_err_...`, which differ only in their wording."""

    def raise_error(*details: Any, **named: Any) -> None:
        problem = name.removeprefix("raise_err_").replace("_", " ")
        raise RuntimeError(f"{problem}: {', '.join(map(str, (*details, *named.values())))}")

    return raise_error


CHECKS: dict[str, Any] = {
    **_PARAMETER_TYPES,
    **{own.__name__: own for own in (check_input_type, check_kernel_name, check_shape_rule, check_shape)},
    **{own.__name__: own for own in (check_shape_size, check_dtype, check_format, compare_tensor_dict_key)},
    "check_op_params": check_input_type,
    "check_dtype_rule": check_dtype,
    "check_tensor_shape_size": check_shape_size,
    "check_reduce_shape_rule": functools.partial(check_shape_size, limit=_MAX_AXIS_SIZE),
    "get_error_message": str,
    "SHAPE_SIZE_LIMIT": _SIZE_LIMIT,
}
