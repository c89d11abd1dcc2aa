"""Writes an op as MindSpore's op-info record."""

import json
from typing import Any

import opreg
from opreg_formats.vocabulary import ATTR_TYPES, BACKEND_TARGETS, DEFAULT_FORMAT, PROCESSORS, TARGETS, imply_type


def op_info(op: opreg.OpDef, impl: opreg.Impl) -> dict[str, Any]:
    """The record that `CustomRegOp` builds for this implementation, as `ops.Custom` completes it."""
    target = impl.target or BACKEND_TARGETS.get(impl.backend, ("cpu",))[0]
    if target not in TARGETS:
        raise opreg.ArgumentError(f"op-info has no target {target!r}")
    record: dict[str, Any] = {
        "op_name": op.name,
        "inputs": [_slot(index, port, port.name) for index, port in enumerate(op.inputs)],
        # An output that has an input's name is a reference to it.
        "outputs": [_slot(index, port, port.inplace or port.name) for index, port in enumerate(op.outputs)],
        "attr": [_attr(attr, impl.backend) for attr in op.attrs],
        "fusion_type": "OPAQUE",
        "dtype_format": _rows(impl),
        "target": TARGETS[target],
        "imply_type": imply_type(impl.backend, target),
    }
    if impl.backend == "akg":
        record["processor"] = PROCESSORS[target]
    if impl.backend == "tbe":
        func = impl.options.get("func", op.name)
        kernel = getattr(func, "__name__", None) or str(func).rpartition(":")[2]
        record |= {"async_flag": False, "binfile": f"{kernel}.so", "compute_cost": 10, "kernel": kernel}
        record |= {"partial_flag": True, "needCheckSupport": False}
    if impl.pattern:
        record["op_pattern"] = impl.pattern
    return record


def _rows(impl: opreg.Impl) -> list[list[list[str]]]:
    """Empty where any dtype goes, as for a `Custom` op that lists none: no list could hold them all."""
    if any("string" in dtypes and len(dtypes) > 1 for dtypes in impl.patterns[0].types.values()):
        return []
    return [[[dtype, DEFAULT_FORMAT if format == "ND" else format] for dtype, format in row] for row in impl.rows]


def _slot(index: int, port: opreg.Port, name: str) -> dict[str, Any]:
    return {
        "index": index,
        "name": name,
        "paramType": "dynamic" if port.variadic else "optional" if port.optional else "required",
    }


def _attr(attr: opreg.Attr, backend: str) -> dict[str, Any]:
    entry = {"name": attr.name, "paramType": "required" if attr.required else "optional", "type": ATTR_TYPES[attr.type]}
    if attr.default is not None:
        entry["defaultValue"] = _default_text(attr.default)
    return entry | {"value": "all"} if backend == "tbe" else entry


def _default_text(value: Any) -> str:
    """Defaults are text there: "1.0", "true", "1,2,3"."""
    if isinstance(value, tuple) and not any(isinstance(item, tuple) for item in value):
        return ",".join(map(_default_text, value))
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
