"""Activations in the TBE DSL. They go element by element, so they take any layout as one flat row."""

import math
from collections.abc import Callable
from typing import Any

from tbe import dsl, tvm  # type: ignore[import-not-found]

Port = dict[str, Any]


def _build(formula: Callable[..., Any], inputs: list[Port], kernel_name: str) -> None:
    rows = [
        tvm.placeholder([math.prod(port["shape"])], name=f"x{at}", dtype=port["dtype"])
        for at, port in enumerate(inputs)
    ]
    result = dsl.cast_to(formula(*(dsl.cast_to(row, "float32") for row in rows)), inputs[0]["dtype"])
    with tvm.target.cce():
        schedule = dsl.auto_schedule(result)
    dsl.build(schedule, {"name": kernel_name, "tensor_list": [*rows, result]})


def Relu(x: Port, y: Port, kernel_name: str = "relu") -> None:
    _build(dsl.vrelu, [x], kernel_name)


def Softsign(x: Port, y: Port, kernel_name: str = "softsign") -> None:
    _build(lambda x: dsl.vdiv(x, dsl.vadds(dsl.vabs(x), 1)), [x], kernel_name)


def SwiGLU(a: Port, b: Port, y: Port, alpha: float = 1.0, kernel_name: str = "swiglu") -> None:
    _build(lambda a, b: dsl.vmul(dsl.vdiv(a, dsl.vadds(dsl.vexp(dsl.vmuls(a, -alpha)), 1)), b), [a, b], kernel_name)
