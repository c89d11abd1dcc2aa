"""The op patterns. Each offers assignments: a format for every input port, then for every output port."""

from collections.abc import Callable, Sequence
from typing import Any

import opreg

Assignment = list[str]
Shape = Sequence[Any]

_BLOCK = 16
# For each format that broadcast offers: the ranks that it takes, the axes that must be whole blocks beside a scalar,
# and the axes that must agree between tensors, or None if only equal shapes may have the format.
_BROADCAST: dict[str, tuple[range, tuple[int, ...], tuple[int, ...] | None]] = {
    "NC1HWC0": (range(4, 5), (1,), (1,)),
    "FRACTAL_Z": (range(4, 5), (0, 1), None),
    "C1HWNCoC0": (range(4, 5), (0,), (0, 1)),
    "FRACTAL_NZ": (range(2, 65), (-2, -1), (-2, -1)),
    "NDC1HWC0": (range(5, 6), (1,), (1,)),
}


def _everywhere(request: opreg.Request, format: str) -> Assignment:
    return [format] * len(request.op.signature.ports)


def _format_agnostic(request: opreg.Request) -> list[Assignment]:
    formats = {spec.format for spec in request.inputs if spec}
    return [_everywhere(request, formats.pop() if len(formats) == 1 else "ND")]


def _is_scalar(shape: Shape | None) -> bool:
    return shape in ((), (1,))


def _broadcast(request: opreg.Request) -> list[Assignment]:
    shapes = [spec.shape for spec in request.inputs if spec]
    tensors = [shape for shape in shapes if not _is_scalar(shape)]
    offers = [_everywhere(request, "ND")]
    if not tensors or None in tensors:
        return offers
    pairs = zip((*request.input_ports, *request.output_ports), (*request.inputs, *request.outputs), strict=True)
    scalars = {port for port, spec in pairs if spec and _is_scalar(spec.shape)}
    if any(port.variadic for port in scalars):  # its tensors share one cell
        return offers
    return offers + [
        ["ND" if port in scalars else format for port in request.op.signature.ports]
        for format in _BROADCAST
        if _broadcasts_in(format, tensors, beside_scalar=len(tensors) < len(shapes))
    ]


def _broadcasts_in(format: str, shapes: list[Shape], *, beside_scalar: bool) -> bool:
    ranks, whole, shared = _BROADCAST[format]
    if not beside_scalar and len(set(shapes)) == 1:
        return True
    if any(len(shape) not in ranks for shape in shapes):
        return False
    if beside_scalar:
        return all(type(shape[axis]) is int and shape[axis] % _BLOCK == 0 for shape in shapes for axis in whole)
    return shared is not None and all(shape[axis] == shapes[0][axis] for shape in shapes for axis in shared)


def _reduce(request: opreg.Request) -> list[Assignment]:
    formats, given = ["ND"], request.attrs.get("axis", request.attrs.get("axes"))
    shape = request.inputs[0].shape if len(request.inputs) == 1 and request.inputs[0] else None
    if shape and isinstance(given, int | list | tuple):
        rank = len(shape)
        axes = {axis % rank for axis in ([given] if isinstance(given, int) else given)}
        keeps_4d = rank == 4 and bool(request.attrs.get("keep_dims"))
        conditions = {
            "NC1HWC0": keeps_4d and 1 not in axes,
            "FRACTAL_Z": keeps_4d and axes.isdisjoint({0, 1}),
            "C1HWNCoC0": keeps_4d and axes.isdisjoint({0, 1}),
            "FRACTAL_NZ": rank >= 3 and axes.isdisjoint({rank - 2, rank - 1}),
        }
        formats += [format for format, holds in conditions.items() if holds and axes]
    return [_everywhere(request, format) for format in formats]


PATTERNS: dict[str, Callable[[opreg.Request], list[Assignment]]] = {
    "formatagnostic": _format_agnostic,
    "broadcast": _broadcast,
    "reduce": _reduce,
}
