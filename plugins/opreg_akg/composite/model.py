"""A composite file, checked and in plain terms. Reading one needs no NumPy."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import opreg

MAX_OPS = 5000

# In version 2 these operands are constants that stand for attributes.
_OPERANDS_AS_ATTRS: dict[str, dict[int, str]] = {
    **{name: {1: "shape"} for name in ("Reshape", "BroadcastTo")},
    **{
        name: {1: "axis"}
        for name in ("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ExpandDims", "CumSum", "CumProd")
    },
    "Transpose": {1: "perm"},
    "Tile": {1: "multiples"},
    "OneHot": {1: "depth"},
    "Cast": {1: "dst_type"},
    "Gather": {2: "axis"},
    "StridedSlice": {1: "begin", 2: "end", 3: "strides"},
    "StridedSliceV2": {1: "begin", 2: "end", 3: "axes", 4: "strides"},
}
_ASSIGNMENTS = ("Assign", "InplaceAssign")


class Operand(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    format: str
    value: Any  # of an inline constant; otherwise None


class Operation(NamedTuple):
    name: str
    inputs: list[Operand]
    output: Operand
    attrs: dict[str, Any]


class Composite(NamedTuple):
    name: str
    inputs: list[Operand]
    outputs: list[Operand]
    operations: list[Operation]

    def assignments(self) -> dict[str, Operand]:
        """For each input that is overwritten, its last value."""
        values = {}
        for op in self.operations:
            if op.name in _ASSIGNMENTS:
                values[op.inputs[0].name] = op.output if op.name == "Assign" else op.inputs[1]
            for place, operand in enumerate(op.inputs if op.name == "Custom" else ()):
                if str(op.attrs.get("inplace_assign_output")).split() == ["0", str(place)]:
                    values[operand.name] = op.output
        return {operand.name: values[operand.name] for operand in self.inputs if operand.name in values}


def parse(data: str | bytes) -> Composite | None:
    """None for JSON of another kind. Raises ValueError."""
    try:
        document = json.loads(data)
        if not isinstance(document, dict) or "op_desc" not in document:
            return None
        if document.get("version", 0) not in (0, 1, 2):
            raise ValueError(f"version {document['version']} is not read, only 0 to 2")
        if len(document["op_desc"]) > MAX_OPS:
            raise ValueError(f"it has more than {MAX_OPS} ops")
        operations = list(map(_operation, document["op_desc"]))
        composite = Composite(
            str(document["op"]), _operands(document.get("input_desc")), _operands(document["output_desc"]), operations
        )
    except KeyError as error:
        raise ValueError(f"the key {error} is missing") from None
    except (TypeError, AttributeError, RecursionError, opreg.ArgumentError) as error:
        raise ValueError(f"a value is of the wrong kind: {error}") from None
    _check_names(composite)
    return composite


def _operands(groups: Any) -> list[Operand]:
    return [_operand(entry) for group in groups or () for entry in (group if isinstance(group, list) else [group])]


def _operand(entry: Mapping[str, Any]) -> Operand:
    spec = opreg.TensorSpec(entry["data_type"], entry["shape"])
    if not spec.is_static:
        raise ValueError(f"{entry['tensor_name']} is {spec}, and every size must be a number")
    return Operand(str(entry["tensor_name"]), spec.dtype, spec.shape or (), entry.get("format", ""), entry.get("value"))


def _operation(entry: Mapping[str, Any]) -> Operation:
    name, inputs, outputs = str(entry["name"]), _operands(entry["input_desc"]), _operands(entry["output_desc"])
    if len(outputs) != 1 or (name in _ASSIGNMENTS and len(inputs) < 2):
        raise ValueError(f"{name} has {len(inputs)} operands and {len(outputs)} results; an op has one result")
    attrs = {attr["name"]: attr["value"] for attr in entry.get("attr") or ()}
    # An older OneHot has its depth as an attribute, and a constant "on" value in that place.
    as_attrs = {} if name == "OneHot" and len(inputs) < 4 else _OPERANDS_AS_ATTRS.get(name, {})
    moved = {at: attr for at, attr in as_attrs.items() if at < len(inputs) and inputs[at].value is not None}
    attrs |= {attr: inputs[at].value for at, attr in moved.items()}
    return Operation(name, [operand for at, operand in enumerate(inputs) if at not in moved], outputs[0], attrs)


def _check_names(composite: Composite) -> None:
    defined = {operand.name for operand in composite.inputs}
    for operation in composite.operations:
        for operand in operation.inputs:
            if operand.value is None and operand.name not in defined:
                raise ValueError(f"{operation.name} reads {operand.name}, which nothing before it defines")
        defined.add(operation.output.name)
    for operand in composite.outputs:
        if operand.value is None and operand.name not in defined:
            raise ValueError(f"nothing defines the output {operand.name}")
