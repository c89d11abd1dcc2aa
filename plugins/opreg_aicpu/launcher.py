"""Host emulation: calls a kernel that was built for this machine, with the block that it would get on a device."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve

import opreg
from opreg_aicpu.attributes import utf8
from opreg_aicpu.block import ext_info, launch_block, output_shapes
from opreg_aicpu.generations import Unsupported
from opreg_aicpu.native import Function
from opreg_aicpu.node import Node, describe
from opreg_aot.launcher import dense

Array: TypeAlias = np.ndarray[Any, Any]

_STATUSES = {
    1: "invalid parameter",
    2: "inner error",
    3: "timeout",
    4: "protobuf error",
    5: "sharder error",
    201: "end of sequence",
}


class Launcher:
    """Every call has a block of its own, so calls may overlap."""

    def __init__(self, function: Function, request: opreg.Request, node: Node) -> None:
        self._function = function
        self._name = request.options["func"].name
        self._request, self._node = request, node
        self._overwritten = request.overwritten
        self._dtypes = [opreg.numpy_dtype(spec.dtype) for spec in request.outputs]
        self._strings = [at for at, spec in enumerate(request.inputs) if spec and spec.dtype == "string"]

    def __call__(self, *given: Array | None) -> tuple[Array, ...]:
        return self._launch(given, lambda at, shape: np.zeros(shape, self._dtypes[at]))

    def fill(self, *arrays: Any) -> None:
        """On the caller's outputs as they are, as on a device."""
        given, outputs = arrays[: len(self._request.inputs)], arrays[len(self._request.inputs) :]
        for output, result in zip(outputs, self._launch(given, lambda at, _: outputs[at]), strict=True):
            output[...] = result

    def _launch(self, given: Sequence[Array | None], output: Callable[[int, Any], Array]) -> tuple[Array, ...]:
        node, inputs = self._node, [dense(array) for array in given if array is not None]
        if self._strings:
            node = self._with_strings(inputs)
        outputs = [
            inputs[self._overwritten[at]] if at in self._overwritten else output(at, tensor.shape or ())
            for at, tensor in enumerate(node.outputs)
        ]
        ext = _buffer(ext_info(node))
        addresses = [array.ctypes.data for array in inputs + outputs]
        block = _buffer(launch_block(node, addresses, ctypes.addressof(ext) if node.is_dynamic else 0, len(ext)))
        if status := self._function(block):
            meaning = f" ({_STATUSES[status]})" if status in _STATUSES else ""
            raise opreg.KernelError(f"{self._name} returned {status}{meaning} under host emulation")
        if node.is_dynamic:
            return tuple(map(self._trimmed, self._request.output_ports, outputs, output_shapes(ext.raw)))
        return tuple(outputs)

    def _with_strings(self, inputs: list[Array]) -> Node:
        """Puts each string's bytes in its place. One plan serves all texts, so the node is made again."""
        specs = list(self._request.inputs)
        for at in self._strings:
            text = inputs[at].item()
            try:
                text = text.decode() if isinstance(text, bytes) else text
                specs[at] = opreg.TensorSpec("string", (), value=text)
                inputs[at] = np.frombuffer(bytearray(utf8(text)), np.uint8)
            except (Unsupported, UnicodeDecodeError):
                raise opreg.KernelError(f"{self._request.input_ports[at].name} is not UTF-8 text") from None
        return describe(evolve(self._request, inputs=tuple(specs)))

    def _trimmed(self, port: opreg.Port, array: Array, shape: tuple[int, ...]) -> Array:
        if shape == array.shape:
            return array
        if min(shape, default=0) < 0 or math.prod(shape) > array.size:
            raise opreg.KernelError(
                f"{self._name} gave {port.name} the shape {list(shape)}, but it has room for {list(array.shape)}"
            )
        return array.reshape(-1)[: math.prod(shape)].reshape(shape).copy()


def _buffer(content: bytes) -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(content, len(content))
