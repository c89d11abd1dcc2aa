"""The AICPU backend's hooks."""

from collections.abc import Callable
from typing import Any

from attrs import field, frozen

import opreg
from opreg_aicpu import native
from opreg_aicpu.block import MAX_ADDRESSES
from opreg_aicpu.generations import Unsupported
from opreg_aicpu.node import UNKNOWN, Node, describe
from opreg_aicpu.options import OPTIONS
from opreg_aicpu.outputs import open_outputs
from opreg_aicpu.text import as_text


@frozen
class AicpuKernel(opreg.Kernel):
    """Sizes are in bytes, one for each tensor in the NodeDef. An unknown one is -1."""

    node: Node = field(kw_only=True, repr=False)

    @property
    def input_sizes(self) -> list[int]:
        return [tensor.size for tensor in self.node.inputs]

    @property
    def output_sizes(self) -> list[int]:
        return [tensor.size for tensor in self.node.outputs]


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    doc = "Ascend AI CPU: NodeDef messages, and host emulation"
    return opreg.Backend("aicpu", ("ascend",), 20, OPTIONS, doc=doc, emulated=True)


@opreg.hookimpl
def opreg_infer(request: opreg.Request) -> list[opreg.TensorSpec | None] | None:
    return open_outputs(request) or None


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> str | opreg.Refusal | None:
    outputs = [port.name for port in request.op.outputs]
    for name in request.options["max_shapes"]:
        if name not in outputs:
            return f"max_shapes names {opreg.brief(name)}, which is no output{opreg.suggest(str(name), outputs)}"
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
    artifacts = {"node_def": node.node_def, "node_def.txt": as_text(node.node_def, node.generation).encode()}
    if request.options["func"] is None:
        reason = f"the implementation at {request.impl.location} only describes a kernel; host emulation needs a `func`"
        return AicpuKernel(_failing(reason), artifacts, node=node)
    library, address = native.load(request)
    artifacts["host_emulation.so"] = library.image
    if not request.is_static:
        return AicpuKernel(_failing("this kernel was built with open sizes"), artifacts, node=node)
    from opreg_aicpu.launcher import Launcher  # needs NumPy, which selection and NodeDefs do not

    opreg.check_fits_in_memory(request.op.label, [opreg.TensorSpec("uint8", [tensor.size]) for tensor in node.outputs])
    return AicpuKernel(Launcher(address, request, node), artifacts, node=node)


def _failing(reason: str) -> Callable[..., Any]:
    def run(*_inputs: Any) -> None:
        raise opreg.KernelError(reason)

    return run
