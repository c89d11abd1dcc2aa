"""Launches an op's `gpu` implementation on CUDA tensors, in torch's current stream."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

import opreg
from opreg_torch.tensors import to_tensor, torch_dtype


def run_on_device(call: opreg.bridging.Call, device: torch.device) -> list[Tensor]:
    """No input changes: what the op overwrites is copied first."""
    op = call.op.definition
    given = [x if isinstance(x, Tensor | None) else to_tensor(x) for x in call.with_literals_as_arrays().tensors]
    specs = tuple(_spec(x, port.name in op.signature.value_inputs) for x, port in zip(given, call.ports, strict=True))
    written = call.overwritten
    with torch.cuda.device(device):
        launch, results = _build(_Key(call.on(specs)))
        inputs = [x if x is None else _dense(x.to(device), at in written.values()) for at, x in enumerate(given)]
        outputs: list[Any] = [
            inputs[written[at]] if at in written else torch.empty(y.shape, dtype=torch_dtype(y.dtype), device=device)
            for at, y in enumerate(results)
        ]
        # torch hands the memory of these copies out again in stream order, so they need not outlive the launch.
        pointers = [0 if x is None else x.data_ptr() for x in (*inputs, *outputs)]
        launch(pointers, torch.cuda.current_stream().cuda_stream)
    return outputs[: opreg.bridging.output_count(call.op)]


def _spec(tensor: Tensor | None, is_read: bool) -> opreg.TensorSpec | None:
    if tensor is None:
        return None
    return opreg.TensorSpec(tensor.dtype, tensor.shape, value=tensor.tolist() if is_read else None)


def _dense(tensor: Tensor, must_copy: bool) -> Tensor:
    """Row-major, and aligned for the vector loads that a kernel may use."""
    if must_copy or not tensor.is_contiguous() or tensor.data_ptr() % 16:
        return tensor.clone(memory_format=torch.contiguous_format)
    return tensor


class _Key(tuple[Any, ...]):
    call: opreg.bridging.Call

    def __new__(cls, call: opreg.bridging.Call) -> "_Key":
        parts = opreg.bridging.revision(call.op), torch.cuda.current_device(), repr(call.attrs)
        key = super().__new__(cls, (call.op, call.tensors, call.ports, *parts))
        key.call = call
        return key


@lru_cache(maxsize=1024)
def _build(key: _Key) -> tuple[Callable[[Sequence[int], int], None], tuple[Any, ...]]:
    call, op = key.call, key.call.op.using(target="gpu")
    choice, kernel = op.select(*call.inputs, **call.attrs), op.build(*call.inputs, **call.attrs)
    if kernel.launch is None or choice.conversions:
        lack = (
            "takes no device memory" if kernel.launch is None else "needs conversions, which are made on the host only"
        )
        raise opreg.SelectionError(f"{op.definition.label}: its {choice.backend} kernel for the gpu {lack}")
    return kernel.launch, choice.request.outputs  # all of them: a kernel also writes those that the caller drops
