"""An op's signature as a torch schema, and its arguments and results in that form."""

from collections.abc import Mapping, Sequence
from typing import Any

import opreg
from opreg_torch.attributes import Attributes, schema_name


class Schema:
    """A parameter per input port, where a variadic port is a list; then the attributes, by keyword.

    With `listed`, the inputs whose value the rule reads are ints and lists of ints, which torch can see as it traces.
    """

    def __init__(self, op: opreg.Op, *, listed: bool = False) -> None:
        self.op, self.inputs, self.outputs = op, op.inputs, opreg.bridging.output_ports(op)
        self.listed = op.definition.signature.value_inputs if listed else frozenset[str]()
        self.names: list[str] = []
        for port in self.inputs:
            self.names.append(schema_name(port.name, [*self.names, *(attr.name for attr in op.attrs)]))
        self.attributes = Attributes(op, self.names)
        self.gives_list = any(port.variadic for port in self.outputs)
        self.is_flat = not (self.listed or any(port.variadic for port in self.inputs))  # an argument is a tensor

    def text(self, *, in_place: bool = False) -> str:
        sets = {port.inplace: f"(a{at}!)" for at, port in enumerate(self.op.outputs) if in_place and port.inplace}
        results = [f"Tensor{'[]' * port.variadic}{sets.get(port.inplace or '', '')}" for port in self.outputs]
        returns = results[0] if len(results) == 1 else f"({', '.join(results)})"
        return f"({', '.join(self.parameters(sets))}) -> {returns}"

    def parameters(self, alias_sets: Mapping[str, str]) -> list[str]:
        texts = []
        for at, (port, name) in enumerate(zip(self.inputs, self.names, strict=True)):
            if port.name in self.listed:
                type_ = "SymInt[]" if port.type.items else "SymInt"
            else:
                type_ = "Tensor" + alias_sets.get(port.name, "") + "[]" * port.variadic
            has_default = all(later.optional and not later.variadic for later in self.inputs[at:])
            texts.append(f"{type_}{'?' * (port.optional and not port.variadic)} {name}{'=None' * has_default}")
        return texts + self.attributes.schema

    @property
    def tensor_counts(self) -> range:
        """How many tensors in a row make a call just as they are."""
        if any(port.variadic for port in self.inputs):
            return range(0)
        needed = max((at + 1 for at, port in enumerate(self.inputs) if not port.optional), default=0)
        return range(needed, len(self.inputs) + 1)

    def bind(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> opreg.bridging.Call:
        return opreg.bridging.bind(self.op, args, self.attributes.decode(keywords))

    def group(self, outputs: Sequence[Any]) -> Any:
        """From an item per output tensor to what the schema returns."""
        if self.gives_list:
            fixed = len(self.outputs) - 1
            outputs = [*outputs[:fixed], list(outputs[fixed:])]
        return opreg.bridging.as_result(outputs)


def flatten(result: Any) -> tuple[Any, ...]:
    """From what a schema returns to an item per tensor."""
    parts = opreg.bridging.as_outputs(result)
    return (*parts[:-1], *parts[-1]) if parts and isinstance(parts[-1], list) else parts
