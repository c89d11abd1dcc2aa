"""One op of torch's dispatcher, with all that torch asks of it, made from a function on arrays."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import torch
from torch import _C, Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

import opreg
from opreg_torch.batching import map_over_batch
from opreg_torch.dynamo import never_compiled
from opreg_torch.schema import flatten
from opreg_torch.tensors import to_tensors, unwatched_arrays

NAMESPACE = "opreg"
LIBRARY = torch.library.Library(NAMESPACE, "FRAGMENT")

Args = Sequence[Any]
Keywords = Mapping[str, Any]


class Pass(Protocol):
    """A forward or a backward pass. Arguments and results are as its schema has them."""

    label: str

    def on_arrays(self, args: Args, keywords: Keywords) -> Any: ...
    def on_tensors(self, args: Args, keywords: Keywords) -> Any: ...
    def on_fakes(self, args: Args, keywords: Keywords) -> Any: ...
    def group(self, outputs: Sequence[Any]) -> Any: ...
    def keeps_outputs(self, wrt: tuple[int, ...]) -> bool: ...
    def gradients(
        self, args: Args, keywords: Keywords, outputs: Args, cotangents: Args, wrt: tuple[int, ...]
    ) -> Args: ...


def define(name: str, schema: str) -> Any:
    LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    return getattr(getattr(torch.ops, NAMESPACE), name).default


class Operator:
    def __init__(self, name: str, schema: str, pass_: Pass) -> None:
        self.overload, self._pass = define(name, schema), pass_
        self._takes_lists = [
            str(own.type).startswith("List[") and "Tensor" in str(own.type) for own in self.overload._schema.arguments
        ]
        methods = {"forward": self._forward, "backward": self._backward, "jvp": self._refuse_tangents}
        node = type(name, (torch.autograd.Function,), {key: staticmethod(own) for key, own in methods.items()})
        # Function.apply is for code above the dispatcher. Below it, functorch has dealt with its levels already.
        self._record = super(torch.autograd.Function, node).apply  # type: ignore[arg-type]

        LIBRARY.impl(name, self._kernel, "CompositeExplicitAutograd")
        LIBRARY.impl(name, self._autograd, "Autograd", with_keyset=True)
        torch.library.register_fake(self.overload, lambda *args, **kw: pass_.on_fakes(args, kw), lib=LIBRARY)
        torch.library.register_vmap(self.overload, partial(map_over_batch, self.overload, pass_.label), lib=LIBRARY)

    def __call__(self, args: Args, keywords: Keywords) -> Any:
        arrays = unwatched_arrays(args)
        if arrays is None:
            return self.overload._op(*args, **keywords)
        return to_tensors(self._pass.on_arrays(arrays, keywords))

    @never_compiled
    def _kernel(self, /, *args: Any, **keywords: Any) -> Any:
        return self._pass.on_tensors(args, keywords)

    @never_compiled
    def _autograd(self, keyset: Any, /, *args: Any, **keywords: Any) -> Any:
        records = torch.is_grad_enabled()
        if not (records and _C._any_requires_grad(*args)) and forward_ad._current_level < 0:
            return self._below_autograd(keyset, args, keywords)
        counts = [len(arg) if is_list else None for arg, is_list in zip(args, self._takes_lists, strict=False)]
        flat = [x for arg, count in zip(args, counts, strict=True) for x in ([arg] if count is None else arg)]
        if not _C._are_functorch_transforms_active():
            return self._pass.group(self._record(*flat, (keyset, args, keywords, counts, None)))
        modes = records, _C._is_fwd_grad_enabled()
        with enable_single_level_autograd_function():
            return self._pass.group(self._record(*flat, (keyset, args, keywords, counts, modes)))

    def _below_autograd(self, keyset: Any, args: Args, keywords: Keywords) -> Any:
        if (arrays := unwatched_arrays(args)) is not None:
            return to_tensors(self._pass.on_arrays(arrays, keywords))
        with _C._AutoDispatchBelowAutograd():
            return self.overload.redispatch(keyset & _C._after_autograd_keyset, *args, **keywords)

    def _forward(self, ctx: Any, *given: Any) -> tuple[Any, ...]:
        *flat, (keyset, args, keywords, counts, modes) = given
        if modes is None:
            outputs = flatten(self._below_autograd(keyset, args, keywords))
        else:  # a Function turns both kinds of autograd off, but functorch's outer levels have yet to record the call
            with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
                outputs = flatten(self._below_autograd(keyset, args, keywords))
        wrt = tuple([at for at, needed in enumerate(ctx.needs_input_grad) if needed])
        kept = outputs if wrt and self._pass.keeps_outputs(wrt) else ()
        ctx.save_for_backward(*[x if isinstance(x, Tensor) else None for x in flat], *kept)
        ctx.set_materialize_grads(False)
        ctx.call = [None if isinstance(x, Tensor) else x for x in flat], keywords, counts, wrt
        return outputs

    @never_compiled
    def _backward(self, ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        others, keywords, counts, wrt = ctx.call
        saved = ctx.saved_tensors
        flat = iter([other if x is None else x for x, other in zip(saved, others, strict=False)])
        args = [next(flat) if count is None else [next(flat) for _ in range(count)] for count in counts]
        gradients = [None] * (len(others) + 1)
        if any(cotangent is not None for cotangent in cotangents):
            for at, gradient in zip(
                wrt, self._pass.gradients(args, keywords, saved[len(others) :], cotangents, wrt), strict=True
            ):
                gradients[at] = gradient
        return tuple(gradients)

    def _refuse_tangents(self, *_: Any) -> None:
        raise opreg.GradientError(f"{self._pass.label} has no forward-mode derivative; use reverse mode, as in jacrev")
