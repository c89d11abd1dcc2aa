"""The `@kernel` decorator."""

import ast
import builtins
import functools
import inspect
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from opreg_akg.hybrid.expressions import Source
from opreg_akg.hybrid.intrinsics import INTRINSICS
from opreg_akg.hybrid.parser import compile_kernel
from opreg_akg.refusal import Refused
from opreg_akg.tracing.operands import Traced

_BUILTINS = vars(builtins) | INTRINSICS


def kernel(fn: Any = None, reg_info: Any = None, compile_attrs: Any = None) -> Any:
    """Marks a function as written in the hybrid loop DSL. Called on arrays, it runs as plain Python.

    `reg_info` and `compile_attrs` are taken for MindSpore's sake, and have no effect.
    """
    if fn is None:
        return kernel

    @functools.wraps(fn)
    def run(*args: Any, **keywords: Any) -> Any:
        if not any(isinstance(arg, Traced) for arg in args):
            return _with_intrinsics(fn)(*args, **keywords)
        bound = inspect.signature(fn).bind(*args, **keywords)
        bound.apply_defaults()
        names = ChainMap(dict(inspect.getclosurevars(fn).nonlocals), fn.__globals__, _BUILTINS)
        return compile_kernel(Source(_definition(fn), fn.__code__.co_filename, names), bound.arguments)

    return run


def _with_intrinsics(function: FunctionType) -> Callable[..., Any]:
    """The intrinsics stand in as builtins, so the module's own names still come first, and it is left as it was."""
    names = function.__globals__ | {"__builtins__": _BUILTINS}
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@functools.lru_cache(maxsize=1024)
def _definition(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    with suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse("".join(inspect.findsource(code)[0]))):
            if isinstance(node, ast.FunctionDef):
                first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                if first_line == code.co_firstlineno:
                    return node
    raise Refused("syntax", "the kernel's source cannot be found", f"{code.co_filename}:{code.co_firstlineno}")
