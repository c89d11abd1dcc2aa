"""The bridge's hooks. JAX is imported only when one is called."""

from collections.abc import Callable
from typing import Any

import opreg


@opreg.hookimpl
def opreg_export(op: opreg.Op) -> Callable[..., Any]:
    from opreg_jax.function import function_of

    return function_of(op)


@opreg.hookimpl
def opreg_caller(op: opreg.Op) -> Callable[..., Any]:
    return opreg_export(op)
