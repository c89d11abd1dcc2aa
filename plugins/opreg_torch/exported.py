"""What `op.export("torch")` returns."""

from typing import Any

import numpy as np
import torch
from torch import SymInt, Tensor
from torch._library.effects import EffectType

import opreg
from opreg_torch.attributes import constant
from opreg_torch.dispatcher import LIBRARY, define
from opreg_torch.dynamo import never_compiled
from opreg_torch.fake import device_of
from opreg_torch.overwriting import overwrite_by_copying, run_into
from opreg_torch.passes import Forward
from opreg_torch.schema import Schema, flatten
from opreg_torch.tensors import to_tensors, torch_dtype, unwatched_arrays

Call = opreg.bridging.Call
PLAIN_VALUES = frozenset({bool, int, float, str})  # of attributes


class ExportedOp(torch._ops.OpOverload):  # type: ignore[type-arg]
    """torch's own object for the op, which also takes arguments as the opreg op does."""

    source: opreg.Op
    _forward: Forward
    _listed: Forward | None  # for values that are given as ints
    _plain: frozenset[str]
    _overwrites: bool
    _is_simple: bool  # whether the opreg op's results need only become tensors

    @never_compiled
    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if not keywords or (keywords.keys() <= self._plain and PLAIN_VALUES.issuperset(map(type, keywords.values()))):
            if self._is_simple and (arrays := unwatched_arrays(args)) is not None:
                return to_tensors(self.source(*arrays, **keywords))
        schema = self._forward.schema
        if named := [name for name in schema.names[len(args) :] if name in keywords]:  # as torch itself may call it
            args += tuple(
                keywords.pop(name, None) for name in schema.names[len(args) : schema.names.index(named[-1]) + 1]
            )
        call = schema.bind(args, keywords)
        keywords = schema.attributes.encode(call.attrs)
        if self._listed and all(
            _is_listed(x, port, schema.op) for x, port in zip(call.tensors, call.ports, strict=True)
        ):
            return self._listed.operator(_as_tensors(call, self._listed.schema.listed).inputs, keywords)
        args = _as_tensors(call, frozenset()).inputs
        return self._op(*args, **keywords) if self._overwrites else self._forward.operator(args, keywords)


def register(op: opreg.Op, name: str) -> ExportedOp:
    schema = Schema(op)
    overwrites = any(port.inplace for port in op.outputs)
    forward = Forward(f"{name}_functional" if overwrites else name, schema)
    exported = _define_in_place(name, forward) if overwrites else forward.operator.overload
    if not op.outputs:  # it is there for what it does, so a compiler must keep it
        LIBRARY._register_effectful_op(exported.name(), EffectType.ORDERED)
    # Graphs reach the op as torch.ops.opreg.NAME.default, so it has to be this very object that learns the new call.
    exported.__class__ = ExportedOp
    exported.source, exported._forward, exported._plain = op, forward, schema.attributes.plain
    exported._overwrites, exported._is_simple = overwrites, not (overwrites or schema.gives_list)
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


def _is_listed(value: Any, port: opreg.Port, op: opreg.Op) -> bool:
    if value is None or port.name not in op.definition.signature.value_inputs:
        return True
    if port.type.items and not isinstance(value, list | tuple):
        return False
    return all(type(item) in (int, SymInt) for item in (value if port.type.items else [value]))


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
