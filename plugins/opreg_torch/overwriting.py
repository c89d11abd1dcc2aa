"""Calls that write into the caller's tensors: in-place outputs, and `out=`."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

import opreg
from opreg_torch.tensors import is_watched, plain_arrays, to_tensor

Call = opreg.bridging.Call


def run_into(call: Call, out: Sequence[Tensor] | None) -> list[Tensor] | None:
    """The kernel writes straight into the tensors. None if torch has to see the writes, or to judge them."""
    given = [*call.tensors, *(out or ())]
    places = [*call.overwritten.values(), *range(len(call.tensors), len(given))]
    written = [given[at] for at in places]
    if is_watched() or (arrays := plain_arrays(given)) is None or not all(map(_is_writable, written)):
        return None
    count = len(call.tensors)
    try:
        result = call.op(*call.on(arrays[:count]).inputs, out=out and arrays[count:], **call.attrs)
    finally:  # a kernel that fails may have written too
        increment_version(written)
    own = {id(arrays[at]): given[at] for at in places}
    return [own[id(y)] if id(y) in own else to_tensor(y) for y in opreg.bridging.as_outputs(result)]


def _is_writable(tensor: Tensor) -> bool:
    return (
        isinstance(tensor, Tensor)
        and torch._debug_has_internal_overlap(tensor) != 1  # 2 is "too hard to tell", which torch also lets pass
        and (torch.is_inference_mode_enabled() or not tensor.is_inference())
    )


def overwrite_by_copying(call: Call, functional: Callable[[Call], Sequence[Tensor]]) -> list[Tensor]:
    """`functional` gives the outputs and changes no input."""
    written = call.overwritten
    # The backward pass needs the old values.
    kept = [x.clone() if at in written.values() and torch.is_grad_enabled() else x for at, x in enumerate(call.tensors)]
    outputs = functional(call.on(kept))
    return [call.tensors[written[at]].copy_(y) if at in written else y for at, y in enumerate(outputs)]


def copy_into(out: Sequence[Tensor], outputs: Sequence[Tensor], label: str) -> list[Tensor]:
    if len(out) != len(outputs):
        raise opreg.ArgumentError(f"{label} gives {len(outputs)} tensors, but out= has {len(out)}")
    for own, y in zip(out, outputs, strict=True):
        if (own.dtype, own.shape) != (y.dtype, y.shape):
            found, wanted = (f"{x.dtype}{list(x.shape)}" for x in (own, y))
            raise opreg.ArgumentError(f"{label} gives {wanted}, but out= has {found}")
    return [own.copy_(y) for own, y in zip(out, outputs, strict=True)]
