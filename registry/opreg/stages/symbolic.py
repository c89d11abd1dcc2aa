"""Inference for a framework that is tracing, so that sizes are its own symbols."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opreg.errors import ArgumentError
from opreg.model.definition import Port
from opreg.model.dtypes import dtype_name
from opreg.model.spec import TensorSpec, trusted_spec
from opreg.shapes.dims import UNKNOWN, Dim, Size
from opreg.shapes.syntax import parse_size
from opreg.stages.arguments import Arguments, Narrowing
from opreg.stages.pipeline import Pipeline


class Shaped(NamedTuple):
    """A tensor without its data."""

    dtype: Any
    shape: tuple[Any, ...] | None  # ints and symbols. Of an output: None for an unknown size, or for an unknown rank
    value: Any = None  # of an input that the rule reads: a number or a tuple, if it is known


def infer_symbolic(
    pipeline: Pipeline,
    narrowing: Narrowing,
    tensors: Sequence[Any],
    ports: tuple[Port, ...],
    attrs: Mapping[str, Any],
    by_name: bool,
) -> list[Shaped]:
    names: dict[str, Dim] = {}  # by a symbol's text, since comparing symbols would commit the framework to the answer
    symbols: dict[str, Size] = {}

    def named(size: Size) -> Size:
        if type(size) is int or not by_name:
            return size
        dim = names.setdefault(str(size), Dim(f"size{len(names)}"))
        symbols[str(dim)] = size
        return dim

    def spec(tensor: Any, port: Port) -> TensorSpec:
        value = tensor.value if isinstance(tensor, Shaped) else None
        try:
            return trusted_spec(dtype_name(tensor.dtype), tuple(map(named, tensor.shape)), value=value)
        except ValueError as error:
            raise ArgumentError(f"{pipeline.op.label} cannot take this as {port.name}: {error}") from None

    def symbolic(size: Size) -> Size:
        size = parse_size(str(size), symbols) if isinstance(size, Dim) else size
        return None if size is UNKNOWN or isinstance(size, Dim) else size

    specs = tuple(None if tensor is None else spec(tensor, port) for tensor, port in zip(tensors, ports, strict=True))
    outputs = pipeline.infer(Arguments(specs, ports, attrs), narrowing)
    return [Shaped(own.dtype, None if own.shape is None else tuple(map(symbolic, own.shape))) for own in outputs]
