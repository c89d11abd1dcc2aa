"""Writes CANN's `.ini`, and the JSON that CANN makes of it. Either has one section for an op."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import opreg
from opreg_formats.vocabulary import ATTR_TYPES, CANN_DTYPES, IMPL_FACTS, PORT_FACTS
from opreg_formats.writers.values import (
    attr_param_type,
    default_text,
    group,
    is_any,
    listed_rows,
    main_impl,
    param_type,
    slot_name,
)

Entries = Iterator[tuple[str, Any]]
_AICPU_NEEDS = {
    "opInfo.engine": "DNN_VM_AICPU",
    "opInfo.opKernelLib": "AICPUKernel",
    "opInfo.computeCost": "100",
    "opInfo.flagAsync": "False",
    "opInfo.flagPartial": "False",
}


def write_ini(ops: Sequence[opreg.OpDef]) -> str:
    return "\n".join(
        "".join([f"[{op.name}]\n", *(f"{key}={value}\n" for key, value in _section(op).items())]) for op in ops
    )


def write_cann_json(ops: Sequence[opreg.OpDef]) -> str:
    sections: dict[str, dict[str, dict[str, str]]] = {}
    for op in ops:
        groups = sections[op.name] = {}
        for key, value in _section(op).items():
            name, _, field = key.partition(".")
            groups.setdefault(name, {})[field] = value
    return json.dumps(sections, indent=4, sort_keys=True) + "\n"


def _section(op: opreg.OpDef) -> dict[str, str]:
    impl = main_impl(op)
    signature, is_aicpu = op.signature_of(impl), impl.backend == "aicpu"
    entries: dict[str, Any] = dict(_AICPU_NEEDS if is_aicpu else {})
    entries |= {
        fact.cann: impl.facts.get(fact.name) for fact in IMPL_FACTS if fact.cann.startswith("opInfo") == is_aicpu
    }
    entries |= {"op.pattern": None if is_aicpu else impl.pattern, **group(impl.facts, "cann")}
    columns = list(zip(*listed_rows(impl), strict=True)) if not is_aicpu else []
    for at, port in enumerate(signature.ports):
        slot = f"input{at}" if at < len(signature.inputs) else f"output{at - len(signature.inputs)}"
        fields = _aicpu_slot(impl, at) if is_aicpu else _core_slot(port, columns[at] if columns else ())
        prefix = f"dynamic_{slot}" if is_aicpu and port.variadic else slot
        entries |= {f"{prefix}.{key}": value for key, value in (("name", slot_name(port)), *fields)}
        entries |= {f"{prefix}.{key}": value for key, value in group(port.facts, "cann").items()}
    if not is_aicpu:
        entries.update(_attrs(signature.attrs))
    if not (is_aicpu or signature.ports):
        entries["opFile.value"] = entries["opFile.value"] or op.name  # an empty section says nothing
    texts = {key: _text(value) for key, value in entries.items() if key and value is not None}
    # A line break would start an entry of its own.
    return {key: text for key, text in texts.items() if (key + text).isprintable() and "=" not in key}


def _text(value: Any) -> str:
    return ",".join(map(_text, value)) if isinstance(value, list | tuple) else str(default_text(value))


def _core_slot(port: opreg.Port, cells: Sequence[opreg.Cell]) -> Entries:
    for key, column in zip(("dtype", "format"), zip(*cells, strict=True), strict=False):
        yield key, column if any(column) else None
    yield "paramType", param_type(port)
    yield from ((fact.cann, port.facts.get(fact.name)) for fact in PORT_FACTS)


def _aicpu_slot(impl: opreg.Impl, at: int) -> Entries:
    """It has a set of dtypes for each tensor, and cannot say which go together."""
    columns = [pattern.columns[at] for pattern in impl.patterns]
    dtypes = tuple(dict.fromkeys(dtype for dtypes, _ in columns for dtype in dtypes if dtype))
    formats = list(dict.fromkeys(format or "ND" for _, format in columns))
    if dtypes and not is_any(dtypes):
        yield "type", [f"DT_{CANN_DTYPES.get(dtype, dtype).upper()}" for dtype in dtypes]
    if formats not in ([], ["ND"]):
        yield "format", formats


def _attrs(attrs: Sequence[opreg.Attr]) -> Entries:
    yield "attr.list", [attr.name for attr in attrs] or None
    for attr in attrs:
        fields = {
            "type": "type" if attr.type == "dtype" else ATTR_TYPES[attr.type],
            "value": attr.facts.get("value", "all"),
            "paramType": attr_param_type(attr.required),
            "defaultValue": default_text(attr.default),
        }
        yield from ((f"attr_{attr.name}.{key}", value) for key, value in (fields | group(attr.facts, "cann")).items())
