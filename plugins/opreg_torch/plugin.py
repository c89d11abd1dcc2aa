"""The bridge's hooks. They import torch, so that listing plugins does not."""

from collections.abc import Callable
from typing import Any

import opreg


@opreg.hookimpl
def opreg_export(op: opreg.Op) -> Any:
    from opreg_torch.exporting import export

    return export(op)


@opreg.hookimpl
def opreg_caller(op: opreg.Op) -> Callable[..., Any]:
    from opreg_torch.caller import make_caller

    return make_caller(op)
