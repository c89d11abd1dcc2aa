"""The bridge's hooks. MindSpore is imported only when one is called."""

from collections.abc import Callable
from functools import partial
from typing import Any

import opreg


@opreg.hookimpl
def opreg_export(op: opreg.Op) -> Callable[..., Any]:
    from opreg_mindspore.exported import Exported

    return Exported(op)


@opreg.hookimpl
def opreg_caller(op: opreg.Op) -> Callable[..., Any]:
    from opreg_mindspore.eager import call_eagerly

    return partial(call_eagerly, op)
