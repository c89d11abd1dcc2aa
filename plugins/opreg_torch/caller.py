"""`op(...)` on torch tensors. Only a call that torch has to see registers the op with it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from torch import Tensor

import opreg
from opreg_torch.attributes import constant
from opreg_torch.dynamo import never_compiled
from opreg_torch.exporting import export
from opreg_torch.overwriting import copy_into, run_into
from opreg_torch.schema import flatten
from opreg_torch.tensors import is_watched, plain_arrays, to_tensors

_PLAIN_VALUES = frozenset({bool, int, float, str})  # of attributes


def make_caller(op: opreg.Op) -> Callable[..., Any]:
    label, overwrites = op.definition.label, opreg.bridging.is_in_place(op)
    gives_list, exported = any(port.variadic for port in op.outputs), cache(partial(export, op))

    @never_compiled
    def caller(*inputs: Any, out: Any = None, **keywords: Any) -> Any:
        if keywords and not _PLAIN_VALUES.issuperset(map(type, keywords.values())):
            keywords = {name: constant(value, label) for name, value in keywords.items()}
        if out is None and not (overwrites or is_watched()) and (arrays := plain_arrays(inputs)) is not None:
            return to_tensors(op(*arrays, **keywords))
        if out is None and not (overwrites or gives_list):
            return exported()(*inputs, **keywords)

        call = opreg.bridging.bind(op, inputs, keywords)
        if out is not None:
            out = list(out) if isinstance(out, list | tuple) else [out]
            if not all(isinstance(own, Tensor) for own in out):
                raise opreg.ArgumentError(f"{label} was given torch tensors, so out= must hold torch tensors too")
        outputs = run_into(call, out) if out or overwrites else None
        if outputs is None:
            outputs = list(flatten(exported()(*call.inputs, **call.attrs)))
            outputs = outputs if out is None else copy_into(out, outputs, label)
        return opreg.bridging.as_result(outputs)

    return caller
