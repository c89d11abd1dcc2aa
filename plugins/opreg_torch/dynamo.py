"""Keeps torch.compile out of opreg and its kernels, where it would rewrite NumPy calls as torch's."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy

_Function = TypeVar("_Function", bound=Callable[..., Any])


def never_compiled(function: _Function) -> _Function:
    """Nor is what it calls. Unlike torch.compiler.disable, this adds nothing to a call and imports no compiler."""
    set_code_exec_strategy(function.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))
    vars(function)["_torchdynamo_disable"] = True  # or it would be traced as a part of its caller
    return function
