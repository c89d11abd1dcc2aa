"""The pyfunc backend: any Python callable, with inputs by position and attributes by keyword."""

import opreg


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    options = {"func": opreg.Option("function", "file.py:name or package.module:name", required=True)}
    return opreg.Backend(
        "pyfunc",
        targets=("cpu",),
        rank=0,
        options=options,
        doc="Python callables",
        is_reference=True,
        drops_outputs=True,
    )


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    if "function" not in request.memo:
        request.memo["function"] = opreg.load_function(request.options["func"])
    return opreg.Kernel(request.bind(request.memo["function"]))
