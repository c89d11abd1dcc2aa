"""The launch block that a kernel's one argument points to, and its ext info. All is packed and little-endian."""

import itertools
import struct
from collections.abc import Sequence
from enum import IntEnum

from opreg_aicpu.node import MAX_EXT_RANK, Node, Tensor

MAX_ADDRESSES = 1024

_RECORD_HEAD = struct.Struct("<iI")
_SHAPE = struct.Struct(f"<i{MAX_EXT_RANK}q")
_END_OF_SHAPE = -(2**63)
_DEPENDS_ON_COMPUTATION = 4
_kernel_ids = itertools.count(1)  # a kernel library caches the parsed NodeDef by this number


class Info(IntEnum):
    SHAPE_TYPE = 0
    INPUT_SHAPE = 1
    OUTPUT_SHAPE = 2
    SESSION_INFO = 5
    BITMAP = 6


def launch_block(node: Node, addresses: Sequence[int], ext_address: int = 0, ext_length: int = 0) -> bytes:
    """`addresses` has those of the inputs, then of the outputs."""
    body = struct.pack("<IQ", ext_length, ext_address) if node.generation.has_ext_info else b""
    body += struct.pack(f"<{len(addresses)}Q", *addresses)
    if node.generation.is_current:
        body += struct.pack("<I", len(node.node_def))
    body += node.node_def
    return struct.pack("<II", 8 + len(body), len(addresses)) + body


def ext_info(node: Node) -> bytes:
    """Empty unless the kernel decides a shape. The order matters: shapes count only once dynamic mode is on."""
    if not node.is_dynamic:
        return b""
    records = {
        Info.SHAPE_TYPE: struct.pack("<i", _DEPENDS_ON_COMPUTATION),
        Info.BITMAP: struct.pack("<Q", 0),  # bit 0 would mean static shapes
        Info.INPUT_SHAPE: b"".join(map(_packed_shape, node.inputs)),
        Info.OUTPUT_SHAPE: b"".join(map(_packed_shape, node.outputs)),
        Info.SESSION_INFO: struct.pack("<QQ?", 0, next(_kernel_ids), False),
    }
    return b"".join(_RECORD_HEAD.pack(kind, len(payload)) + payload for kind, payload in records.items())


def output_shapes(ext: bytes) -> list[tuple[int, ...]]:
    """What a kernel has left in its ext info."""
    at = 0
    while True:
        kind, length = _RECORD_HEAD.unpack_from(ext, at)
        at += _RECORD_HEAD.size + length
        if kind == Info.OUTPUT_SHAPE:
            entries = _SHAPE.iter_unpack(ext[at - length : at])
            return [tuple(itertools.takewhile(lambda size: size != _END_OF_SHAPE, dims)) for _, *dims in entries]


def _packed_shape(tensor: Tensor) -> bytes:
    shape = tensor.shape or ()
    return _SHAPE.pack(tensor.dtype, *shape, *[_END_OF_SHAPE] * (MAX_EXT_RANK - len(shape)))
