"""Runs a composite's ops on traced tensors."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import opreg
from opreg_akg.composite.model import Composite, Operand, Operation, parse
from opreg_akg.composite.operations import OPERATIONS
from opreg_akg.refusal import Refused
from opreg_akg.tracing.complex import PART_DTYPES, Complex
from opreg_akg.tracing.tensor import Tensor, tensor

# These act on the two parts of a complex tensor alike.
_LINEAR = (
    "Reshape",
    "Transpose",
    "BroadcastTo",
    "ExpandDims",
    "Tile",
    "StridedSlice",
    "ReduceSum",
    "UnPadAkg",
    "ZerosLike",
)


def load_composite(path: Path) -> Callable[..., Any]:
    composite = parse(path.read_bytes())
    if composite is None:
        raise opreg.BuildError(f"{path} is not a composite: it has no op_desc")
    return partial(_evaluate, composite, path)


def _evaluate(composite: Composite, path: Path, *inputs: Any) -> tuple[Any, ...]:
    given = {operand.name: value for operand, value in zip(composite.inputs, inputs, strict=True)}
    # Copies: an op after an Assign reads the value from before it, as in the kernels that MindSpore compiles.
    values = {
        name: value.each(np.copy) if isinstance(value, Complex) else np.copy(value) for name, value in given.items()
    }
    for number, operation in enumerate(composite.operations):
        place = f"{path}: op {number + 1}, {operation.name}"
        if operation.name not in OPERATIONS:
            raise Refused("unknown-op", "this op is not among those that are compiled", place)
        try:
            operands = [_read(operand, values) for operand in operation.inputs]
            values[operation.output.name] = _as_declared(_apply(operation, operands), operation.output)
        except Refused as refusal:
            raise Refused(refusal.code, str(refusal), place) from None
        except (TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise Refused("malformed", f"{type(error).__name__}: {error}", place) from None
    for name, assigned in composite.assignments().items():
        new = _as_declared(_read(assigned, values), next(own for own in composite.inputs if own.name == name))
        for target, value in zip(_parts(given[name]), _parts(new), strict=True):
            target[...] = value
    return tuple(_read(operand, values) for operand in composite.outputs)


def _parts(value: Any) -> Any:
    return (value.real, value.imag) if isinstance(value, Complex) else (value,)


def _apply(operation: Operation, operands: list[Any]) -> Any:
    function = partial(OPERATIONS[operation.name], operation)
    if operation.name in _LINEAR and isinstance(operands[0], Complex):
        return operands[0].each(function)
    return function(*operands)


def _read(operand: Operand, values: dict[str, Any]) -> Any:
    if operand.value is None:
        return _as_declared(values[operand.name], operand)
    dtype = opreg.numpy_dtype(PART_DTYPES.get(operand.dtype, operand.dtype))
    with np.errstate(over="ignore"):
        return _as_declared(tensor(np.array(operand.value).astype(dtype)), operand)


def _as_declared(value: Any, operand: Operand) -> Any:
    """Files call a scalar [] in one place and [1] in another, and some give a comparison another dtype than bool."""
    if operand.dtype in PART_DTYPES:
        part = operand._replace(dtype=PART_DTYPES[operand.dtype])
        return Complex(_as_declared(value.real, part), _as_declared(value.imag, part))
    real: Tensor = tensor(value.real, operand.dtype)
    if real.size == math.prod(operand.shape):
        return real.reshape(operand.shape)
    return np.broadcast_to(real, operand.shape)
