"""What an exported op computes, forward and backward."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

import opreg
from opreg_torch.attributes import schema_name
from opreg_torch.cuda import Launcher, is_on_gpu
from opreg_torch.dispatcher import Args, Keywords, Operator
from opreg_torch.fake import device_of, fake_outputs
from opreg_torch.schema import Schema
from opreg_torch.tensors import to_arrays, to_tensors


class Forward:
    """It changes no input: an in-place op runs on copies."""

    def __init__(self, name: str, schema: Schema) -> None:
        self.schema, self.label, self.group = schema, schema.op.definition.label, schema.group
        self.operator = Operator(name, schema.text(), self)
        self._op, self._backward = schema.op, Backward(f"{name}_backward", schema)
        self._overwrites, self._launcher = opreg.bridging.is_in_place(self._op), Launcher(schema)

    def on_arrays(self, args: Args, keywords: Keywords) -> Any:
        if self._overwrites:
            return self.group(self.schema.bind(args, keywords).run_on_copies())
        result = self._op(*args, **(keywords and self.schema.attributes.decode(keywords)))
        return self.group(opreg.bridging.as_outputs(result)) if self.schema.gives_list else result

    def on_tensors(self, args: Args, keywords: Keywords) -> Any:
        if is_on_gpu(args):
            return self.group(self._launcher(args, keywords))
        if (device := device_of(self.schema.bind(args, keywords))).type != "cpu":
            raise opreg.ArgumentError(f"{self.label} takes tensors on the CPU or a CUDA device, not on {device}")
        return to_tensors(self.on_arrays(to_arrays(args), keywords))

    def on_fakes(self, args: Args, keywords: Keywords) -> Any:
        return self.group(fake_outputs(self.schema.bind(args, keywords)))

    def keeps_outputs(self, wrt: tuple[int, ...]) -> bool:
        try:
            return self._op.backward(wrt).takes_outputs
        except opreg.GradientError:  # which is for the backward pass to raise, if there ever is one
            return False

    def gradients(self, args: Args, keywords: Keywords, outputs: Args, cotangents: Args, wrt: tuple[int, ...]) -> Args:
        return self._backward.operator((list(outputs), list(cotangents), list(wrt), *args), keywords)  # type: ignore[no-any-return]


class Backward:
    """It takes the outputs, their cotangents, the positions of the wanted gradients, then the forward pass's arguments.

    Its fake kernel never fails, so an op without a gradient compiles, and fails only if its backward pass is run.
    """

    def __init__(self, name: str, schema: Schema) -> None:
        self._schema, self._op, self.label = schema, schema.op, schema.op.definition.label
        parameters = schema.parameters({})
        taken = " ".join(parameters).replace("=", " ").split()
        outputs, cotangents, wrt = (schema_name(own, taken) for own in ("outputs", "cotangents", "wrt"))
        own = [f"Tensor[] {outputs}", f"Tensor?[] {cotangents}", f"int[] {wrt}"]
        self.operator = Operator(name, f"({', '.join(own + parameters)}) -> Tensor[]", self)

    def on_arrays(self, args: Args, keywords: Keywords) -> list[Any]:
        outputs, cotangents, wrt, *inputs = args
        if any(dy is not None and _is_complex(dy.dtype) for dy in cotangents):
            raise opreg.GradientError(f"{self.label} has no gradient through a complex output")
        backward: Any = self._op.backward(tuple(wrt))
        if self._schema.is_flat and (outputs or not backward.takes_outputs):
            return list(backward(inputs, outputs, cotangents, keywords and self._schema.attributes.decode(keywords)))
        call = self._schema.bind(inputs, keywords)
        if self._schema.listed:
            call = call.with_literals_as_arrays()
        if backward.takes_outputs and not outputs:  # the op's backward op has changed since the graph was made
            outputs = call.run_on_copies()
        return list(backward(call.tensors, outputs, cotangents, call.attrs))

    def on_tensors(self, args: Args, keywords: Keywords) -> list[Tensor]:
        """A backward op takes CUDA tensors as any op does. All other gradients are computed on the host."""
        if self._op.definition.grad and is_on_gpu(args):
            # It may have no kernel there, or need zeros for a missing cotangent. A real mistake shows on the host too.
            with suppress(opreg.SelectionError, opreg.ArgumentError, opreg.GradientError):
                return self.on_arrays(args, keywords)
        gradients = to_tensors(self.on_arrays(to_arrays(pytree.tree_map_only(Tensor, Tensor.cpu, args)), keywords))
        return [gradient.to(x.device) for gradient, x in zip(gradients, self._wanted(args, keywords), strict=True)]

    def on_fakes(self, args: Args, keywords: Keywords) -> list[Tensor]:
        return [torch.empty(x.shape, dtype=x.dtype, device=x.device) for x in self._wanted(args, keywords)]

    def _wanted(self, args: Args, keywords: Keywords) -> list[Tensor]:
        tensors = self._schema.bind(args[3:], keywords).tensors
        return [tensors[at] for at in args[2]]

    def group(self, outputs: Sequence[Any]) -> list[Any]:
        return list(outputs)

    def keeps_outputs(self, wrt: tuple[int, ...]) -> bool:
        return False

    def gradients(self, args: Args, keywords: Keywords, outputs: Args, cotangents: Args, wrt: tuple[int, ...]) -> Args:
        raise opreg.GradientError(f"{self.label} has no second derivative")


@cache
def _is_complex(dtype: Any) -> bool:
    return opreg.dtype_name(dtype).startswith("complex")
