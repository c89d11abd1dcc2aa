"""Pieces of a graph, for fixed dtypes and shapes. MindSpore compiles each `__call__` from its source."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np
from mindspore import ops

import opreg
from opreg_aot.record import Record
from opreg_mindspore.primitive import Ports, Primitive, Specs
from opreg_mindspore.staging import Chooser, bprop_of
from opreg_mindspore.tensors import Array, mindspore_dtype

Run = Callable[..., Sequence[Array]]  # on an array per input

_CARRIERS = {"bool": "uint8", "bfloat16": "float32"}  # a pyfunc cannot take these


class Gradient(NamedTuple):
    """`run` takes the inputs, the outputs if `takes_outputs`, and the cotangents. It gives a gradient per position."""

    wrt: tuple[int, ...]
    takes_outputs: bool
    run: Run

    def specs(self, inputs: Specs, outputs: Specs) -> tuple[Specs, Specs]:
        """What `run` takes and gives, for an op with these inputs and outputs."""
        kept = outputs if self.takes_outputs else ()
        return [*inputs, *kept, *outputs], [inputs[at] for at in self.wrt]


Gradients = Callable[[Specs, Specs], Sequence[Gradient]]  # for the specs of the inputs and outputs


def gradient_hook(label: str, count: int, specs_of: Callable[..., Specs], gradients: Gradients) -> Callable[..., Any]:
    """The bprop of a primitive with `count` inputs."""

    def staged(*arguments: Any) -> "_Bprop":
        inputs = [opreg.TensorSpec.of(x) for x in arguments[:count]]
        outputs = specs_of(inputs)
        return _Bprop(label, inputs, outputs, gradients(inputs, outputs))

    return bprop_of(Chooser(staged), count)


def _fixed(label: str, inputs: Specs, outputs: Specs, gradients: Gradients, **kernel: Any) -> Primitive:
    bprop = gradient_hook(label, len(inputs), lambda _: outputs, gradients)
    return Primitive(label, Ports.of(inputs, outputs), lambda _: outputs, bprop, **kernel)


@ms.jit_class
class NativeNode:
    """Takes a tuple of tensors, and gives one."""

    def __init__(self, label: str, inputs: Specs, outputs: Specs, gradients: Gradients, record: Record) -> None:
        self.primitive = _fixed(label, inputs, outputs, gradients, record=lambda _: record)
        self.is_single = len(outputs) == 1

    def __call__(self, tensors: Any) -> Any:
        results = self.primitive(*tensors)
        return (results,) if self.is_single else results


@ms.jit_class
class PythonNode:
    """The same for a function of NumPy arrays. What a pyfunc cannot carry crosses as something that it can."""

    def __init__(self, label: str, inputs: Specs, outputs: Specs, gradients: Gradients, run: Run) -> None:
        def carried_gradients(_inputs: Specs, _outputs: Specs) -> list[Gradient]:
            return [
                own._replace(run=partial(_run_carried, own.run, *own.specs(inputs, outputs)))
                for own in gradients(inputs, outputs)
            ]

        sent, received = list(map(_carrier, inputs)), list(map(_carrier, outputs))
        self.primitive = _fixed(
            label, sent, received, carried_gradients, run=partial(_run_carried, run, inputs, outputs)
        )
        self.packers = tuple(map(_Converter, inputs, sent))
        self.unpackers = tuple(map(_Converter, received, outputs))
        self.is_single = len(outputs) == 1

    def __call__(self, tensors: Any) -> Any:
        results = self.primitive(*[pack(x) for pack, x in zip(self.packers, tensors)])  # noqa: B905
        results = (results,) if self.is_single else results
        return tuple([unpack(y) for unpack, y in zip(self.unpackers, results)])  # noqa: B905


def _carrier(spec: opreg.TensorSpec) -> opreg.TensorSpec:
    """A pyfunc would get a scalar as a Python number, and fails on an empty tensor."""
    shape = spec.shape if spec.shape and spec.nbytes else (1,)
    return opreg.TensorSpec(_CARRIERS.get(spec.dtype, spec.dtype), shape)


def _run_carried(run: Run, inputs: Specs, outputs: Specs, *arrays: Array) -> list[Array]:
    return list(map(_converted, run(*map(_converted, arrays, inputs)), map(_carrier, outputs)))


def _converted(array: Array, spec: Any) -> Array:
    dtype = opreg.numpy_dtype(spec.dtype)
    return np.asarray(array, dtype).reshape(spec.shape) if array.size and spec.nbytes else np.zeros(spec.shape, dtype)


@ms.jit_class
class _Converter:
    """`_converted`, in the graph."""

    def __init__(self, source: Any, target: Any) -> None:
        self.dtype, self.shape = mindspore_dtype(target.dtype), target.shape
        self.casts, self.reshapes = source.dtype != target.dtype, source.shape != target.shape
        self.is_empty = 0 in (math.prod(source.shape), math.prod(target.shape))

    def __call__(self, x: Any) -> Any:
        if self.is_empty:
            return ops.zeros(self.shape, self.dtype)
        if self.casts:
            x = ops.cast(x, self.dtype)
        if self.reshapes:
            x = ops.reshape(x, self.shape)
        return x


def refusal(message: str, wrt: tuple[int, ...]) -> Gradient:
    """MindSpore builds the gradients of all inputs, and then drops the unused ones. So this fails only if it runs."""

    def run(*_arrays: Array) -> Sequence[Array]:
        raise opreg.GradientError(message)

    return Gradient(wrt, False, run)


@ms.jit_class
class _Bprop:
    def __init__(self, label: str, inputs: Specs, outputs: Specs, gradients: Sequence[Gradient]) -> None:
        def second(specs: Specs, _outputs: Specs) -> list[Gradient]:
            return [refusal(f"{label} has only a first derivative", tuple(range(len(specs))))]

        self.nodes = tuple(
            PythonNode(f"gradient of {label}", *own.specs(inputs, outputs), second, own.run) for own in gradients
        )
        self.takes_outputs = tuple(own.takes_outputs for own in gradients)
        made = [at for own in gradients for at in own.wrt]
        self.places = tuple(made.index(at) if at in made else -1 for at in range(len(inputs)))
        self.is_single = len(outputs) == 1

    def __call__(self, *arguments: Any) -> Any:
        inputs = arguments[:-2]
        outputs = (arguments[-2],) if self.is_single else arguments[-2]
        cotangents = (arguments[-1],) if self.is_single else arguments[-1]
        made: Any = ()
        for node, takes_outputs in zip(self.nodes, self.takes_outputs):  # noqa: B905
            made = made + node(inputs + (outputs if takes_outputs else ()) + cotangents)
        return tuple([made[at] if at >= 0 else ops.zeros_like(x) for at, x in zip(self.places, inputs)])  # noqa: B905
