"""Writes op-info records, a line each as in op_info.config, as the builders of MindSpore 2.10 make them."""

import json
from collections.abc import Sequence
from typing import Any

import opreg
from opreg_formats.vocabulary import (
    ATTR_TYPES,
    BACKEND_TARGETS,
    DEFAULT_FORMAT,
    IMPL_FACTS,
    IMPLY_TYPES,
    PORT_FACTS,
    PROCESSORS,
    SPELLING,
    TARGETS,
)
from opreg_formats.writers.values import attr_param_type, default_text, group, listed_rows, param_type, slot_name


def write_op_info(ops: Sequence[opreg.OpDef]) -> str:
    return "".join(json.dumps(_record(op, impl)) + "\n" for op in ops for impl in op.impls)


def _record(op: opreg.OpDef, impl: opreg.Impl) -> dict[str, Any]:
    signature = op.signature_of(impl)
    is_custom = impl.signature is None or "target" in group(impl.facts, SPELLING)
    record: dict[str, Any] = {
        "op_name": op.name,
        "inputs": [_slot(index, port, is_output=False) for index, port in enumerate(signature.inputs)],
        "outputs": [_slot(index, port, is_output=True) for index, port in enumerate(signature.outputs)],
        "attr": [_attr(attr, impl) for attr in signature.attrs],
        "fusion_type": "",
        "dtype_format": _rows(impl),
    }
    if impl.signature is None:
        record |= _as_custom(op, impl)
    elif impl.backend != "custom":
        record["imply_type"] = IMPLY_TYPES.get(impl.backend, impl.backend)
    if impl.backend == "tbe" and not is_custom:
        record |= {fact.op_info[0]: fact.default for fact in IMPL_FACTS if fact.default is not None}
        record |= {"op_pattern": "", "kernel": impl.facts.get("op_interface", "")}
    record |= {
        fact.op_info[0]: impl.facts[fact.name] for fact in IMPL_FACTS if fact.op_info and fact.name in impl.facts
    }
    return _finished(record | ({"op_pattern": impl.pattern} if impl.pattern else {}), impl.facts)


def _as_custom(op: opreg.OpDef, impl: opreg.Impl) -> dict[str, Any]:
    """An op that was defined here is a custom one there: what `ops.Custom` adds to the record of `CustomRegOp`."""
    target = impl.target or BACKEND_TARGETS.get(impl.backend, ("cpu",))[0]
    if target not in TARGETS:
        raise opreg.ArgumentError(f"op-info has no target {target!r}, which {op.label} has")
    keys: dict[str, Any] = {"fusion_type": "OPAQUE", "target": TARGETS[target]}
    if impl.backend in ("akg", "tbe", "aicpu"):
        keys["imply_type"] = IMPLY_TYPES[impl.backend]
    else:
        keys["imply_type"] = "BiSheng" if target == "ascend" else TARGETS[target]
    if impl.backend == "akg":
        keys["processor"] = PROCESSORS[target]
    if impl.backend == "tbe":
        func = impl.options.get("func", op.name)
        kernel = getattr(func, "__name__", None) or str(func).rpartition(":")[2]
        keys |= {"async_flag": False, "binfile": f"{kernel}.so", "compute_cost": 10, "kernel": kernel}
        keys |= {"partial_flag": True, "needCheckSupport": False}
    return keys


def _finished(entry: dict[str, Any], facts: Any) -> dict[str, Any]:
    """With the keys and spellings that it was read with. A builder makes no key for None."""
    entry = entry | group(facts, "op_info") | group(facts, SPELLING)
    return {key: value for key, value in entry.items() if value is not None}


def _rows(impl: opreg.Impl) -> list[list[list[str]]]:
    rows = [
        [[dtype, DEFAULT_FORMAT if format == "ND" else format] for dtype, format in row] for row in listed_rows(impl)
    ]
    for row, at, kind in impl.facts.get("cell_kinds", ()):
        rows[row][at].append(kind)
    return rows


def _slot(index: int, port: opreg.Port, *, is_output: bool) -> dict[str, Any]:
    slot = {"index": index, "name": slot_name(port), "paramType": param_type(port)}
    slot |= {fact.op_info[0]: port.facts.get(fact.name) for fact in PORT_FACTS if fact.op_info}
    if is_output:
        slot["need_compile"] = slot.pop("needCompile")  # the one key that 2.10 still spells the old way
    return _finished(slot, port.facts)


def _attr(attr: opreg.Attr, impl: opreg.Impl) -> dict[str, Any]:
    has_no_kind = impl.signature and impl.backend in ("aicpu", "cpu") and not attr.required
    entry = {
        "name": attr.name,
        "paramType": None if has_no_kind else attr_param_type(attr.required),
        "type": ATTR_TYPES[attr.type],
        "value": attr.facts.get("value", "all" if impl.backend == "tbe" else None),
        "defaultValue": default_text(attr.default),
    }
    return _finished(entry, attr.facts)
