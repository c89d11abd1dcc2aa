"""The outputs of an op for tensors without data, with as few guards on their sizes as the definition allows."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import SymInt, Tensor

import opreg
from opreg_torch.tensors import torch_dtype

Call = opreg.bridging.Call
Shaped = opreg.bridging.Shaped


def fake_outputs(call: Call) -> list[Tensor]:
    device = device_of(call)
    outputs = []
    for dtype, shape, _ in _infer(_shaped(call)):
        if shape is None:
            cure = "; give that value as a list of ints" * bool(call.op.definition.signature.value_inputs)
            problem = "the rank of an output depends on the value of a tensor, and torch needs it to trace"
            raise opreg.InferError(f"{call.op.definition.label}: {problem}{cure}")
        sizes = [torch.library.get_ctx().new_dynamic_size() if size is None else size for size in shape]
        outputs.append(torch.empty(sizes, dtype=torch_dtype(dtype), device=device))
    return outputs


def device_of(call: Call) -> torch.device:
    """Where a call runs. Only an input that the rule reads may stay behind on the CPU."""
    read = call.op.definition.signature.value_inputs
    places = [(x.device, port.name) for x, port in zip(call.tensors, call.ports, strict=True) if isinstance(x, Tensor)]
    devices = {device: name for device, name in places if device.type != "cpu" or name not in read}
    if len(devices) > 1:
        found = " and ".join(f"{name} is on {device}" for device, name in devices.items())
        raise opreg.ArgumentError(f"{call.op.definition.label} needs its inputs on one device, but {found}")
    return next(iter(devices), torch.device("cpu"))


def _shaped(call: Call) -> Call:
    """An int, or a list of them, is the value of an input that the rule reads."""
    values = {at: x for at, x in enumerate(call.tensors) if not isinstance(x, Tensor | None)}
    zeros = {at: [0] * len(x) if isinstance(x, list) else 0 for at, x in values.items()}
    typed = call.on([zeros.get(at, x) for at, x in enumerate(call.tensors)]).with_literals_as_arrays()
    shaped: list[Shaped | None] = []
    for x, given, port in zip(typed.tensors, call.tensors, call.ports, strict=True):
        if x is None:
            shaped.append(None)
        elif not isinstance(given, Tensor):
            shaped.append(Shaped(x.dtype, x.shape, tuple(given) if isinstance(given, list) else given))
        elif port.name in call.op.definition.signature.value_inputs:  # its length may well be a rank
            shaped.append(_with(_specialized, Shaped(x.dtype, tuple(x.shape))))
        else:
            shaped.append(Shaped(x.dtype, tuple(x.shape)))
    return call.on(shaped)


def _infer(call: Call) -> list[Shaped]:
    """By name, which needs no guard; else on the symbols, which guards what the rule compares; else on numbers."""
    op = call.op.definition
    given = [(x, port) for x, port in zip(call.tensors, call.ports, strict=True) if x]
    values = [x.value for x, port in given if port.name in op.signature.value_inputs]
    stated = [item for value in values for item in (value if isinstance(value, tuple) else [value])]
    symbols = [size for x, _ in given for size in x.shape if isinstance(size, SymInt)]
    are_values_symbols = any(isinstance(item, SymInt) for item in stated)
    is_data_dependent = any(item is None for item in stated) or not all(size.node.has_hint() for size in symbols)
    if not are_values_symbols and (is_data_dependent or not symbols):
        return call.infer()

    with suppress(opreg.OpregError):  # if the inputs are at fault, the last attempt says so
        if op.infer or any(port.type.is_open for port in op.outputs):
            # Code may treat a name otherwise than a number, so its answer has to hold for the sizes at hand.
            outputs, concrete = call.infer(), call.on([_with(_hint, x) for x in call.tensors]).infer()
            if [_with(_hint, output) for output in outputs] == concrete:
                return outputs
        elif not are_values_symbols and all(map(_is_known, outputs := call.infer())):
            return outputs
        elif not is_data_dependent:
            return call.infer(by_name=False)
    return call.on([_with(_specialized, x) for x in call.tensors]).infer()


def _is_known(output: Shaped) -> bool:
    return output.shape is not None and all(size is not None for size in output.shape)


def _hint(size: SymInt) -> Any:
    return size.node.hint


def _specialized(size: SymInt) -> Any:
    return int(size) if size.node.has_hint() else size


def _with(number: Callable[[SymInt], Any], tensor: Shaped | None) -> Shaped | None:
    def replace(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(replace, value))
        return number(value) if isinstance(value, SymInt) else value

    return tensor and Shaped(tensor.dtype, replace(tensor.shape), replace(tensor.value))
