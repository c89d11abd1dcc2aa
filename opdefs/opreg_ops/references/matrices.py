"""Matrix products, and the attention that is made of them."""

import math
from typing import Any

import numpy as np

from opreg_ops.references.precision import Array, cast, computed, is_integer, quiet, widened

Det = computed(np.linalg.det)


def _product(a: Array, b: Array) -> Array:
    if a.ndim > 2 and b.ndim == 2:  # one large product is quicker than one for each item of the batch
        return _product(a.reshape(math.prod(a.shape[:-1]), a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    # NumPy multiplies integer matrices fifty times as slowly as BLAS does float64, in which small sums are exact.
    if is_integer(a) and type(a) is type(b) is np.ndarray and min(a.size, b.size) > 500:
        largest = math.prod(max(int(x.max()), -int(x.min())) for x in (a, b))
        if largest * a.shape[-1] <= 2**53:
            return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(a.dtype, copy=False)
    return a @ b


MatMul = computed(_product)


@computed
def Gemm(a: Array, b: Array, c: Array, alpha: float, beta: float, transA: bool, transB: bool) -> Array:
    y = _product(a.mT if transA and a.ndim > 1 else a, b.T if transB else b)
    y = y if alpha == 1 else alpha * y
    return y if c is None or beta == 0 else y + (c if beta == 1 else beta * c)


def centred(x: Array, zero_point: Array) -> Array:
    """In float64, which BLAS can multiply, and which holds sums of such products exactly."""
    return x.astype(np.float64) - (0 if zero_point is None else zero_point)


def wrapped(sums: Array) -> Array:
    return sums.astype(np.int64).astype(np.int32)


def MatMulInteger(a: Array, b: Array, a_zero_point: Array, b_zero_point: Array) -> Array:
    if a_zero_point is not None and a_zero_point.ndim == 1 and a.ndim > 1:
        a_zero_point = a_zero_point[:, None]
    return wrapped(centred(a, a_zero_point) @ centred(b, b_zero_point))


@computed
def Einsum(*operands: Array, equation: str) -> Array:
    return np.einsum(equation.replace(" ", ""), *operands, optimize=len(operands) > 1)


def _by_heads(x: Array, heads: int | None) -> Array:
    """As [batch, head, position, feature]. With three dimensions, the heads share the last."""
    return x if x.ndim == 4 or not heads else x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _heads_joined(x: Array, rank: int) -> Array:
    batch, heads, length, width = x.shape
    return x if rank == 4 else x.swapaxes(1, 2).reshape(batch, length, heads * width)


def refusing_negative(indices: Array, size: int) -> Array:
    """NumPy would count them from the end. Past the end, they are an error."""
    return np.where(indices < 0, size, indices)


@computed
def RotaryEmbedding(
    x: Array, cos: Array, sin: Array, positions: Array, interleaved: bool, num_heads: int, rotary_embedding_dim: int
) -> Array:
    heads = _by_heads(x, num_heads)
    if positions is not None:
        cos, sin = (np.take(table, refusing_negative(positions, len(table)), 0) for table in (cos, sin))
    cos, sin, half = cos[:, None], sin[:, None], cos.shape[-1]
    width = 2 * half
    first, second = (slice(0, width, 2), slice(1, width, 2)) if interleaved else (slice(half), slice(half, width))
    a, b = heads[..., first], heads[..., second]
    turned = [a * cos - b * sin, a * sin + b * cos]
    if interleaved:
        turned = [np.stack(turned, -1).reshape(*a.shape[:-1], width)]
    return _heads_joined(np.concatenate([*turned, heads[..., width:]], -1), x.ndim)


@quiet
def Attention(q: Array, k: Array, v: Array, mask: Array, *cache: Array, count: int = 3, **attrs: Any) -> Any:
    past_key, past_value, lengths = cache
    rank, q = q.ndim, _by_heads(q, attrs["q_num_heads"])
    k, v = _by_heads(k, attrs["kv_num_heads"]), _by_heads(v, attrs["kv_num_heads"])
    (batch, heads, queries, width), groups, start = q.shape, k.shape[1], 0
    if past_key is not None:
        k, v, start = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2), past_key.shape[2]
    keys, rows = k.shape[2], heads // groups * queries  # the heads that share keys go into one product
    scale = 1 / math.sqrt(width) if attrs["scale"] is None else attrs["scale"]
    scores = (widened(q) * scale).reshape(batch, groups, rows, width) @ widened(k).mT
    scores = scores.reshape(batch, heads, queries, keys)
    if attrs["softcap"]:
        scores = attrs["softcap"] * np.tanh(scores / attrs["softcap"])
    weights = _weights(_masked(scores, mask, start, lengths, **attrs), attrs["softmax_precision"])
    y = (weights.reshape(batch, groups, rows, keys) @ widened(v)).reshape(batch, heads, queries, v.shape[3])
    return (_heads_joined(y, rank).astype(q.dtype, copy=False), k, v)[:count]


def _masked(scores: Array, mask: Array, start: Array, lengths: Array, is_causal: bool, **attrs: Any) -> Array:
    """`start` is the first query's place among the keys."""
    queries, keys = scores.shape[2:]
    if mask is not None:
        bias = (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask).astype(scores.dtype)
        beyond = np.full((*bias.shape[:-1], keys - bias.shape[-1]), -np.inf, scores.dtype)
        scores = scores + np.concatenate([bias, beyond], -1)
    key = np.arange(keys)
    if lengths is not None:
        lengths = lengths[:, None, None, None]
        scores, start = np.where(key < lengths, scores, -np.inf), lengths - queries
    place = start + np.arange(queries)[:, None]
    if (right := 0 if is_causal else attrs["right_window_size"]) >= 0:
        scores = np.where(key - right <= place, scores, -np.inf)
    if (left := attrs["left_window_size"]) >= 0:
        scores = np.where(key >= place - min(left, keys + queries), scores, -np.inf)
    return scores


def _weights(scores: Array, precision: str | None) -> Array:
    """A softmax, which gives zeros to a query that may see no key."""
    wide = cast(scores, precision) if precision == "float64" else scores
    peak = wide.max(-1, keepdims=True, initial=-np.inf)
    weights = np.exp(wide - np.where(peak == -np.inf, 0, peak))
    return (weights * (1 / np.maximum(weights.sum(-1, keepdims=True), 0.5))).astype(scores.dtype, copy=False)
