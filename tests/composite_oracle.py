"""Evaluates a composite file with NumPy alone, sharing no code with the backend."""

import numpy as np

SAME_NAME = {
    "Add",
    "Abs",
    "Exp",
    "Log",
    "Sqrt",
    "Tanh",
    "Maximum",
    "Minimum",
    "Equal",
    "Greater",
    "Less",
    "IsInf",
    "IsNan",
}
OPS = {name: getattr(np, name.lower()) for name in SAME_NAME} | {
    "TensorAdd": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Neg": np.negative,
    "Pow": np.power,
    "NotEqual": np.not_equal,
    "LessEqual": np.less_equal,
    "GreaterEqual": np.greater_equal,
    "Select": np.where,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
    "LogicalNot": np.logical_not,
    "CReal": np.real,
    "CImag": np.imag,
    "Cast": np.asarray,
    "Reshape": np.asarray,
    "Reciprocal": np.reciprocal,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Complex": lambda re, im: re + 1j * im,
    "AddN": lambda *xs: sum(xs),
    "ElemAny": lambda x: (x > 0).any(),
    "Assign": lambda _, value: value,
}


def flat(groups):
    return [tensor for group in groups or [] for tensor in group]


def evaluate(document, arrays):
    """The outputs, and the inputs as they should be afterwards."""
    values = {tensor["tensor_name"]: array for tensor, array in zip(flat(document["input_desc"]), arrays, strict=True)}
    after = dict(values)
    for op in document["op_desc"]:
        operands, (result,) = flat(op["input_desc"]), op["output_desc"]
        xs = [np.array(t["value"], t["data_type"]) if "value" in t else values[t["tensor_name"]] for t in operands]
        if len(xs) == 2 and result.get("format") == "FRACTAL_NZ" and xs[1].size > 1 and xs[1].ndim == xs[0].ndim - 2:
            xs[1] = xs[1].reshape(*xs[0].shape[:-4], 1, *xs[0].shape[-3:-1], 1)  # a plain column beside blocks
        attrs = {attr["name"]: attr["value"] for attr in op["attr"] or []}
        with np.errstate(all="ignore"):
            y = OPS[op["name"]](*xs) if op["name"] in OPS else with_attrs(op["name"], xs, attrs, result["shape"])
            values[result["tensor_name"]] = np.asarray(y).astype(result["data_type"]).reshape(result["shape"])
        if op["name"] == "Assign":
            after[operands[0]["tensor_name"]] = values[result["tensor_name"]].reshape(xs[0].shape)
    return [values[tensor["tensor_name"]] for tensor in document["output_desc"]], list(after.values())


def with_attrs(name, xs, attrs, shape):
    x = xs[0]
    match name:
        case "ReduceSum" | "ReduceMax":
            axes = tuple(np.atleast_1d(attrs["axis"]).tolist()) or None
            return np.atleast_1d(x).sum(axes, dtype="float64") if name == "ReduceSum" else np.atleast_1d(x).max(axes)
        case "BroadcastTo":
            return np.broadcast_to(x, shape)
        case "Transpose":
            return x.transpose(attrs["perm"])
        case "Concat":
            return np.concatenate(xs, attrs["axis"])
        case "Gather":
            return x.take(xs[1], attrs["axis"])
        case "OneHot":
            return np.where(x[..., None] == np.arange(xs[1]), xs[2], xs[3])
        case "StridedSlice":
            return x[tuple(map(slice, *map(np.atleast_1d, xs[1:])))]
        case "PadAkg":
            return np.pad(x, list(zip(attrs["head"], attrs["tail"], strict=True)), constant_values=attrs["pad_val"])
        case "UnPadAkg":
            return x[tuple(map(slice, shape))]
        case "MatMul":  # in FRACTAL_NZ: [column block, row block, row, column]
            return np.einsum("kmij,nkjl->nmil", *(x.astype("float32") for x in xs), optimize=True)
        case "Conv2D":
            windows = np.lib.stride_tricks.sliding_window_view(x.astype("float32"), xs[1].shape[1:3], (1, 2))
            windows = windows[:, :: attrs["stride"][2], :: attrs["stride"][3]]
            return np.einsum("nyxchw,ohwc->nyxo", windows, xs[1].astype("float32"), optimize=True)
    raise NotImplementedError(name)


def random_inputs(document, seed=0):
    """Positive floats, so that roots and logarithms stay numbers; and small ints, which suit any index."""
    random = np.random.default_rng(seed)
    tensors = flat(document["input_desc"])

    def make(dtype, shape):
        if dtype.startswith("complex"):
            return (make("float32", shape) + 1j * make("float32", shape)).astype(dtype)
        values = (
            random.random(shape, "float32") + 0.1
            if "float" in dtype
            else random.integers(0, 2 if dtype == "bool" else 3, shape)
        )
        return np.asarray(values).astype(dtype)

    return [make(tensor["data_type"], tensor["shape"]) for tensor in tensors]
