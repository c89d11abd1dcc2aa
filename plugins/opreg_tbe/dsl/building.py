"""Scheduling and building. The AKG backend makes its own schedule, so these only take note of the tensors."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from opreg_akg.ir.graph import Node
from opreg_tbe.dsl.casts import casts_back
from opreg_tbe.dsl.tensor import Tensor


class Schedule(NamedTuple):
    casts_back: dict[Node, Node]


class Build(NamedTuple):
    name: str | None
    tensor_list: list[Node]
    casts_back: dict[Node, Node]


built: list[Build] = []  # in this worker


def _tensors(what: str, values: Sequence[Any]) -> Sequence[Tensor]:
    if strangers := [value for value in values if not isinstance(value, Tensor)]:
        raise TypeError(f"{what} must hold tensors, not {strangers[0]!r}")
    return values


def auto_schedule(outs: Any, option: Any = None) -> Schedule:
    return Schedule(casts_back(_tensors("auto_schedule's list", outs if isinstance(outs, list | tuple) else [outs])))


def build(sch: Any, config_map: Mapping[str, Any]) -> None:
    if "tensor_list" not in config_map:
        raise ValueError("the build's config has no tensor_list")
    tvm_build(sch, config_map["tensor_list"], name=config_map.get("name"))


def tvm_build(sch: Any, args: Sequence[Any], *_targets: Any, name: str | None = None, **_options: Any) -> None:
    nodes = [tensor.node for tensor in _tensors("tensor_list", list(args))]
    built.append(Build(name, nodes, sch.casts_back if isinstance(sch, Schedule) else {}))


class DeviceSettings(nullcontext[None]):
    """For `with tvm.target.cce():`, and `with build_config:` with or without a call. They concern only a device."""

    def __call__(self, *_arguments: Any, **_keywords: Any) -> "DeviceSettings":
        return self


def register(*_arguments: Any, **_keywords: Any) -> Callable[[Any], Any]:
    """For decorators that offer a function to CANN's graph fusion. Here each operator is built alone."""
    return lambda function: function
