"""From a request to its NodeDef and the sizes of its tensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import opreg
from opreg_aicpu import node_def_pb2 as wire
from opreg_aicpu.attributes import attr_values, utf8
from opreg_aicpu.generations import FORMATS, OPS_WITH_FORMATS, OPS_WITHOUT_ATTRS, Generation, Unsupported

UNKNOWN = -1
MAX_EXT_RANK = 8  # of a shape in ext info


class Tensor(NamedTuple):
    """A tensor as the kernel is told of it."""

    dtype: int
    shape: tuple[int, ...] | None
    size: int  # in bytes, or UNKNOWN
    format: int | None


class Node(NamedTuple):
    generation: Generation
    node_def: bytes
    inputs: tuple[Tensor, ...]  # those that are present
    outputs: tuple[Tensor, ...]
    is_dynamic: bool  # the kernel decides an output's shape, and `outputs` has the largest that it may choose

    @property
    def input_sizes(self) -> list[int]:
        return [tensor.size for tensor in self.inputs]

    @property
    def output_sizes(self) -> list[int]:
        return [tensor.size for tensor in self.outputs]


def describe(request: opreg.Request) -> Node:
    """Raises Unsupported if the protocol cannot say it."""
    generation: Generation = request.options["generation"]
    name = request.options["op_name"] or generation.op_names.get(request.op.name, request.op.name)
    with_format = generation.is_current and name in OPS_WITH_FORMATS
    _check_no_gap(request)
    bounded = [_bounded(request, port, spec) for port, spec in zip(request.output_ports, request.outputs, strict=True)]
    inputs = _tensors(request.input_ports, request.inputs, generation, with_format)
    outputs = _tensors(request.output_ports, bounded, generation, with_format)
    is_dynamic = tuple(bounded) != request.outputs
    if is_dynamic and not generation.is_current:
        raise Unsupported(f"in the {generation.name} generation, a kernel cannot decide an output's shape")
    if is_dynamic and any(len(tensor.shape or ()) > MAX_EXT_RANK for tensor in inputs + outputs):
        raise Unsupported(f"ext info holds shapes of at most {MAX_EXT_RANK} dimensions")
    message = wire.NodeDef(
        op=name,
        attrs={} if name in OPS_WITHOUT_ATTRS else attr_values(request, generation),
        inputs=[_message(tensor, generation) for tensor in inputs],
        outputs=[_message(tensor, generation) for tensor in outputs],
    )
    return Node(generation, message.SerializeToString(deterministic=True), inputs, outputs, is_dynamic)


def _check_no_gap(request: opreg.Request) -> None:
    absent = None
    for port, spec in zip(request.input_ports, request.inputs, strict=True):
        if spec is None:
            absent = absent or port.name
        elif absent:
            raise Unsupported(f"{absent} is absent, so a kernel would take {port.name} for it")


def _bounded(request: opreg.Request, port: opreg.Port, spec: opreg.TensorSpec) -> opreg.TensorSpec:
    """The output at its largest, if its sizes are open and `max_shapes` has them."""
    if spec.dtype == "string":
        raise Unsupported(f"{port.name} is a string output, which has no size")
    bound = request.options["max_shapes"].get(port.name)
    if bound is None or spec.is_static or not request.is_static:
        return spec
    if spec.format not in ("ND", "NCHW"):
        raise Unsupported(f"the kernel decides the shape of {port.name}, which cannot be read back from {spec.format}")
    counts: dict[str, int] = {}
    for own, given in zip(request.input_ports, request.inputs, strict=True):
        if given:
            counts[own.name] = counts.get(own.name, 0) + math.prod(given.shape)
    if missing := [size for size in bound if isinstance(size, str) and size not in counts]:
        raise Unsupported(f"max_shapes of {port.name} names {missing[0]}, which is not among the inputs given")
    shape = tuple(counts.get(size, size) for size in bound)
    if len(spec.shape or ()) == len(shape):  # a size that the rule knows needs no bound
        shape = tuple(most if size == -1 else size for size, most in zip(spec.shape or (), shape, strict=True))
    if not spec.admits(shape):
        raise Unsupported(f"max_shapes makes {port.name} {list(shape)}, but the rule makes it {spec}")
    return opreg.TensorSpec(spec.dtype, shape, spec.format)


def _tensors(
    ports: Sequence[opreg.Port], specs: Sequence[opreg.TensorSpec | None], generation: Generation, with_format: bool
) -> tuple[Tensor, ...]:
    tensors = []
    for port, spec in zip(ports, specs, strict=True):
        try:
            if spec:
                tensors.append(_tensor(spec, generation, with_format))
        except (Unsupported, opreg.ArgumentError) as error:  # the latter is from a layout
            raise Unsupported(f"{port.name} is {spec}: {error}") from None
    return tuple(tensors)


def _tensor(spec: opreg.TensorSpec, generation: Generation, with_format: bool) -> Tensor:
    dtype = generation.dtype_number(spec.dtype)
    if with_format and spec.format not in FORMATS:
        raise Unsupported(f"a NodeDef has no number for {spec.format}")
    format = FORMATS[spec.format] if with_format else None
    if spec.dtype == "string":
        if spec.shape != ():
            raise Unsupported("a string input must be one constant")
        length = UNKNOWN if spec.value is None else len(utf8(spec.value))
        return Tensor(dtype, (1, length), length, format)
    if (stored := spec.device_shape) is None:
        return Tensor(dtype, None, UNKNOWN, format)
    shape = tuple(size if isinstance(size, int) else UNKNOWN for size in stored)
    size = UNKNOWN if UNKNOWN in shape else math.prod(shape) * (opreg.TensorSpec(spec.dtype, ()).nbytes or 0)
    if not all(map(generation.holds, (size, *shape))):
        raise Unsupported(f"its size overflows int{generation.int_bits}")
    return Tensor(dtype, shape, size, format)


def _message(tensor: Tensor, generation: Generation) -> wire.Tensor:
    shape = wire.TensorShape(
        dim=[{"size": size} for size in tensor.shape or ()],
        unknown_rank=tensor.shape is None,
        data_format=tensor.format,
    )
    data_size = tensor.size if generation.is_current and tensor.size != UNKNOWN else None
    return wire.Tensor(tensor_shape=shape, tensor_type=tensor.dtype, mem_device="HBM", data_size=data_size)
