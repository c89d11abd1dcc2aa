"""The AKG graph that an operator built, as JSON: the worker writes it, and the caller makes a kernel of it."""

import json
import math
from collections.abc import Sequence
from typing import Any

import opreg
from opreg_akg.ir.graph import Axis, Graph, Node, ordered
from opreg_akg.runtime import Compiler
from opreg_akg.tracing.trace import Trace
from opreg_tbe.dsl.building import Build
from opreg_tbe.kernel_json import Json, sent_dtype


def _tensors(info: Json, side: str) -> list[Json]:
    return [tensor for slot in info.get(side) or () for tensor in slot if tensor.get("valid", True)]


def parameters(build: Build, info: Json) -> tuple[list[Node], list[Node]]:
    """The kernel's placeholders and results, one for each tensor that the kernel JSON describes."""
    given, wanted = _tensors(info, "inputs"), _tensors(info, "outputs")
    inputs, outputs = build.tensor_list[: len(given)], build.tensor_list[len(given) :]
    if len(build.tensor_list) != len(given + wanted) or any(node.op != "input" for node in inputs):
        raise opreg.BuildError(f"tensor_list must be {len(given)} placeholders and then {len(wanted)} results")
    for at, (node, tensor) in enumerate(zip(outputs, wanted, strict=True)):
        if (cast := build.casts_back.get(node)) and cast.dtype == tensor["dtype"]:
            outputs[at] = cast
    return inputs, outputs


def dump(build: Build, info: Json) -> bytes:
    inputs, outputs = parameters(build, info)
    for side, own in (("inputs", inputs), ("outputs", outputs)):
        for node, tensor in zip(own, _tensors(info, side), strict=True):
            _check_fit(node, tensor, is_output=side == "outputs")
    nodes = list(dict.fromkeys([*inputs, *ordered(list(outputs))]))
    if sum(node.op == "input" for node in nodes) != len(inputs) or len(set(inputs)) != len(inputs):
        raise opreg.BuildError("tensor_list must have each placeholder that the results need, once")
    places = {node: at for at, node in enumerate(nodes)}
    rows = [
        [node.op, [places[arg] for arg in node.args], node.shape, node.dtype, at if node.op == "input" else node.data]
        for at, node in enumerate(nodes)
    ]
    program = {"version": 1, "nodes": rows, "outputs": [places[node] for node in outputs]}
    return json.dumps(program, default=lambda number: number.item()).encode()


def _check_fit(node: Node, tensor: Json, *, is_output: bool) -> None:
    """A kernel sees flat memory, and may leave out the padding at its end."""
    least = math.prod(tensor["ori_shape"]) if is_output else 0
    if sent_dtype(node.dtype) != sent_dtype(tensor["dtype"]) or not least <= node.size <= math.prod(tensor["shape"]):
        raise opreg.BuildError(
            f"{tensor.get('name')} is {tensor['dtype']}{tensor['shape']} in {tensor['format']}, "
            f"but the kernel {'writes' if is_output else 'reads'} {node.dtype}{list(node.shape)}"
        )


def load(text: bytes) -> Graph:
    program = json.loads(text)
    nodes: list[Node] = []
    for op, args, shape, dtype, data in program["nodes"]:
        data = tuple(Axis(*axis) for axis in data) if op == "view" else _as_tuples(data)
        nodes.append(Node(op, tuple(nodes[at] for at in args), tuple(shape), dtype, data))
    outputs = [nodes[at] for at in program["outputs"]]
    return Graph([node for node in nodes if node.op == "input"], outputs, {}, ordered(outputs))


def _as_tuples(data: Any) -> Any:
    return tuple(map(_as_tuples, data)) if isinstance(data, list) else data


def specs_of(nodes: Sequence[Node | None]) -> list[opreg.TensorSpec]:
    return [opreg.TensorSpec(node.dtype, node.shape) for node in nodes if node]


def native_kernel(graph: Graph, label: str) -> opreg.Kernel:
    return Compiler(label).kernel(Trace(graph, specs_of(graph.outputs), ()), specs_of(graph.inputs))
