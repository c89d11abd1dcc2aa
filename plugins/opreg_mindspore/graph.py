"""A call inside a graph. It becomes an `ops.Custom` for its own dtypes, shapes and attributes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import mindspore as ms

import opreg
from opreg_aot.record import record_of
from opreg_mindspore import native
from opreg_mindspore.gradients import gradients_of
from opreg_mindspore.nodes import NativeNode, PythonNode
from opreg_mindspore.staging import Variable, leaves
from opreg_mindspore.tensors import to_numpy


@ms.jit_class
class Staged:
    """Takes the arguments that it was made for. In `inputs`, a tensor is a spec, or itself if it is a constant."""

    def __init__(self, op: opreg.Op, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> None:
        label = op.definition.label
        if "out" in attrs:
            raise opreg.ArgumentError(f"{label} takes no out= in a graph; use the result")
        if any(isinstance(x, Variable) for x in leaves([*inputs, *attrs.values()])):
            raise opreg.ArgumentError(f"{label} takes a number or an attribute in a graph only if it is a constant")
        call, paths = _bound(op, inputs, attrs)
        operands, written = call.operands, call.overwritten
        if not set(written.values()) <= set(operands):
            raise opreg.ArgumentError(f"{label} overwrites an input, which must be a Tensor")
        specs, outputs = [call.tensors[at] for at in operands], call.static_outputs("a graph")
        if not outputs:
            raise opreg.ArgumentError(f"{label} has no output, so MindSpore would drop it from a graph")
        record = None if call.unknown_values else record_of(call)
        gradients = partial(gradients_of, call)
        if record is not None and native.launcher():
            self.node: Any = NativeNode(label, specs, outputs, gradients, record)
        else:
            self.node = PythonNode(label, specs, outputs, gradients, lambda *xs: call.on_operands(xs).run_on_copies())
        self.paths = tuple(paths[at] for at in operands)
        self.targets = tuple(operands.index(written[at]) if at in written else -1 for at in range(len(outputs)))

    def __call__(self, *inputs: Any) -> Any:
        tensors = [inputs[at] if member < 0 else inputs[at][member] for at, member in self.paths]
        results = self.node(tuple(tensors))
        outputs: Any = ()
        for target, result in zip(self.targets, results):  # noqa: B905
            outputs = outputs + (result if target < 0 else tensors[target].copy_(result),)  # noqa: RUF005
        return outputs[0] if len(outputs) == 1 else outputs


def _bound(
    op: opreg.Op, inputs: Sequence[Any], attrs: Mapping[str, Any]
) -> tuple[opreg.bridging.Call, list[tuple[int, int]]]:
    """The call, and for each of its tensors the argument that holds it, with its index there or -1."""
    call = opreg.bridging.bind(op, inputs, attrs)
    paths = {
        id(x): (at, member)
        for at, argument in enumerate(inputs)
        for member, x in (enumerate(argument) if isinstance(argument, list) else [(-1, argument)])
    }
    reads, tensors = op.definition.signature.value_inputs, list(call.tensors)
    for at, (x, port) in enumerate(zip(call.tensors, call.ports, strict=True)):
        if isinstance(x, ms.Tensor):
            tensors[at] = to_numpy(x) if port.name in reads else opreg.TensorSpec.of(x)
    constants = [at for at, x in enumerate(tensors) if not isinstance(x, opreg.TensorSpec | None)]
    for at, array in call.on(tensors).as_arrays(constants).items():
        tensors[at] = array.copy()
    return call.on(tensors), [paths.get(id(x), (-1, -1)) for x in call.tensors]
