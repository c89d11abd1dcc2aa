"""What every bridge to a framework needs. Here a tensor is anything with a `dtype` and a `shape`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from opreg.calls.arrays import as_arrays
from opreg.calls.plan import as_outputs, as_result
from opreg.errors import InferError
from opreg.model.definition import Port
from opreg.model.ports import by_port, overwritten
from opreg.model.spec import TensorSpec
from opreg.op import Op, narrowing_of, pipeline_of
from opreg.queries.fingerprint import digest_of
from opreg.stages.dtypes import LITERALS
from opreg.stages.literals import literal_arrays
from opreg.stages.symbolic import Shaped, infer_symbolic

__all__ = [
    "LITERALS",
    "Call",
    "Shaped",
    "as_outputs",
    "as_result",
    "bind",
    "fingerprint",
    "is_in_place",
    "output_count",
    "output_ports",
    "revision",
]


class Call(NamedTuple):
    """A call's arguments, matched to the op."""

    op: Op
    tensors: tuple[Any, ...]  # flat, with None for an absent one
    ports: tuple[Port, ...]  # per tensor: a variadic port is repeated
    attrs: Mapping[str, Any]  # all of them, under their own names, as implementations get them

    @property
    def inputs(self) -> list[Any]:
        """The tensors as the op takes them: one per port, or a list for a variadic port."""
        return by_port(self.op.inputs, self.ports, self.tensors, list)

    @property
    def overwritten(self) -> dict[int, int]:
        """For each in-place output, the position of the tensor that it overwrites."""
        return overwritten(self.ports, self.op.outputs)

    @property
    def operands(self) -> list[int]:
        """For a framework that builds a graph: the positions that hold a `TensorSpec`. The others are constants."""
        return [at for at, x in enumerate(self.tensors) if isinstance(x, TensorSpec)]

    @property
    def unknown_values(self) -> list[str]:
        """The operands whose value the rule reads."""
        reads = self.op.definition.signature.value_inputs
        return [self.ports[at].name for at in self.operands if self.ports[at].name in reads]

    def on_operands(self, arrays: Iterable[Any]) -> "Call":
        """The same call with an array for each operand."""
        given = iter(arrays)
        return self.on([next(given) if isinstance(x, TensorSpec) else x for x in self.tensors])

    def static_outputs(self, graph: str) -> tuple[TensorSpec, ...]:
        """The outputs, for `graph`, which names something that needs all sizes ahead."""
        label = self.op.definition.label
        for at in self.operands:
            if not (spec := self.tensors[at]).is_static:
                raise InferError(f"{label} needs fixed sizes in {graph}, but {self.ports[at].name} is {spec}")
        outputs = self.op.infer(*self.inputs, **self.attrs)
        for spec in outputs:
            if not spec.is_static:
                why = f"only its data decides that size, so call it outside {graph}"
                if unknown := " and ".join(self.unknown_values):
                    why = f"give {unknown} as a constant, such as a list"
                raise InferError(f"{label} gives {spec}, but every size must be known in {graph}: {why}")
        return outputs

    def on(self, tensors: Sequence[Any]) -> "Call":
        """The same call with other tensors."""
        return self._replace(tensors=tuple(tensors))

    def with_literals_as_arrays(self) -> "Call":
        """Each Python number or list becomes a NumPy array, of the dtype that a call gives it."""
        arrays = literal_arrays(self.op.definition, self.tensors, self.ports, self.attrs)
        return self.on([arrays.get(at, tensor) for at, tensor in enumerate(self.tensors)])

    def as_arrays(self, positions: Collection[int]) -> dict[int, Any]:
        """The values at these positions, which are no tensors of the framework, as a call would take them."""
        op, ports = self.op.definition, self.ports
        chosen = [x if at in positions and type(x) not in LITERALS else None for at, x in enumerate(self.tensors)]
        pairs = zip(as_arrays(op, chosen, ports, self.attrs), self.tensors, strict=True)
        tensors = self.on([x if array is None else array for array, x in pairs]).with_literals_as_arrays().tensors
        return {at: tensors[at] for at in positions}

    def infer(self, *, by_name: bool = True) -> list[Shaped]:
        """The outputs, for tensors whose sizes may be a framework's symbols. Give a `Shaped` to state a value.

        By name, the rule learns only which symbols are the same. Otherwise it computes with, and compares, the
        symbols themselves; then every value that it reads must be stated.
        """
        pipeline, narrowing = pipeline_of(self.op), narrowing_of(self.op)
        return infer_symbolic(pipeline, narrowing, self.tensors, self.ports, self.attrs, by_name)

    def run_on_copies(self) -> tuple[Any, ...]:
        """The outputs, for NumPy arrays. What the op overwrites is copied first, so no input changes."""
        written = self.overwritten.values()
        copies = self.on([array.copy() if at in written else array for at, array in enumerate(self.tensors)])
        return as_outputs(self.op(*copies.inputs, **self.attrs))


def bind(op: Op, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
    """Matches arguments as a call does, and raises ArgumentError where a call would."""
    binder = pipeline_of(op).binder
    tensors, ports = binder.flatten(inputs)
    if any(tensor is None and not port.optional for tensor, port in zip(tensors, ports, strict=True)):
        binder.specs([None if tensor is None else "bool[]" for tensor in tensors], ports, {})  # it has the message
    return Call(op, tuple(tensors), ports, binder.attrs(keywords))


def fingerprint(op: Op) -> str:
    """Twelve hex digits that change with the definition, its code, and what `using` said; not with its folder."""
    return digest_of(op.definition, narrowing_of(op))


def revision(op: Op) -> object:
    """An object that stays the same until the op is changed or loaded again."""
    return pipeline_of(op)


def output_count(op: Op) -> int | None:
    """How many tensors `using(outputs=n)` has asked for."""
    return narrowing_of(op).outputs


def output_ports(op: Op) -> tuple[Port, ...]:
    """Those that a call gives tensors for."""
    return op.outputs[: output_count(op)]


def is_in_place(op: Op) -> bool:
    return any(port.inplace for port in op.outputs)
