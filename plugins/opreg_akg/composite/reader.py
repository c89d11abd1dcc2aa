"""The format plugin that makes an op of a composite file."""

import json
import re
from typing import Any

import opreg
from opreg_akg.composite.model import Composite, Operand, parse


@opreg.hookimpl
def opreg_read(source: opreg.Source) -> list[dict[str, Any]] | None:
    if source.suffix not in (".info", ".json") or '"op_desc"' not in source.text:
        return None
    try:
        composite = parse(source.text)
    except ValueError as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else 1
        source.flaw(f"this composite cannot be read: {error}", line)
        return []
    return None if composite is None else [_document(composite, source.name)]


def _document(composite: Composite, file: str) -> dict[str, Any]:
    taken: set[str] = set()

    def port_name(operand: Operand) -> str:
        name = re.sub(r"\W|^(?=\d)|^$", "_", operand.name, flags=re.ASCII)
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    names = [port_name(operand) for operand in composite.inputs]
    ports = {operand.name: (name, operand) for name, operand in zip(names, composite.inputs, strict=True)}
    assigned = {value.name: ports[name] for name, value in composite.assignments().items() if value.name not in ports}
    outputs: dict[str, Any] = {}
    for operand in composite.outputs:
        name, destination = assigned.pop(operand.name, (None, None))
        in_place = {"inplace": name} if destination and _type(destination) == _type(operand) else {}
        outputs[port_name(operand)] = {"type": _type(operand), **in_place}
    return {
        "op": re.sub(r"[^\w.-]|^(?=[\d.-])", "_", composite.name)[:200],
        "doc": f"A composite of {', '.join(dict.fromkeys(op.name for op in composite.operations))}.",
        "inputs": {name: _type(operand) for name, operand in zip(names, composite.inputs, strict=True)},
        "outputs": outputs,
        "impls": [{"backend": "akg", "composite": file}],
    }


def _type(operand: Operand) -> str:
    """The file's shapes are the stored ones, whatever format it names."""
    return f"{operand.dtype}{list(operand.shape)}"
