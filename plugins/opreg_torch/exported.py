"""What `op.export("torch")` returns."""

from typing import Any

import numpy as np
import torch
from torch import SymInt, Tensor
from torch._library.effects import EffectType
from torch.utils import _pytree as pytree

import opreg
from opreg_torch.attributes import constant
from opreg_torch.dispatcher import LIBRARY, define, overload_named
from opreg_torch.dynamo import never_compiled
from opreg_torch.fake import device_of
from opreg_torch.overwriting import overwrite_by_copying, run_into
from opreg_torch.passes import Forward
from opreg_torch.schema import Schema, flatten
from opreg_torch.tensors import is_watched, plain_arrays, to_tensors, torch_dtype

Call = opreg.bridging.Call
_TENSORS = frozenset({Tensor, torch.nn.Parameter})


class ExportedOp(torch._ops.OpOverload):  # type: ignore[misc]
    """torch's own object for the op, which also takes arguments as the opreg op does."""

    _source: opreg.Op
    _forward: Forward
    _listed: Forward | None  # for values that are given as ints
    _plain: frozenset[tuple[str, type]]
    _counts: range  # of tensors that the schema takes as they are
    _is_simple: bool  # whether the opreg op's results need only become tensors

    @never_compiled
    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        is_plain = not keywords or self._plain.issuperset([(name, type(own)) for name, own in keywords.items()])
        if is_plain and self._is_simple and not is_watched():
            if (arrays := plain_arrays(args)) is not None:
                return to_tensors(self._source(*arrays, **keywords))
            if len(args) in self._counts and _TENSORS.issuperset(map(type, args)):
                return self._forward.operator.record(args, keywords)
        return self._call_in_any_form(args, keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, so that a module which holds the op can be saved whole."""
        return overload_named, (self._opname,)

    def _call_in_any_form(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if any(isinstance(x, torch.fx.Proxy) for x in pytree.tree_leaves(args)):
            return torch.overrides.handle_torch_function(self, pytree.tree_leaves(args), *args, **keywords)
        schema = self._forward.schema
        if not keywords.keys().isdisjoint(later := schema.names[len(args) :]):  # as torch itself may call it
            args += tuple(keywords.pop(name, None) for name in later)
        call = schema.bind(args, keywords)
        keywords = schema.attributes.encode(call.attrs)
        if self._listed and _has_listed_values(call):
            return self._listed.operator(_as_tensors(call, self._listed.schema.listed).inputs, keywords)
        inputs = _as_tensors(call, frozenset()).inputs
        is_functional = self._forward.operator.overload is self
        return self._forward.operator(inputs, keywords) if is_functional else self._op(*inputs, **keywords)


def register(op: opreg.Op, name: str) -> ExportedOp:
    schema = Schema(op)
    overwrites = opreg.bridging.is_in_place(op)
    forward = Forward(f"{name}_functional" if overwrites else name, schema)
    exported = _define_in_place(name, forward) if overwrites else forward.operator.overload
    if not op.outputs:  # it is there for what it does, so a compiler must keep it
        LIBRARY._register_effectful_op(exported.name(), EffectType.ORDERED)
    # Graphs reach the op as torch.ops.opreg.NAME.default, so it has to be this very object that learns the new call.
    exported.__class__ = ExportedOp
    exported._source, exported._forward, exported._plain = op, forward, schema.attributes.plain
    exported._is_simple, exported._counts = not (overwrites or schema.gives_list), schema.tensor_counts
    has_values = op.definition.signature.value_inputs and not overwrites
    exported._listed = Forward(f"{name}_listed", Schema(op, listed=True)) if has_values else None
    return exported  # type: ignore[no-any-return]


def _define_in_place(name: str, forward: Forward) -> Any:
    """It is made of the functional op and `copy_`, which gives it autograd, vmap and functionalization."""
    schema = forward.schema

    @never_compiled
    def kernel(*args: Any, **keywords: Any) -> Any:
        call = schema.bind(args, keywords)
        outputs = run_into(call, None)
        if outputs is None:
            outputs = overwrite_by_copying(call, lambda own: flatten(forward.operator(own.inputs, keywords)))
        return schema.group(outputs)

    overload = define(name, schema.text(in_place=True))
    for key in ("CompositeImplicitAutograd", "FuncTorchBatched"):
        LIBRARY.impl(name, kernel, key)
    return overload


def _has_listed_values(call: Call) -> bool:
    """Whether the inputs that the rule reads come as ints, and lists of ints, where their ports have that rank."""
    read = call.op.definition.signature.value_inputs
    given = [(x, port) for x, port in zip(call.tensors, call.ports, strict=True) if port.name in read and x is not None]
    lists = [x if port.type.items else [x] for x, port in given]
    return bool(lists) and all(isinstance(own, list | tuple) and {*map(type, own)} <= {int, SymInt} for own in lists)


def _as_tensors(call: Call, listed: frozenset[str]) -> Call:
    """Numbers, lists and arrays become tensors of their own, on the device of the others."""
    label = call.op.definition.label
    loose = [
        at
        for at, x in enumerate(call.tensors)
        if not isinstance(x, Tensor | None) and call.ports[at].name not in listed
    ]
    if not loose:
        return call
    if any(at in loose for at in call.overwritten.values()):
        raise opreg.ArgumentError(f"{label} overwrites an input, which must be a tensor if others are")
    tensors, device = list(call.tensors), device_of(call)
    given = [None if port.name in listed else x for x, port in zip(tensors, call.ports, strict=True)]
    arrays = call.on([constant(x, label) if at in loose else x for at, x in enumerate(given)]).as_arrays(loose)
    for at in loose:
        array = arrays[at]
        values = array.astype(np.float32) if array.dtype.kind == "V" else array.copy()
        tensors[at] = torch.tensor(values, dtype=torch_dtype(opreg.dtype_name(array.dtype)), device=device)
    return call.on(tensors)
