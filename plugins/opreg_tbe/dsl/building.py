"""Scheduling and building. The AKG backend makes its own schedule, so these only take note of the tensors."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from opreg_akg.ir.graph import Node
from opreg_tbe.dsl.tensor import Tensor

built: list[list[Node]] = []  # the tensor_list of each build in this worker


def auto_schedule(outs: Any, option: Any = None) -> Any:
    return outs


def build(sch: Any, config_map: Mapping[str, Any]) -> None:
    if "tensor_list" not in config_map:
        raise ValueError("the build's config has no tensor_list")
    tvm_build(sch, config_map["tensor_list"])


def tvm_build(sch: Any, args: Sequence[Any], target: Any = None, **_options: Any) -> None:
    if strangers := [tensor for tensor in args if not isinstance(tensor, Tensor)]:
        raise TypeError(f"tensor_list must hold tensors, not {strangers[0]!r}")
    built.append([tensor.array.node for tensor in args])


def device_settings(*_arguments: Any, **_keywords: Any) -> nullcontext[None]:
    """For `with tvm.target.cce():` and `with build_config():`, which concern only the device's compiler."""
    return nullcontext()


def is_supported(*_name_and_dtype: Any) -> bool:
    """For operators that ask the chip before they choose a dtype. The host has every operation in every dtype."""
    return True


def register(*_arguments: Any, **_keywords: Any) -> Callable[[Any], Any]:
    """For decorators that offer a function to CANN's graph fusion. Here each operator is built alone."""
    return lambda function: function
