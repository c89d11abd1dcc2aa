"""The AICPU backend's hooks."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from attrs import field, frozen

import opreg
from opreg_aicpu import native
from opreg_aicpu.block import MAX_ADDRESSES
from opreg_aicpu.entries import entry_of
from opreg_aicpu.generations import Unsupported
from opreg_aicpu.node import UNKNOWN, Node, describe
from opreg_aicpu.options import OPTIONS
from opreg_aicpu.outputs import open_outputs, unmet_dtype_attr
from opreg_aicpu.text import as_text
from opreg_aot.saving import saved_library


@frozen
class AicpuKernel(opreg.Kernel):
    """Sizes are in bytes, one for each tensor in the NodeDef. An unknown one is -1.

    `library` and `symbol` name what a device would call.
    """

    node: Node = field(kw_only=True, repr=False)
    library: str = field(kw_only=True)
    symbol: str = field(kw_only=True)
    input_sizes: list[int] = field(kw_only=True)
    output_sizes: list[int] = field(kw_only=True)


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    doc = "Ascend AI CPU: NodeDef messages, and host emulation"
    return opreg.Backend("aicpu", ("ascend",), 20, OPTIONS, doc=doc, emulated=True, decode=as_text)


@opreg.hookimpl
def opreg_infer(request: opreg.Request) -> list[opreg.TensorSpec | str | None] | None:
    return open_outputs(request) or None


@opreg.hookimpl
def opreg_select_format(request: opreg.Request) -> list[dict[str, str]] | None:
    """A record with no tensors, such as that of InitData, lists no rows."""
    return None if request.op.signature.ports else [{}]


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> str | opreg.Refusal | None:
    outputs = [port.name for port in request.op.outputs]
    for name in request.options["max_shapes"]:
        if name not in outputs:
            return f"max_shapes names {opreg.brief(name)}, which is no output{opreg.suggest(str(name), outputs)}"
    if reason := unmet_dtype_attr(request):
        return opreg.Refusal("dtype", reason)
    try:
        node = describe(request)
    except Unsupported as error:
        return str(error)
    if (count := len(node.inputs + node.outputs)) > MAX_ADDRESSES:
        return f"it has {count} tensors, and a launch block holds at most {MAX_ADDRESSES}"
    if request.options["func"] is None:
        return None
    for port, spec, tensor in zip(request.output_ports, request.outputs, node.outputs, strict=True):
        if tensor.size == UNKNOWN and request.is_static:
            return f"{port.name} is {spec}, but a launch needs its sizes: from a rule, or at their most from max_shapes"
    reason = native.why_unavailable(request)
    return opreg.Refusal("unavailable", reason) if reason else None


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> AicpuKernel:
    node = describe(request)
    launch: dict[str, Any] = entry_of(request)._asdict()
    launch |= {"input_sizes": node.input_sizes, "output_sizes": node.output_sizes}
    artifacts = {
        "node_def": node.node_def,
        "node_def.txt": as_text(node.node_def, node.generation).encode(),
        "launch.json": f"{json.dumps(launch)}\n".encode(),
    }
    if request.options["func"] is not None:
        artifacts["host_emulation.so"] = native.load(request).library.image
    if reason := _why_it_cannot_run(request):
        return AicpuKernel.unrunnable(reason, artifacts, node=node, **launch)
    from opreg_aicpu.launcher import Launcher  # needs NumPy, which selection and NodeDefs do not

    opreg.check_fits_in_memory(request.op.label, [opreg.TensorSpec("uint8", [size]) for size in node.output_sizes])
    launcher = Launcher(native.load(request).function, request, node)
    return AicpuKernel(launcher, artifacts, fill=None if node.is_dynamic else launcher.fill, node=node, **launch)


@opreg.hookimpl
def opreg_save(requests: Sequence[opreg.Request], keep: Callable[[str, bytes], str]) -> opreg.Saved | str:
    request = requests[0]
    if request.options["func"] is None:
        return opreg.Saved(request.impl.options)
    library = native.load(request).library
    return saved_library(request, library, native.guard_for(library, request), keep)


def _why_it_cannot_run(request: opreg.Request) -> str | None:
    if request.options["func"] is None:
        return f"the implementation at {request.impl.location} only describes a kernel; host emulation needs a `func`"
    return None if request.is_static else "this kernel was built with open sizes"
