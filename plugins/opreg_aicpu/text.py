"""A serialized NodeDef as protobuf's text format."""

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from opreg_aicpu.generations import CURRENT, EARLY, Generation
from opreg_aicpu.node_def_pb2 import NodeDef, Tensor


def as_text(node_def: bytes, generation: Generation | None = None) -> str:
    """A comment names each tensor's dtype, since the text has only its number, and leaves even that out for 0.

    Without a generation, it has both readings unless a `data_size` rules out the older. Raises ValueError.
    """
    try:
        message = NodeDef.FromString(node_def)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"it is not a NodeDef: {error}") from None
    if not message.op:
        raise ValueError("it is not a NodeDef: it names no op")
    is_open = not (generation or any(tensor.data_size for tensor in (*message.inputs, *message.outputs)))
    generation = generation or CURRENT
    brackets = "; in brackets, as the older ones" if is_open else ""
    lines = [f"# read as the {generation.name} generation{brackets}"]
    for kind, tensors in (("input", message.inputs), ("output", message.outputs)):
        for at, tensor in enumerate(tensors):
            older = f" ({_dtype(tensor, EARLY)})" if is_open else ""
            lines.append(f"# {kind} {at}: {_dtype(tensor, generation)}[{_shape(tensor)}]{older}")
    body = text_format.MessageToString(message, use_short_repeated_primitives=True, print_unknown_fields=True)
    return "\n".join([*lines, body])


def _dtype(tensor: Tensor, generation: Generation) -> str:
    return generation.dtype_name(tensor.tensor_type) or f"dtype {tensor.tensor_type}"


def _shape(tensor: Tensor) -> str:
    sizes = ("?" if dim.size < 0 else str(dim.size) for dim in tensor.tensor_shape.dim)
    return "..." if tensor.tensor_shape.unknown_rank else ",".join(sizes)
