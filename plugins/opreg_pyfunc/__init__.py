"""The pyfunc backend: any Python callable, with inputs by position and attributes by keyword."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import opreg


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    options = {"func": opreg.Option("function", "file.py:name or package.module:name", required=True)}
    return opreg.Backend("pyfunc", targets=("cpu",), rank=0, options=options, doc="Python callables")


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    if "function" not in request.memo:
        request.memo["function"] = opreg.load_function(request.options["func"])
    function = request.memo["function"]
    keywords = dict(request.attrs)
    if any(port.variadic for port in request.op.outputs) and "count" in inspect.signature(function).parameters:
        keywords["count"] = sum(port.variadic for port in request.output_ports)
    if keywords:
        function = partial(function, **keywords)
    if sum(port.variadic for port in request.op.inputs) > 1:
        function = _with_lists(function, request)
    return opreg.Kernel(function)


def _with_lists(function: Callable[..., Any], request: opreg.Request) -> Callable[..., Any]:
    """With several variadic ports, each is passed as a list: a flat run of tensors would not tell them apart."""
    owners = [port.name for port in request.input_ports]
    positions = {port: [at for at, name in enumerate(owners) if name == port.name] for port in request.op.inputs}

    def run(*arrays: Any) -> Any:
        return function(
            *([arrays[at] for at in own] if port.variadic else arrays[own[0]] for port, own in positions.items())
        )

    return run
