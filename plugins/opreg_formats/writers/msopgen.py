"""Writes msopgen's prototype JSON, which has one prototype for an op."""

import json
import re
from collections.abc import Sequence
from typing import Any

import opreg
from opreg_formats.vocabulary import ATTR_TYPES, MSOPGEN_DTYPES
from opreg_formats.writers.values import attr_param_type, group, listed_rows, main_impl, param_type, slot_name


def write_msopgen(ops: Sequence[opreg.OpDef]) -> str:
    text = json.dumps(list(map(_prototype, ops)), indent=4)
    # A column reads better on one line. No string has a raw line break, so this changes only the layout.
    return re.sub(r"\n {20,}|\n {16}(?=\])", lambda match: " " if text[match.start() - 1] == "," else "", text) + "\n"


def _prototype(op: opreg.OpDef) -> dict[str, Any]:
    impl = main_impl(op)
    signature = op.signature_of(impl)
    rows = listed_rows(impl)
    tensors = [_tensor(port, [row[at] for row in rows]) for at, port in enumerate(signature.ports)]
    count = len(signature.inputs)
    prototype = {
        "op": op.name,
        **group(impl.facts, "msopgen"),
        "input_desc": tensors[:count],
        "output_desc": tensors[count:],
    }
    return prototype | ({"attr": list(map(_attr, signature.attrs))} if signature.attrs else {})


def _tensor(port: opreg.Port, cells: list[opreg.Cell]) -> dict[str, Any]:
    return {
        "name": slot_name(port),
        "param_type": param_type(port),
        "format": [cell.format for cell in cells],
        "type": [MSOPGEN_DTYPES.get(cell.dtype, cell.dtype) for cell in cells],
        **group(port.facts, "msopgen"),
    }


def _attr(attr: opreg.Attr) -> dict[str, Any]:
    type_ = re.sub("(?<=.)(?=[A-Z])", "_", ATTR_TYPES[attr.type]).lower().replace("str", "string")
    entry = {"name": attr.name, "param_type": attr_param_type(attr.required), "type": type_}
    return entry | ({} if attr.default is None else {"default_value": attr.default}) | group(attr.facts, "msopgen")
