"""What each primitive op of a composite means, in NumPy. The caller gives each result its declared dtype and shape."""

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from opreg_akg.composite.model import Operation
from opreg_akg.hybrid.expressions import Source
from opreg_akg.hybrid.intrinsics import INTRINSICS, MATHS
from opreg_akg.hybrid.parser import compile_kernel
from opreg_akg.ir.scalar import computed
from opreg_akg.refusal import Refused
from opreg_akg.tracing.complex import Complex
from opreg_akg.tracing.erf import erf
from opreg_akg.tracing.indexing import counter
from opreg_akg.tracing.tensor import Tensor, tensor

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "TensorAdd": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Abs": np.abs,
    "RealDiv": np.divide,
    "Div": np.divide,
    "FloorDiv": np.floor_divide,
    "Mod": np.fmod,
    "FloorMod": np.remainder,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Pow": np.power,
    "Sqrt": np.sqrt,
    "Rsqrt": MATHS["rsqrt"],
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Tanh": np.tanh,
    "Erf": erf,
    "Sin": np.sin,
    "Cos": np.cos,
    "Asin": np.arcsin,
    "ACos": np.arccos,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Floor": np.floor,
    "Round": np.rint,
    "Sign": np.sign,
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Select": np.where,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
    "LogicalNot": np.logical_not,
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    "IsFinite": np.isfinite,
    "ZerosLike": np.zeros_like,
    "Complex": Complex,
    "CReal": np.real,
    "CImag": np.imag,
    **dict.fromkeys(("Cast", "Reshape", "ExpandDims", "EquivFormat"), lambda x: x),
    "Reciprocal": lambda x: 1 / x,
    "AddN": lambda *terms: reduce(operator.add, terms),
    "FastGeLU": lambda x: x * np.exp(0.851 * (x - abs(x))) / (1 + np.exp(-1.702 * abs(x))),
    "SelectGT": lambda a, b, x, y: np.where(a > b, x, y),
    "SelectGE": lambda a, b, x, y: np.where(a >= b, x, y),
    "SelectLT": lambda a, b, x, y: np.where(a < b, x, y),
    "SelectLE": lambda a, b, x, y: np.where(a <= b, x, y),
    "ElemAny": lambda x: np.any(x > 0),
    "ElemAll": np.all,
    "Assign": lambda _destination, value: value,
    "InplaceAssign": lambda _destination, _value, result: result,
}


def _ints(op: Operation, name: str, default: Any = None) -> list[int]:
    value = op.attrs[name] if default is None else op.attrs.get(name, default)
    return list(value) if isinstance(value, list) else [value]


def _reduction(function: Callable[..., Any], op: Operation, x: Any) -> Any:
    x = x.reshape(x.shape or (1,))
    if op.attrs.get("skip_mode") and not _ints(op, "axis", []):
        return x
    return function(x, tuple({axis + x.ndim * (axis < 0) for axis in _ints(op, "axis", [])}) or None)


def _position(function: Callable[..., Any], op: Operation, x: Any) -> Any:
    """Over several axes, it counts through them in row-major order."""
    axes = sorted(axis % x.ndim for axis in _ints(op, "axis", -1)) or list(range(x.ndim))
    last = np.moveaxis(x, axes, range(-len(axes), 0))
    return function(last.reshape(*last.shape[: x.ndim - len(axes)], -1), -1)


def _scan(function: Callable[..., Any], identity: int, op: Operation, x: Any) -> Any:
    (axis,) = _ints(op, "axis")
    x = np.moveaxis(x.astype(computed(x.node.dtype)), axis, 0)
    if is_reversed := op.attrs.get("reverse"):
        x = x[::-1]
    if op.attrs.get("exclusive"):
        x = np.concatenate([np.full_like(x[:1], identity), x[:-1]])
    totals = function(x, 0)
    return np.moveaxis(totals[::-1] if is_reversed else totals, 0, axis)


def _one_hot(op: Operation, indices: Any, on: Any, off: Any) -> Any:
    (axis,), (depth,) = _ints(op, "axis", -1), _ints(op, "depth")
    spread = np.expand_dims(indices, axis)
    shape = list(spread.shape)
    shape[axis] = depth
    return np.where(spread == Tensor(counter(tuple(shape), axis % len(shape))), on, off)


def _slice_entry(op: Operation, at: int, begin: int, end: int, step: int) -> Any:
    def is_masked(name: str) -> bool:
        return bool(op.attrs.get(f"{name}_mask", 0) >> at & 1)

    if is_masked("ellipsis"):
        return ...
    if is_masked("new_axis"):
        return None
    if is_masked("shrink_axis"):
        return begin
    return slice(None if is_masked("begin") else begin, None if is_masked("end") else end, step)


def _strided_slice(op: Operation, x: Any) -> Any:
    spans = zip(_ints(op, "begin"), _ints(op, "end"), _ints(op, "strides"), strict=True)
    key = [_slice_entry(op, at, *span) for at, span in enumerate(spans)]
    if "axes" in op.attrs:
        by_axis = {axis % x.ndim: entry for axis, entry in zip(_ints(op, "axes"), key, strict=True)}
        key = [by_axis.get(axis, slice(None)) for axis in range(x.ndim)]
    return x[tuple(key)]


def _pad(op: Operation, x: Any) -> Any:
    return np.pad(x, np.transpose([_ints(op, "head"), _ints(op, "tail")]), constant_values=op.attrs.get("pad_val", 0))


def _unpad(op: Operation, x: Any) -> Any:
    return x[tuple(slice(size - tail) for size, tail in zip(x.shape, _ints(op, "tail"), strict=True))]


def _in_blocks(matrix: Any, like: tuple[int, ...]) -> Any:
    """A plain matrix in the FRACTAL_NZ blocks of that shape. A lone row or column stays one, to be broadcast."""
    *batch, height, width = (1, *matrix.shape) if matrix.ndim == 1 else matrix.shape
    row_blocks, rows = (like[-3], like[-2]) if height > 1 else (1, 1)
    column_blocks, columns = (like[-4], like[-1]) if width > 1 else (1, 1)
    padding = [*[(0, 0)] * len(batch), (0, row_blocks * rows - height), (0, column_blocks * columns - width)]
    padded = np.pad(matrix.reshape(*batch, height, width), padding)
    return np.moveaxis(padded.reshape(*batch, row_blocks, rows, column_blocks, columns), -2, -4)


def _matmul(op: Operation, a: Any, b: Any, bias: Any = None) -> Any:
    def matrix(x: Any, at: int, side: str, transposed: str) -> Any:
        if "FRACTAL_NZ" in (op.attrs.get(f"{side}_format"), op.inputs[at].format) and x.ndim >= 4:
            *batch, column_blocks, row_blocks, rows, columns = x.shape
            x = np.moveaxis(x, -4, -2).reshape(*batch, row_blocks * rows, column_blocks * columns)
        x = x.astype(computed(x.node.dtype) if "float" in x.node.dtype else op.output.dtype)
        return x.mT if op.attrs.get(transposed) else x

    product = matrix(a, 0, "left", "transpose_a") @ matrix(b, 1, "right", "transpose_b")
    if bias is not None:
        if bias.ndim == 1 and bias.size > 1:  # the blocks of FRACTAL_NZ may be padded past it
            bias = np.pad(bias, (0, product.shape[-1] - bias.size))
        product = product + bias
    if op.output.format == "FRACTAL_NZ" and len(op.output.shape) >= 4:
        return _in_blocks(product, op.output.shape)
    return product


def _conv2d(op: Operation, x: Any, weights: Any) -> Any:
    """Data is NHWC and weights are (out, h, w, in). Each window becomes a row of one matrix product."""
    if x.ndim != 4:
        raise Refused("unknown-op", "only a convolution of NHWC data is compiled")
    (down, across), (gap_down, gap_across) = _ints(op, "stride")[-2:], _ints(op, "dilation", [1, 1])[-2:]
    top, bottom, left, right = _ints(op, "pad_list", [0] * 4)
    x = np.pad(x.astype(computed(x.node.dtype)), ((0, 0), (top, bottom), (left, right), (0, 0)))
    (_, height, width, _), (_, rows, columns, depth) = op.output.shape, weights.shape
    ys = np.add.outer(np.arange(height) * down, np.arange(rows) * gap_down)[:, None, :, None]
    xs = np.add.outer(np.arange(width) * across, np.arange(columns) * gap_across)[None, :, None, :]
    groups = x.shape[3] // depth
    pairs = zip(np.split(x[:, ys, xs], groups, -1), np.split(weights.astype(x.dtype), groups), strict=True)
    return np.concatenate([np.tensordot(windows, own, ((3, 4, 5), (1, 2, 3))) for windows, own in pairs], -1)


def _custom(op: Operation, *inputs: Any) -> Any:
    """The source is parsed and never run, and sees nothing but the intrinsics."""
    if op.attrs.get("func_type") != "hybrid":
        raise Refused("unknown-op", f"only hybrid source is compiled, not {op.attrs.get('func_type')}")
    text = op.attrs["func_source_str"]
    if text.lstrip("\r\n")[:1].isspace():  # it is indented, as a method is
        text = f"if 1:\n{text}"
    try:
        tree = ast.parse(text)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise Refused("syntax", f"its source cannot be read: {error}") from None
    definitions = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    definition = definitions[op.attrs.get("func_name", next(iter(definitions), ""))]
    names = [argument.arg for argument in definition.args.args]
    values = [*map(np.copy, inputs), *(op.attrs[name] for name in names[len(inputs) :])]
    arguments = dict(zip(names, values, strict=True))
    known = INTRINSICS | {function.__name__: function for function in (range, len, min, max)}
    return tensor(compile_kernel(Source(definition, "source", known), arguments))


def _elementwise(function: Callable[..., Any], op: Operation, *operands: Any) -> Any:
    """Beside a FRACTAL_NZ operand, one of lower rank in the default format is a plain matrix."""
    like = op.output.shape
    if op.output.format != "FRACTAL_NZ" or len(like) < 4 or all(own.format != "FRACTAL_NZ" for own in op.inputs):
        return function(*operands)
    is_plain = [
        own.format != "FRACTAL_NZ" and len(own.shape) <= len(like) - 2 and x.size > 1
        for own, x in zip(op.inputs, operands, strict=True)
    ]
    return function(*(_in_blocks(x, like) if plain else x for x, plain in zip(operands, is_plain, strict=True)))


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, function) for name, function in _ELEMENTWISE.items()},
    **{f"Reduce{name}": partial(_reduction, getattr(np, name.lower())) for name in ("Sum", "Max", "Min", "Prod")},
    "Argmax": partial(_position, np.argmax),
    "Argmin": partial(_position, np.argmin),
    "CumSum": partial(_scan, np.cumsum, 0),
    "CumProd": partial(_scan, np.cumprod, 1),
    "BroadcastTo": lambda op, x: x if x.size == 1 else np.broadcast_to(x, op.output.shape),
    "Transpose": lambda op, x: x.transpose(_ints(op, "perm")),
    "Tile": lambda op, x: np.tile(x, _ints(op, "multiples")),
    "Concat": lambda op, *parts: np.concatenate(parts, _ints(op, "axis")[0]),
    "Gather": lambda op, x, indices: np.take(x, indices, _ints(op, "axis", 0)[0]),
    "PadAkg": _pad,
    "UnPadAkg": _unpad,
    "OneHot": _one_hot,
    **dict.fromkeys(("StridedSlice", "StridedSliceV2"), _strided_slice),
    **dict.fromkeys(("MatMul", "BatchMatMul"), _matmul),
    "Conv2D": _conv2d,
    "Custom": _custom,
}
