"""One op of torch's dispatcher, with all that torch asks of it, made from a function on arrays."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Protocol

import torch
from torch import _C, Tensor
from torch._C._functorch import unwrap_if_dead
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

import opreg
from opreg_torch.batching import map_over_batch
from opreg_torch.dynamo import never_compiled
from opreg_torch.schema import flatten
from opreg_torch.tensors import is_watched, plain_arrays, to_tensors

NAMESPACE = "opreg"
LIBRARY = torch.library.Library(NAMESPACE, "FRAGMENT")

as_result = opreg.bridging.as_result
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
    return overload_named(name)


def overload_named(name: str) -> Any:
    if (packet := getattr(getattr(torch.ops, NAMESPACE), name, None)) is None:
        raise opreg.UnknownOpError(f"torch has no op {name}; export that version of the op first")
    return packet.default


class Operator:
    def __init__(self, name: str, schema: str, pass_: Pass) -> None:
        self.overload, self._pass = define(name, schema), pass_
        types = [str(parameter.type) for parameter in self.overload._schema.arguments]
        self._lists = {at for at, type_ in enumerate(types) if type_ in ("List[Tensor]", "List[Optional[Tensor]]")}
        methods: dict[str, Any] = {"forward": self._forward, "backward": self._backward, "jvp": self._refuse_tangents}
        node: Any = type(name, (torch.autograd.Function,), {key: staticmethod(own) for key, own in methods.items()})
        # Function.apply would send the call through functorch's levels, which the dispatcher has done already.
        self._apply = super(torch.autograd.Function, node).apply  # type: ignore[misc]

        LIBRARY.impl(name, self._kernel, "CompositeExplicitAutograd")
        LIBRARY.impl(name, self._autograd, "Autograd", with_keyset=True)
        torch.library.register_fake(self.overload, lambda *args, **kw: pass_.on_fakes(args, kw), lib=LIBRARY)
        torch.library.register_vmap(self.overload, partial(map_over_batch, self.overload, pass_.label), lib=LIBRARY)

    def __call__(self, args: Args, keywords: Keywords) -> Any:
        if is_watched() or (arrays := plain_arrays(args)) is None:
            return self.overload._op(*args, **keywords)
        return to_tensors(self._pass.on_arrays(arrays, keywords))

    def record(self, tensors: Sequence[Tensor], keywords: Keywords) -> Any:
        """A call that at most autograd needs to see, of an op that neither takes nor gives a list."""
        tensors = tuple(map(unwrap_if_dead, tensors))  # as Function.apply does
        if tensors[0].is_cuda and not (torch.is_grad_enabled() and _C._any_requires_grad(*tensors)):
            return self._pass.on_tensors(tensors, keywords)
        return as_result(self._apply(*tensors, (None, tensors, keywords, None, None)))

    @never_compiled
    def _kernel(self, /, *args: Any, **keywords: Any) -> Any:
        return self._pass.on_tensors(args, keywords)

    @never_compiled
    def _autograd(self, keyset: Any, /, *args: Any, **keywords: Any) -> Any:
        records = torch.is_grad_enabled()
        if not (records and _C._any_requires_grad(*args)) and forward_ad._current_level < 0:
            return self._below_autograd(keyset, args, keywords)
        counts = [len(arg) if at in self._lists else None for at, arg in enumerate(args)]
        flat = [x for arg, count in zip(args, counts, strict=True) for x in ([arg] if count is None else arg)]
        modes = (records, _C._is_fwd_grad_enabled()) if _C._are_functorch_transforms_active() else None
        with enable_single_level_autograd_function() if modes else nullcontext():
            return self._pass.group(self._apply(*flat, (keyset, args, keywords, counts, modes)))

    def _below_autograd(self, keyset: Any, args: Args, keywords: Keywords) -> Any:
        """Without a `keyset`, the call has not come through the dispatcher, and nothing watches it."""
        if (keyset is None or not is_watched()) and (arrays := plain_arrays(args)) is not None:
            return to_tensors(self._pass.on_arrays(arrays, keywords))
        with _C._AutoDispatchBelowAutograd():
            if keyset is None:
                return self.overload._op(*args, **keywords)
            return self.overload.redispatch(keyset & _C._after_autograd_keyset, *args, **keywords)

    def _forward(self, ctx: Any, *given: Any) -> tuple[Any, ...]:
        """It is given the arguments laid flat, since autograd looks into no list, and then the call itself."""
        flat, (keyset, args, keywords, counts, modes) = given[:-1], given[-1]
        if modes is None:
            outputs = flatten(self._below_autograd(keyset, args, keywords))
        else:  # a Function turns both kinds of autograd off, but functorch's outer levels have yet to record the call
            with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
                outputs = flatten(self._below_autograd(keyset, args, keywords))
        others = {} if counts is None else {at: x for at, x in enumerate(flat) if not isinstance(x, Tensor | None)}
        tensors = [None if at in others else x for at, x in enumerate(flat)] if others else flat
        wrt = _positions(ctx.needs_input_grad)
        ctx.save_for_backward(*tensors, *(outputs if wrt and self._pass.keeps_outputs(wrt) else ()))
        ctx.set_materialize_grads(False)
        ctx.call = len(flat), others, counts, keywords, wrt
        return outputs

    @never_compiled
    def _backward(self, ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        size, others, counts, keywords, wrt = ctx.call
        saved, gradients = ctx.saved_tensors, [None] * (size + 1)
        if all(cotangent is None for cotangent in cotangents):
            return tuple(gradients)
        args = saved[:size]
        if counts is not None:
            flat = (others.get(at, x) for at, x in enumerate(args))
            args = [next(flat) if count is None else list(islice(flat, count)) for count in counts]
        found = self._pass.gradients(args, keywords, saved[size:], cotangents, wrt)
        for at, gradient in zip(wrt, found, strict=True):
            gradients[at] = gradient
        return tuple(gradients)

    def _refuse_tangents(self, *_: Any) -> None:
        raise opreg.GradientError(f"{self._pass.label} has no forward-mode derivative; use reverse mode, as in jacrev")


@lru_cache(maxsize=1024)
def _positions(are_needed: tuple[bool, ...]) -> tuple[int, ...]:
    return tuple(at for at, is_needed in enumerate(are_needed) if is_needed)
