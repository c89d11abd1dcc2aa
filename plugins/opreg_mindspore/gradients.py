"""Which inputs of a call have a gradient under MindSpore, and the backward passes that a graph needs for them."""

from collections.abc import Sequence

import opreg
from opreg_mindspore.nodes import Gradient, refusal
from opreg_mindspore.primitive import Specs
from opreg_mindspore.tensors import Array, is_inexact


def why_no_gradient(call: opreg.bridging.Call, at: int) -> str | None:
    label, name = call.op.definition.label, call.ports[at].name
    if opreg.bridging.is_in_place(call.op):
        return f"{label} has no gradient in MindSpore, since it overwrites an input"
    if name in call.op.definition.signature.value_inputs:
        return f"{label} has no gradient for {name}, whose value its rule reads"
    try:
        call.op.backward((at,))
    except opreg.GradientError as error:
        return str(error)
    return None


def gradients_of(call: opreg.bridging.Call, inputs: Specs, outputs: Specs) -> list[Gradient]:
    """One pass for all the inputs that have a gradient, and a refusal for each that could have one and has none."""
    if not any(is_inexact(spec.dtype) for spec in outputs):
        return []
    places = call.operands
    reasons = {n: why_no_gradient(call, at) for n, at in enumerate(places) if is_inexact(inputs[n].dtype)}
    refusals = [refusal(reason, (operand,)) for operand, reason in reasons.items() if reason]
    wrt = [operand for operand, reason in reasons.items() if not reason]
    if not wrt:
        return refusals
    backward = call.op.backward(tuple(places[operand] for operand in wrt))

    def differentiate(*arrays: Array) -> Sequence[Array]:
        count, last = len(inputs), len(arrays) - len(outputs)
        cotangents = [dy if is_inexact(dy.dtype) else None for dy in arrays[last:]]
        return backward(call.on_operands(arrays[:count]).tensors, arrays[count:last], cotangents, call.attrs)

    return [Gradient(tuple(wrt), backward.takes_outputs, differentiate), *refusals]
