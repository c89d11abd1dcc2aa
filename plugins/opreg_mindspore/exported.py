"""What `op.export("mindspore")` returns."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import mindspore as ms

import opreg
from opreg_aot.abi import TYPE_IDS
from opreg_aot.record import Record, record_of
from opreg_mindspore import native
from opreg_mindspore.eager import call_eagerly
from opreg_mindspore.gradients import gradients_of
from opreg_mindspore.graph import Staged
from opreg_mindspore.nodes import gradient_hook
from opreg_mindspore.primitive import Ports, Primitive, Specs
from opreg_mindspore.staging import Chooser, is_eager, without_values

_NATIVE = ("aot", "akg")
_MAX_ROWS = 256  # per pattern; above it, ports with the same dtypes agree in the registration info


@ms.jit_class
class Exported(Primitive):
    """As a primitive, it is the op with its default attributes.

    A primitive has no keywords, absent inputs or lists. So the graph compiler is told, by `jit_class`, to compile
    `__call__`, which makes the primitive that each call needs.
    """

    def __init__(self, op: opreg.Op) -> None:
        def bound(tensors: Sequence[Any]) -> opreg.bridging.Call:
            return opreg.bridging.bind(op, tensors, {})

        def infer(inputs: Specs) -> Specs:
            return op.infer(*inputs)

        def record(inputs: Specs) -> Record:
            if (found := record_of(bound(inputs))) is None:
                raise opreg.BuildError(f"{label} has no native kernel for {', '.join(map(str, inputs))}")
            return found

        label, rows = op.definition.label, _rows(op)
        bprop = gradient_hook(label, len(op.inputs), infer, lambda xs, ys: gradients_of(bound(xs), xs, ys))
        ports = Ports([_listed(port) for port in op.inputs], [_listed(port) for port in op.outputs], rows)
        if _prefers_native(op, rows) and native.launcher():
            super().__init__(label, ports, infer, bprop, record=record)
        else:
            super().__init__(label, ports, infer, bprop, run=lambda *arrays: bound(arrays).run_on_copies())
        self.eager, self.stage = partial(call_eagerly, op), Chooser(partial(_stage, op))
        self.__name__, self.__doc__, self.__code__ = op.name, op.doc, Exported.__call__.__code__  # as ms.grad expects

    def __call__(self, *inputs: Any, **attrs: Any) -> Any:
        if is_eager():
            return self.eager(*inputs, **attrs)
        known = tuple([ms.ops.isconstant(x) for x in inputs])
        return self.stage(inputs, known, tuple(attrs.keys()), tuple(attrs.values()))(*inputs)


def _stage(op: opreg.Op, inputs: Sequence[Any], known: Sequence[bool], names: Sequence[str], values: Any) -> Staged:
    inputs = [x if is_known else without_values(x) for x, is_known in zip(inputs, known, strict=True)]
    return Staged(op, inputs, dict(zip(names, without_values(values), strict=True)))


def _listed(port: opreg.Port) -> tuple[str, str]:
    return port.name, "dynamic" if port.variadic else "optional" if port.optional else "required"


def _rows(op: opreg.Op) -> list[tuple[str, ...]]:
    patterns = [pattern for impl in op.impls if impl.signature is None for pattern in impl.patterns]
    cells = (itertools.islice(own if len(own) <= _MAX_ROWS else own.tied(), _MAX_ROWS) for own in patterns)
    rows = dict.fromkeys(tuple(cell.dtype for cell in row) for row in itertools.chain.from_iterable(cells))
    return [row for row in rows if all(dtype in TYPE_IDS for dtype in row)]


def _prefers_native(op: opreg.Op, rows: Sequence[Sequence[str]]) -> bool:
    """Whether a native kernel would be chosen for some row, at sizes that are not known yet."""
    if opreg.bridging.is_in_place(op) or not any(impl.backend in _NATIVE for impl in op.impls):
        return False
    for row in rows:
        with suppress(opreg.OpregError):
            if op.select(*(opreg.TensorSpec(dtype, None) for dtype in row[: len(op.inputs)])).backend in _NATIVE:
                return True
    return False
