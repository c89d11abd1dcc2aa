"""Launches an op's `gpu` implementation on CUDA tensors, in torch's current stream."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import _C, Tensor

import opreg
from opreg_torch.fake import device_of
from opreg_torch.schema import Schema
from opreg_torch.tensors import to_tensor, torch_dtype

_MAX_PLANS = 1024
_ALIGNMENT = 16  # for the vector loads that a kernel may use


class _Plan(NamedTuple):
    """For one device, and one set of dtypes, shapes and attributes."""

    launch: Callable[[Sequence[int], int], None]
    device: torch.device
    inputs: int
    outputs: list[tuple[Any, torch.dtype]]  # all of them: a kernel also writes those that the caller drops
    overwritten: dict[int, int]


class Launcher:
    """It takes arguments as the schema has them. No input changes: what the op overwrites is copied first."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._op, self._count = schema, schema.op, opreg.bridging.output_count(schema.op)
        self._reads = self._op.definition.signature.value_inputs
        self._is_read = [port.name in self._reads for port in schema.inputs]
        self._plans: dict[tuple[Any, ...], _Plan] = {}

    def __call__(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> list[Tensor]:
        key = opreg.bridging.revision(self._op), repr(keywords), *map(_kind, args, self._is_read)
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._plan(self._schema.bind(args, keywords))
        tensors = args if self._schema.is_flat else _tensors(self._schema.bind(args, keywords))
        previous = _C._cuda_exchangeDevice(plan.device.index)  # as torch.cuda.device does
        try:
            return _launch(plan, tensors)[: self._count]
        finally:
            _C._cuda_maybeExchangeDevice(previous)

    def _plan(self, call: opreg.bridging.Call) -> _Plan:
        device, op = device_of(call), self._op.using(target="gpu")
        specs = [_spec(x, port.name in self._reads) for x, port in zip(_tensors(call), call.ports, strict=True)]
        inputs = call.on(specs).inputs
        choice, kernel = op.select(*inputs, **call.attrs), op.build(*inputs, **call.attrs)
        problem = f"{op.definition.label}: its {choice.backend} kernel for the gpu"
        if kernel.launch is None:
            raise opreg.SelectionError(f"{problem} takes no device memory")
        if choice.conversions:
            raise opreg.SelectionError(f"{problem} needs conversions, which are made on the host only")
        outputs = [(y.shape, torch_dtype(y.dtype)) for y in choice.request.outputs]
        return _Plan(kernel.launch, device, len(specs), outputs, call.overwritten)


def is_on_gpu(args: Iterable[Any]) -> bool:
    return any(x.is_cuda if isinstance(x, Tensor) else type(x) is list and is_on_gpu(x) for x in args)


def _launch(plan: _Plan, tensors: Sequence[Any]) -> list[Tensor]:
    device, overwritten = plan.device, plan.overwritten
    inputs = [x if x is None else _dense(x, device, at in overwritten.values()) for at, x in enumerate(tensors)]
    inputs += [None] * (plan.inputs - len(inputs))
    outputs = [
        inputs[overwritten[at]] if at in overwritten else torch.empty(shape, dtype=dtype, device=device)
        for at, (shape, dtype) in enumerate(plan.outputs)
    ]
    # torch hands the memory of copies out again in stream order, so they need not outlive the launch.
    pointers = [0 if x is None else x.data_ptr() for x in inputs + outputs]
    plan.launch(pointers, _C._cuda_getCurrentRawStream(device.index))
    return outputs


def _dense(x: Tensor, device: torch.device, must_copy: bool) -> Tensor:
    """On the device, row-major and aligned, with its values as they are in memory."""
    is_ready = x.device == device and x.is_contiguous() and not (x.is_neg() or x.is_conj())
    if must_copy or not is_ready or not (address := x.data_ptr()) or address % _ALIGNMENT:
        return torch.empty(x.shape, dtype=x.dtype, device=device).copy_(x.detach())
    return x


def _kind(arg: Any, is_read: bool) -> Any:
    """All about an argument that a plan depends on."""
    if isinstance(arg, Tensor):
        return arg.dtype, arg.shape, arg.device, is_read and repr(arg.tolist())
    return tuple(_kind(x, is_read) for x in arg) if isinstance(arg, list | tuple) else arg


def _tensors(call: opreg.bridging.Call) -> list[Any]:
    return [x if isinstance(x, Tensor | None) else to_tensor(x) for x in call.with_literals_as_arrays().tensors]


def _spec(tensor: Tensor | None, is_read: bool) -> opreg.TensorSpec | None:
    if tensor is None:
        return None
    return opreg.TensorSpec(tensor.dtype, tensor.shape, value=tensor.tolist() if is_read else None)
