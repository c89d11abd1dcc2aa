"""The `julia` backend: its hooks, which are all that opreg sees of it."""

import opreg
from opreg_julia.installation import why_unavailable
from opreg_julia.options import OPTIONS
from opreg_julia.syntax import ELEMENT_TYPES


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    return opreg.Backend("julia", options=OPTIONS, unavailable=why_unavailable(), doc="Julia functions")


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> str | None:
    for spec in (*request.inputs, *request.outputs):
        if spec and spec.dtype not in ELEMENT_TYPES:
            return f"the julia backend has no {spec.dtype}"
    for port, spec in zip(request.output_ports, request.outputs, strict=True):
        if request.is_static and not spec.is_static:
            return f"{port.name} is {spec}, but a Julia function fills outputs whose sizes are known ahead"
    return None


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    from opreg_julia.kernel import build  # it imports NumPy, which listing and selecting do without

    return build(request)
