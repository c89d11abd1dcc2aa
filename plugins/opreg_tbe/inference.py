"""The outputs of an operator that has code but no shape rule, read from the results that its code builds.

A kernel sees flat memory, so its shapes are no more than evidence. Where they leave a doubt, there is no answer.
"""

import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, starmap

from attrs import evolve

import opreg
from opreg_tbe.rows import Row

Shape = tuple[int, ...]


def in_nearest_row(request: opreg.Request, rows: Sequence[Row]) -> opreg.Request | None:
    """The request as the row with its dtypes and the fewest layouts has it. Open outputs have an unknown rank."""
    count, specs = len(request.inputs), (*request.inputs, *request.outputs)
    places = [request.op.signature.ports.index(port) for port in (*request.input_ports, *request.output_ports)]
    for row in sorted(rows, key=lambda row: sum(format != "ND" for _, format in row)):
        pairs = [(spec, *row[at]) for spec, at in zip(specs, places, strict=True)]
        if any(dtype not in ("", spec.dtype) for spec, dtype, _ in pairs if spec):
            continue
        inputs = tuple(spec and _stored(spec, dtype, format) for spec, dtype, format in pairs[:count])
        outputs = tuple(_stored(*output) for output in pairs[count:])
        if all(outputs) and all(_device_shape(spec.shape, spec) for spec in inputs if spec):
            return evolve(request, inputs=inputs, outputs=outputs)
    return None


def _stored(spec: opreg.TensorSpec | None, dtype: str, format: str) -> opreg.TensorSpec | None:
    dtype, shape = (spec.dtype, spec.shape) if spec else (dtype, None)
    return opreg.TensorSpec(dtype, shape, format or "ND") if dtype else None


def _device_shape(shape: Sequence[object] | None, like: opreg.TensorSpec) -> Shape | None:
    try:
        return opreg.layouts.device_shape(shape, like.format, like.dtype) or (1,)
    except opreg.ArgumentError:
        return None


def logical_shape(
    result: Shape, output: opreg.TensorSpec, inputs: Sequence[opreg.TensorSpec], placeholders: Sequence[Shape]
) -> Shape | None:
    """That of the input, or of the broadcast of all, that the result is shaped like. Else, in ND, the result's own."""
    import numpy as np

    pairs = [(tuple(spec.shape or ()), own) for spec, own in zip(inputs, placeholders, strict=True)]
    keeps_axes = all(spec.format == "ND" for spec in inputs) and all(starmap(_keeps_axes, pairs))
    with suppress(ValueError):
        pairs.append((np.broadcast_shapes(*(shape for shape, _ in pairs)), np.broadcast_shapes(*placeholders)))
    alike = {
        shape
        for shape, placeholder in pairs
        if (stored := _device_shape(shape, output)) and result in (stored, placeholder) and _merges(stored, result)
    }
    if alike:
        return alike.pop() if len(alike) == 1 else None
    return result if result == (1,) or (output.format == "ND" and keeps_axes) else None


def _merges(shape: Shape, merged: Shape) -> bool:
    """Whether `merged` only joins neighbouring axes, or adds or drops those of size 1."""
    strides, fewer = ({1, *accumulate(own, operator.mul)} for own in (shape, merged))
    return math.prod(shape) == math.prod(merged) and fewer <= strides


def _keeps_axes(shape: Shape, placeholder: Shape) -> bool:
    return len(placeholder) >= len(shape) and _merges(shape, placeholder) and _merges(placeholder, shape)
