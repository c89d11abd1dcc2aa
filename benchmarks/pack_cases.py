"""A call of each standard op, and the same work in eager torch. Where torch would give a view, it makes a copy too."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F


class Case(NamedTuple):
    torch: Callable
    inputs: list
    attrs: dict = {}  # noqa: RUF012
    outputs: int | None = None


def cases(small):
    random = np.random.default_rng(0)

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    rows, columns, channels, side = (8, 32, 4, 8) if small else (512, 1024, 64, 56)
    matrices = normal(rows, columns), normal(rows, columns), normal(columns)
    return {
        **_element_wise(*matrices),
        **_along_axes(*matrices, random),
        **_on_images(normal(4, channels, side, side), normal(channels, channels, 3, 3) / 8, normal(channels)),
        **_rearranging(*matrices, random),
        **_products(*matrices[:2], normal(2, 4, rows // 2, 64)),
    }


def _same_name(names, *inputs):
    return {name: Case(getattr(torch, name.lower()), list(inputs)) for name in names.split()}


def _ints(*values):
    return np.array(values, np.int64)


def _element_wise(x, y, row):
    positive, bits, truths = abs(x) + 1, [(a * 99).astype(np.int32) for a in (x, y)], [x > 0, y > 0]
    unary = {
        "Relu": F.relu,
        "LeakyRelu": F.leaky_relu,
        "ThresholdedRelu": lambda x: F.threshold(x, 1, 0),
        "Elu": F.elu,
        "Selu": F.selu,
        "Celu": F.celu,
        "HardSwish": F.hardswish,
        "Softplus": F.softplus,
        "Softsign": F.softsign,
        "Mish": F.mish,
        "Swish": F.silu,
        "Gelu": F.gelu,
        "Shrink": F.hardshrink,
        "Identity": torch.clone,
    }
    binary = {
        "Mod": torch.remainder,
        "Max": torch.maximum,
        "Min": torch.minimum,
        "Sum": torch.add,
        "Mean": lambda x, y: (x + y) / 2,
        "Equal": torch.eq,
        "GreaterOrEqual": torch.ge,
        "LessOrEqual": torch.le,
        "SwiGLU": lambda x, y: F.silu(x) * y,
        "GeGLU": lambda x, y: F.gelu(x) * y,
    }
    return {
        **_same_name("Abs Neg Sign Ceil Floor Round Exp Expm1 Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh", x),
        **_same_name("Sigmoid IsNaN IsInf", x),
        **_same_name("Reciprocal Sqrt Log Log1p Acosh", positive),
        **_same_name("Asin Acos Atanh", x / 8),
        **_same_name("Add Sub Mul Div Greater Less", x, y),
        **_same_name("Pow", positive, y),
        **_same_name("Where", truths[0], x, y),
        **{name: Case(function, [x]) for name, function in unary.items()},
        **{name: Case(function, [x, y]) for name, function in binary.items()},
        **{name: Case(getattr(torch, f"logical_{name.lower()}"), truths) for name in ("And", "Or", "Xor")},
        **{f"Bitwise{name}": Case(getattr(torch, f"bitwise_{name.lower()}"), bits) for name in ("And", "Or", "Xor")},
        "Not": Case(torch.logical_not, truths[:1]),
        "BitwiseNot": Case(torch.bitwise_not, bits[:1]),
        "BitShift": Case(torch.bitwise_left_shift, [bits[0], bits[1] & 7], {"direction": "LEFT"}),
        "Clip": Case(torch.clip, [x, np.array(-1, np.float32), np.array(1, np.float32)]),
        "HardSigmoid": Case(F.hardsigmoid, [x], {"alpha": 1 / 6}),
        "PRelu": Case(F.prelu, [x, row]),
        "Dropout": Case(torch.clone, [x], outputs=1),
        "Cast": Case(torch.Tensor.half, [x], {"to": "float16"}),
        "CastLike": Case(torch.Tensor.type_as, [x, bits[0]]),
    }


def _along_axes(x, y, row, random):
    last, positive, labels = _ints(1), abs(x) + 1, random.integers(0, len(row), len(x))
    reductions = {
        "Sum": torch.sum,
        "Mean": torch.mean,
        "Prod": torch.prod,
        "Max": torch.amax,
        "Min": torch.amin,
        "L1": lambda x, *how: torch.linalg.vector_norm(x, 1, *how),
        "L2": lambda x, *how: torch.linalg.vector_norm(x, 2, *how),
        "SumSquare": lambda x, *how: (x * x).sum(*how),
        "LogSum": lambda x, *how: x.sum(*how).log(),
        "LogSumExp": torch.logsumexp,
    }
    near_one = positive**0.01
    return {
        **{f"Reduce{name}": Case(lambda x, _, f=f: f(x, 1, True), [near_one, last]) for name, f in reductions.items()},
        "ArgMax": Case(lambda x: x.argmax(1, True), [x], {"axis": 1}),
        "ArgMin": Case(lambda x: x.argmin(1, True), [x], {"axis": 1}),
        "CumSum": Case(lambda x, _: x.cumsum(1), [x, np.array(1)]),
        "CumProd": Case(lambda x, _: x.cumprod(1), [near_one, np.array(1)]),
        "LogCumSumExp": Case(lambda x: x.logcumsumexp(1), [x], {"axis": 1}),
        "TopK": Case(lambda x, _: x.topk(5), [x, _ints(5)]),
        "Softmax": Case(lambda x: x.softmax(1), [x]),
        "LogSoftmax": Case(lambda x: x.log_softmax(1), [x]),
        "Hardmax": Case(lambda x: torch.zeros_like(x).scatter_(1, x.argmax(1, True), 1), [x]),
        "LayerNormalization": Case(lambda x, *affine: F.layer_norm(x, row.shape, *affine), [x, row, row], outputs=1),
        "RMSNormalization": Case(lambda x, scale: F.rms_norm(x, row.shape, scale, 1e-5), [x, row]),
        "LpNormalization": Case(F.normalize, [x]),
        "NegativeLogLikelihoodLoss": Case(F.nll_loss, [y, labels]),
        "SoftmaxCrossEntropyLoss": Case(F.cross_entropy, [y, labels], outputs=1),
    }


def _on_images(x, w, bias):
    window, padded, space = {"kernel_shape": [3, 3], "strides": [2, 2]}, {"pads": [1] * 4}, (2, 3)
    quantized = [(a * 9).astype(np.int8) for a in (x, w)]
    return {
        "Conv": Case(partial(F.conv2d, padding=1), [x, w, bias], padded),
        "ConvInteger": Case(lambda x, w: F.conv2d(x.double(), w.double()).int(), quantized),
        "ConvTranspose": Case(partial(F.conv_transpose2d, stride=2), [x, w, bias], {"strides": [2, 2]}),
        "MaxPool": Case(lambda x: F.max_pool2d(x, 3, 2, 1), [x], window | padded, 1),
        "AveragePool": Case(lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), [x], window | padded),
        "LpPool": Case(lambda x: F.lp_pool2d(x, 2, 3, 2), [x], window),
        "GlobalAveragePool": Case(lambda x: x.mean(space, True), [x]),
        "GlobalMaxPool": Case(lambda x: x.amax(space, True), [x]),
        "GlobalLpPool": Case(lambda x: torch.linalg.vector_norm(x, 2, space, True), [x]),
        "BatchNormalization": Case(lambda x, s, b, *stats: F.batch_norm(x, *stats, s, b), [x, *[abs(bias)] * 4], {}, 1),
        "GroupNormalization": Case(lambda x, *affine: F.group_norm(x, 2, *affine), [x, bias, bias], {"num_groups": 2}),
        "InstanceNormalization": Case(lambda x, *affine: F.instance_norm(x, None, None, *affine), [x, bias, bias]),
        "MeanVarianceNormalization": Case(lambda x: F.batch_norm(x, None, None, training=True), [x]),
        "LRN": Case(lambda x: F.local_response_norm(x, 5), [x], {"size": 5}),
        "DepthToSpace": Case(lambda x: F.pixel_shuffle(x, 2), [x], {"blocksize": 2, "mode": "CRD"}),
        "SpaceToDepth": Case(lambda x: F.pixel_unshuffle(x, 2), [x], {"blocksize": 2, "mode": "CRD"}),
    }


def _rearranging(x, y, row, random):
    height, width = x.shape
    picks, places = random.permutation(height), random.permuted(np.indices(x.shape)[1], axis=1)

    def reverse(x, lengths):
        time = torch.arange(height)[:, None]
        return x.gather(0, torch.where(time < lengths, lengths - 1 - time, time))

    return {
        "Reshape": Case(lambda x, _: x.reshape(-1, 2).clone(), [x, _ints(-1, 2)]),
        "Flatten": Case(lambda x: x.flatten(1).clone(), [x]),
        "Squeeze": Case(lambda x: x.squeeze().clone(), [x[None]]),
        "Unsqueeze": Case(lambda x, _: x[None].clone(), [x, _ints(0)]),
        "Transpose": Case(lambda x: x.T.contiguous(), [x]),
        "Expand": Case(lambda row, _: row.expand(x.shape).contiguous(), [row, _ints(*x.shape)]),
        "Tile": Case(lambda x, _: x.tile(1, 2), [x, _ints(1, 2)]),
        "Concat": Case(lambda x, y: torch.cat([x, y], 1), [x, y], {"axis": 1}),
        "Split": Case(lambda x: tuple(part.clone() for part in x.chunk(2, 1)), [x], {"axis": 1, "num_outputs": 2}),
        "Slice": Case(lambda x, *_: x[:, 1::2].clone(), [x, _ints(1), _ints(width), _ints(1), _ints(2)]),
        "Pad": Case(lambda x, _: F.pad(x, [1] * 4), [x, _ints(1, 1, 1, 1)]),
        "CenterCropPad": Case(lambda x, _: F.pad(x, [1, 1, -1, -1]), [x, _ints(height - 2, width + 2)]),
        "Trilu": Case(torch.triu, [x]),
        "Shape": Case(lambda x: torch.tensor(x.shape), [x]),
        "Size": Case(lambda x: torch.tensor(x.numel()), [x]),
        "Range": Case(lambda *_: torch.arange(x.size), [np.array(bound) for bound in (0, x.size, 1)]),
        "Gather": Case(lambda x, at: x.index_select(0, at), [x, picks]),
        "GatherElements": Case(lambda x, at: x.gather(1, at), [x, places], {"axis": 1}),
        "GatherND": Case(lambda x, at: x[at[:, 0]], [x, picks[:, None]]),
        "ScatterElements": Case(lambda x, at, y: x.scatter(1, at, y), [x, places, y], {"axis": 1}),
        "ScatterND": Case(lambda x, at, y: x.index_copy(0, at[:, 0], y), [x, picks[:, None], y]),
        "OneHot": Case(lambda at, *_: F.one_hot(at, width), [picks, np.array(width), _ints(0, 1)]),
        "ReverseSequence": Case(reverse, [x, random.integers(0, height, width)]),
        "NonZero": Case(lambda x: x.nonzero().T.contiguous(), [x > 0]),
        "Compress": Case(lambda x, keep: x[:, keep], [x, row > 0], {"axis": 1}),
        "Unique": Case(torch.unique, [places], outputs=1),
    }


def _products(x, y, heads):
    def rotate(x, cos, sin):
        (a, b), cos, sin = x.chunk(2, -1), cos[:, None], sin[:, None]
        return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

    tall, angles = np.ascontiguousarray(y.T), heads[:, 0, :, :32]
    attend = partial(F.scaled_dot_product_attention, is_causal=True)
    return {
        "MatMul": Case(torch.matmul, [x, tall]),
        "MatMulInteger": Case(lambda a, b: (a.double() @ b.double()).int(), [a.astype(np.int8) for a in (x, tall)]),
        "Gemm": Case(F.linear, [x, y, tall[0]], {"transB": True}),
        "Einsum": Case(partial(torch.einsum, "ik,jk->ij"), [x, y], {"equation": "ik,jk->ij"}),
        "Det": Case(torch.det, [x.reshape(-1, 4, 4)]),
        "RotaryEmbedding": Case(rotate, [heads, np.cos(angles), np.sin(angles)]),
        "Attention": Case(attend, [heads] * 3, {"is_causal": True}, 1),
    }
