"""An operator's candidate rows: where they come from, which are dropped, and which is preferred."""

import json
from collections.abc import Sequence

import opreg
from opreg_tbe.patterns import PATTERNS

Row = list[tuple[str, str]]  # a dtype and a format for each port; an empty dtype is any that the port has

_FORMATS_3D = ("NCDHW", "NDHWC", "DHWCN", "DHWNC", "NDC1HWC0", "FRACTAL_Z_3D")
_HOST_FORMATS = ("ND", "NCHW", "NCDHW")
_PLAIN_FORMATS = (*_HOST_FORMATS, "NHWC", "HWCN", "NDHWC", "DHWCN", "DHWNC", "ChannelLast")


def pattern_rows(request: opreg.Request) -> list[Row] | None:
    """The pattern's formats, crossed with the dtypes of the rows. None for a common operator."""
    offer = PATTERNS.get((request.impl.pattern or "").lower())
    if offer is None:
        return None
    columns = [[dtypes for dtypes, _ in pattern.columns] for pattern in request.impl.patterns]
    dtype_rows = [[own[0] if len(own) == 1 else "" for own in row] for row in columns if ("",) not in row]
    return [list(zip(dtypes, formats, strict=True)) for formats in offer(request) for dtypes in dtype_rows] or None


def replied_rows(request: opreg.Request, reply: str) -> list[Row]:
    """The rows in a reply of op_select_format, less those that the op's own types rule out."""
    try:
        slots = json.loads(reply)
        columns = []
        for side, ports in (("input", request.op.inputs), ("output", request.op.outputs)):
            keys = sorted((key for key in slots if side in key), key=lambda key: (len(key), key))
            if len(keys) != len(ports):
                raise ValueError(f"it has {len(keys)} {side}s, and the op has {len(ports)}")
            columns += [_column(key, slots[key], is_static=request.is_static) for key in keys]
        if len({len(column) for column in columns}) > 1:
            raise ValueError("its columns differ in length")
    except (ValueError, TypeError, AttributeError) as error:
        raise opreg.PluginError(f"cannot use op_select_format's reply {opreg.brief(reply)}: {error}") from None
    rows = [_as_declared(request, row) for row in zip(*columns, strict=True)]
    return [row for row in rows if row]


def _column(key: str, slot: dict[str, str], *, is_static: bool) -> Row:
    dtypes = slot.get("dtype", "").split(",")
    formats = ((not is_static and slot.get("unknownshape_format")) or slot.get("format", "")).split(",")
    if len(dtypes) != len(formats):
        raise ValueError(f"{key} has {len(dtypes)} dtypes and {len(formats)} formats")
    return [
        (
            "float32" if dtype.strip() == "float" else opreg.dtype_name(dtype.strip()),
            "ND" if format.strip() in _HOST_FORMATS else opreg.format_name(format),
        )
        for dtype, format in zip(dtypes, formats, strict=True)
    ]


def _as_declared(request: opreg.Request, row: Sequence[tuple[str, str]]) -> Row | None:
    bound: dict[str, str] = {}
    for port, (dtype, _) in zip(request.op.signature.ports, row, strict=True):
        variable = port.type.dtype
        if dtype not in request.impl.types.get(variable, [variable]) or bound.setdefault(variable, dtype) != dtype:
            return None
    return list(row)


def format_problem(request: opreg.Request) -> str | None:
    """Why the selected formats are dropped, whatever the operator says."""
    for port, spec in zip(
        (*request.input_ports, *request.output_ports), (*request.inputs, *request.outputs), strict=True
    ):
        if spec and spec.format.endswith("_C04"):
            return f"{port.name} would be {spec.format}, which TBE never selects"
        if spec and spec.format in _FORMATS_3D and len(spec.shape or ()) > 5:
            return f"{port.name} has rank {len(spec.shape)}, and {spec.format} holds at most 5"
    return None


def score(
    given: Sequence[opreg.TensorSpec | None],
    inputs: Sequence[opreg.TensorSpec | None],
    outputs: Sequence[opreg.TensorSpec],
) -> tuple[int, ...]:
    """MindSpore's ranking of a row, for a call in which every input is a feature map."""
    pairs = [(own, stored) for own, stored in zip(given, inputs, strict=True) if own and stored]
    priority = _priority_format([own for own, _ in pairs])
    return (
        sum(own.dtype == stored.dtype for own, stored in pairs),
        sum(own.format == stored.format for own, stored in pairs),
        10 * sum(stored.format == priority for _, stored in pairs) + sum(spec.format == priority for spec in outputs),
        sum(stored.format in ("ND", "NCDHW") for _, stored in pairs),
    )


def _priority_format(inputs: Sequence[opreg.TensorSpec]) -> str:
    priority, has_special = "NC1HWC0", False
    for spec in inputs:
        if not has_special and spec.format not in _PLAIN_FORMATS:
            priority, has_special = spec.format, True
        if spec.format not in (priority, "ND"):
            priority = "ND"
    ranks = {len(spec.shape or ()) for spec in inputs}
    if priority == "FRACTAL_NZ" or ranks <= {0, 1, 4}:
        return priority
    return "NDC1HWC0" if 5 in ranks else "ND"
