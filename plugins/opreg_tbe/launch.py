"""Runs a compiled operator in host emulation, on arrays in the selected device layouts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import opreg
from opreg_tbe import program


def launcher(request: opreg.Request, text: bytes, label: str) -> Callable[..., Any]:
    graph = program.load(text)
    native = program.native_kernel(graph, label).run
    placeholders = program.specs_of(graph.inputs)
    stored = [opreg.TensorSpec(spec.dtype, spec.device_shape) for spec in request.outputs]

    def run(*arrays: Any) -> Any:
        present = [array for array in arrays if array is not None]
        results = native(*map(_as_memory, present, placeholders))
        outputs = tuple(map(_as_memory, results if isinstance(results, tuple) else [results], stored))
        return outputs[0] if len(outputs) == 1 else outputs

    return run


def _as_memory(array: Any, spec: opreg.TensorSpec) -> Any:
    """The array's memory under another shape, as a device's kernel takes it. What is not written is zeros."""
    shape = spec.shape or ()
    flat, size = np.ravel(array), math.prod(shape)
    flat = flat[:size] if flat.size >= size else np.pad(flat, (0, size - flat.size))
    return flat.astype(opreg.numpy_dtype(spec.dtype), copy=False).reshape(shape)  # bool travels as int8
