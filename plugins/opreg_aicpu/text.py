"""A serialized NodeDef as protobuf's text format."""

from google.protobuf import text_format
from google.protobuf.message import DecodeError

import opreg
from opreg_aicpu.generations import CURRENT, Generation
from opreg_aicpu.node_def_pb2 import NodeDef, Tensor


def as_text(node_def: bytes, generation: Generation = CURRENT) -> str:
    """A comment names each tensor's dtype, since the text has only its number, and leaves even that out for 0."""
    try:
        message = NodeDef.FromString(node_def)
    except (DecodeError, UnicodeDecodeError) as error:
        raise opreg.ArgumentError(f"it is not a NodeDef: {error}") from None
    if not message.op:
        raise opreg.ArgumentError("it is not a NodeDef: it names no op")
    lines = [f"# read as the {generation.name} generation"]
    for kind, tensors in (("input", message.inputs), ("output", message.outputs)):
        lines += [f"# {kind} {at}: {_spec(tensor, generation)}" for at, tensor in enumerate(tensors)]
    return "\n".join([*lines, text_format.MessageToString(message, use_short_repeated_primitives=True)])


def _spec(tensor: Tensor, generation: Generation) -> str:
    names = (name for name, number in generation.dtypes.items() if number == tensor.tensor_type)
    sizes = ("?" if dim.size < 0 else str(dim.size) for dim in tensor.tensor_shape.dim)
    shape = "..." if tensor.tensor_shape.unknown_rank else ",".join(sizes)
    return f"{next(names, f'dtype {tensor.tensor_type}')}[{shape}]"
