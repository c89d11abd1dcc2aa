"""Whole functions, as people write them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, expit

import opreg
from akg_support import akg_op, assert_same, check, stages
from support import AWKWARD, floats, needs_compiler

pytestmark = needs_compiler


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def layer_norm(x):
    mean, scale = x.mean(-1, keepdims=True), 1 / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return (x - mean) * scale * x[0, 0], mean, scale


def group_norm(x):
    groups = x.reshape(len(x), 2, -1)
    normal = (groups - groups.mean(-1, keepdims=True)) / groups.std(-1, keepdims=True)
    return normal.reshape(x.shape) * x[0, :, :1]


def rope(x):
    a, b = np.split(x, 2, axis=-1)
    return x * np.cos(x[0]) + np.concatenate([-b, a], -1) * np.sin(x[0])


def interleave(x):
    y = np.empty_like(x)
    y[..., 0::2], y[..., 1::2] = x[..., 1::2] * 2, -x[..., 0::2]
    return y


def writes(x):
    y = x * 2
    row, turned = y[1], y.T
    y += 1
    y[:, 1:3] *= row[1:3]
    y[y > 2] = 0
    y[0, ::-4, 3] = 7
    total = before = x.sum()
    total += 1
    return y, turned, row, total - before


def deep(x):
    for _ in range(150):
        x = x * 0.99 + 0.01
    return x


def stencil(x):
    for _ in range(5):
        x = x[:, 1:, 1:] + x[:, :-1, 1:] - x[:, 1:, :-1]
    return x


def numbers_and_arrays_of_rank_0(x):
    total, top = np.zeros_like(x.sum()), x.max()
    alias = total
    total += top
    return alias, x / top if np.isscalar(top) and isinstance(top, np.floating) else x, top.sum(-1)


def plain_constructors(x):
    x = np.asarray(x, dtype=np.float32)
    y = np.zeros(x.shape, x.dtype)
    y[..., ::2] = np.ascontiguousarray(x[..., 1::2])
    y += np.sum([x, x], axis=0)
    return np.clip(y, 0, 1, out=y), np.take(np.arange(70.0), x.argmax(-1)), np.array([x.max(), 1])


FUNCTIONS = {
    "rank 0": numbers_and_arrays_of_rank_0,
    "constructors": plain_constructors,
    "dtypes": lambda x: (
        (x > 0) ** 2,
        np.clip(x.astype(opreg.numpy_dtype("bfloat16")), 0, 6),
        x[..., np.arange(70) % 3 == 0],
    ),
    "gelu": lambda x: 0.5 * x * (1 + erf(x / 2**0.5)),
    "activations": lambda x: (
        x * expit(x),
        np.tanh(x),
        np.logaddexp(x, 0),
        np.where(x > 0, x, 0.1 * x),
        x.clip(-1, 0.5),
    ),
    "softmax": softmax,
    "softmax down columns": lambda x: (softmax(x, 0), softmax(x, 1)),
    "softmax over all": lambda x: (softmax(x, None), softmax(x, (1, 2))),
    "layer norm": layer_norm,
    "group norm": group_norm,
    "batch norm": lambda x: (x - x.mean((0, 2), keepdims=True)) / x.std((0, 2), ddof=1, keepdims=True),
    "rope": rope,
    "interleave": interleave,
    "writes": writes,
    "deep": deep,
    "stencil": stencil,
    "sums": lambda x: [x.sum(axis) / 10 for axis in (None, 0, 1, -1, (0, 1), (0, 2), ())],
    "extremes": lambda x: (
        x.max(),
        x.min(1),
        x.max((0, 1), initial=3),
        np.maximum.reduce(x),
        (x[..., :5] / 2).prod(-1),
    ),
    "truths": lambda x: ((x > 2).any(-1), (x > -2).all(0), (x > 9).any(), (x > 0).sum(1), np.count_nonzero(x > 1)),
    "positions": lambda x: (x.argmax(), x.round().argmax(-1), np.argmin(x, 0, keepdims=True), (x > 1).argmax(1)),
    "accumulate": lambda x: (
        np.maximum.accumulate(x, 1),
        np.minimum.accumulate(x),
        np.logaddexp.accumulate(x, -1),
        np.add.accumulate(x > 0, 1),
        np.maximum.accumulate(x, 1, "f8"),
        np.logaddexp.accumulate(x.astype("int16"), 1),
    ),
    "scans": lambda x: (x.cumsum(1), np.cumprod(x[0] / 2, -1), (x > 0).cumsum()),
    "transposes": lambda x: (
        x.T,
        x.swapaxes(1, 2) + 1,
        np.moveaxis(x, 0, -1).reshape(-1, 2),
        x[0, :6, :6] + x[1, :6, :6].T,
    ),
    "slices": lambda x: (x[1], x[::-1, 1:4, ::3], x[..., None, -1], x[:, 9:2], np.flip(x * 2, 1)[:, 1], x[0, 0, 0]),
    "joins": lambda x: (
        np.stack([x, -x], -1),
        np.concatenate([x, x[:1] > 0]),
        np.roll(x, 3, -1) + x,
        np.concatenate(x, None).sum(),
    ),
    "repeats": lambda x: (
        np.tile(x[0], (2, 1, 3)),
        x.repeat(2, 1),
        np.pad(x, 1),
        np.pad(x[0], 2, "reflect"),
        np.tril(x, 1),
    ),
    "gathers": lambda x: (
        x.take([2, -1, 0], 1),
        np.take_along_axis(x, x.argmax(-1, keepdims=True), -1),
        x[np.arange(3), :, x[:, 0].argmin(-1)],
        np.exp(x)[:, [[0], [1]], [3, 4]],
    ),
    "products": lambda x: (
        np.maximum(x @ x[0].T + 1, 0) / 9,
        (x * 2).mT @ x,
        x[0] @ x[0, 0],
        np.dot(x[0, 0], x[1, 0]),
        np.outer(x[0, 0], x[0, :, 0]),
    ),
    "attention": lambda x: softmax(x @ x.mT / 8) @ x,
    "constants": lambda x: (
        x + np.arange(x.shape[-1]),
        np.ones(3),
        x * np.float64(2),
        np.full_like(x, 2, "int8"),
        x,
        x,
    ),
    "complex": lambda x: (z := (x + 2j) * (1j * x) / (x[0] - 1j), abs(z), np.conj(z).imag),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_matches_numpy(name):
    check(FUNCTIONS[name], floats(3, 6, 70))


@pytest.mark.parametrize(
    "name",
    ["softmax", "softmax down columns", "softmax over all", "batch norm", "rope", "transposes", "positions", "truths"],
)
def test_sizes_that_are_shared_among_threads(name):
    check(FUNCTIONS[name], floats(5, 130, 2110))


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 3), (0, 2, 3), (3, 2, 0)])
def test_degenerate_shapes(shape):
    check(
        lambda x: (x.sum(0), x.prod(-1), x.T * 2, x.sum(), x.mT @ x, np.concatenate([x, x], 1), x.mean(1)),
        floats(*shape),
    )


def test_many_reductions_in_a_row():
    def function(x):
        for turn in range(60):
            x = x - x.mean(turn % 2, keepdims=True) / 2
        return x

    check(function, floats(5, 7))


def test_rank_0():
    check(lambda x, k: (x * k, np.exp(k), k.sum()), floats(3), np.float32(2))


@pytest.mark.parametrize("layout", AWKWARD.values(), ids=AWKWARD)
def test_awkward_arrays(layout):
    assert_same(akg_op(softmax)(layout(floats(5, 9))), softmax(floats(5, 9)))


@pytest.mark.parametrize("function", [softmax, layer_norm, group_norm, rope])
def test_rows_are_fused_into_one_pass_over_memory(function):
    x = floats(3, 6, 70)
    tables = 2 if function is rope else 1  # its sines and cosines are worked out once, beforehand
    assert stages(check(function, x), x) <= tables


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sliding_window_view(np.exp(x), 4, -1)[:, ::2].sum(-1),
        lambda x: sliding_window_view(np.pad(x, 1), (2, 3)).max((2, 3)),
        lambda x: sliding_window_view(x, (2, 3), (1, 1)) + 0,
        lambda x: np.where(x < 0, np.expm1(x), x),
        lambda x: np.where(x < 0, np.arcsin(x.astype("float64")), np.inf),
        lambda x: (x.cumsum(1), x.cumprod(0)),
    ],
)
def test_windows_selections_and_scans_at_an_odd_width(function):
    check(function, floats(5, 37))


def test_an_input_that_the_rule_reads_is_a_constant():
    ports = {"inputs": {"x": "float32[*S]", "to": "int64[N]"}, "outputs": {"y": "float32[*reshape(S, value(to))]"}}
    op = opreg.Registry(packs=False).op("Into", **ports, backend="akg")(lambda x, to: -x.reshape(to.tolist()))
    x = floats(6)
    for shape in ([2, 3], [3, 2]):
        np.testing.assert_array_equal(op(x, np.array(shape)), -x.reshape(shape))


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda x: (x * 2, x.sum(0), (x * x).sum((0, 1))), 2),
        (lambda x: ((y := x + x[:, :1, :]), y.sum((0, 1))), 2),
        (lambda x: ((y := x.mT * 2), y.sum((0, 1))), None),
        (lambda x: ((y := np.concatenate([x, -x, x], 1)), y.sum((0, 1))), None),
        (lambda x: ((y := x.reshape(3, 20, 6, 2)[..., ::-1].reshape(x.shape)), y.sum((0, 1))), None),
        (lambda x: (x - x.sum(0), x.sum((0, 1))), None),
    ],
)
def test_column_sums_beside_other_work(function, count):
    x = np.random.default_rng(0).integers(-9, 9, (3, 20, 12)).astype("float32")
    op = akg_op(function, 1, len(function(x)))
    assert [y.tolist() for y in op(x)] == [y.tolist() for y in function(x)]
    assert count in (None, stages(op, x))


def test_attributes_and_a_factory(define, write):
    write(
        "k.py", "def make(power, offset=0): return lambda x, k, axis: (k * x**power + offset).sum(axis, keepdims=True)"
    )
    op = define("""
        op: A
        inputs: {x: "float32[*S]"}
        attrs: {k: float, axis: {type: int, default: 0}}
        outputs: {y: "float32[*reduce(S, axis, True)]"}
        impls: [{backend: akg, func: "k.py:make", args: {power: 2, offset: 1}}]
    """)
    x = floats(4, 5)
    for k, axis in [(2, 0), (3, 0), (3, 1)]:
        assert_same(op(x, k=k, axis=axis), (k * x**2 + 1).sum(axis, keepdims=True))


def test_calls_to_other_ops_are_inlined_and_follow_changes(reg):
    def define_inner(factor):
        keys = {
            "inputs": {"x": "float32[*S]", "s": "float32[]"},
            "attrs": {"k": "float"},
            "outputs": {"y": "float32[*S]"},
        }
        return reg.op("Inner", **keys, backend="pyfunc")(lambda x, s, k: x * k * factor + s)

    inner, x = define_inner(1), floats(4, 40)
    outer = akg_op(lambda x: softmax(inner(x, 1.0, k=2)), reg=reg)
    assert_same(outer(x), softmax(x * 2))
    assert stages(outer, x) == 1
    reg.remove("Inner")
    define_inner(3)
    assert_same(outer(x), softmax(x * 6))


def adam(p, m, g):
    m = 0.9 * m + 0.1 * g
    return p - 0.01 * m, m


def swap(a, b, _):
    return b, a


def shift(a, b, _):
    return a[::-1] + a.mean(0), b.T @ b


@pytest.mark.parametrize("function", [adam, swap, shift])
@pytest.mark.parametrize("layout", [np.copy, AWKWARD["stepped"]])
def test_in_place_outputs_read_the_old_values(reg, function, layout):
    port = "float32[N, N]"
    outputs = {name: {"type": port, "inplace": name} for name in "ab"}
    op = reg.op("Op", inputs=dict.fromkeys("abc", port), outputs=outputs, backend="akg")(function)
    arrays = [layout(floats(40, 40, seed=seed)) for seed in range(3)]
    expected = function(*map(np.copy, arrays))
    for result, array, wanted in zip(op(*arrays), arrays, expected, strict=False):
        assert result is array
        assert_same(array, wanted)
    assert function is not adam or stages(op, *arrays) == 1


def test_a_write_to_an_input_reaches_the_caller_as_it_does_in_numpy():
    def function(x):
        x[1:] += x[:-1]
        return x * 2

    op = check(function, floats(4, 5))
    x = AWKWARD["transposed"](floats(4, 5))
    assert_same(op(x), x * 2)
    with pytest.raises(opreg.ArgumentError, match="read-only"):
        op(AWKWARD["read-only"](floats(4, 5)))


def test_an_index_out_of_range_is_an_error():
    op = akg_op(lambda x, at: x[at], inputs=2)
    assert op(floats(3), np.array([-3, 2])).tolist() == floats(3)[[0, 2]].tolist()
    for index in (3, -4, 2**40, 2**63 - 1, -(2**63)):
        with pytest.raises(opreg.KernelError, match="out of bounds for a size of 3"):
            op(floats(3), np.array([0, index]))


def test_a_function_that_differs_from_the_rule_is_an_error(reg):
    op = reg.op("Op", inputs={"x": "float32[N]"}, outputs={"y": "float32[N]"}, backend="akg")(
        lambda x: x * np.float64(2)
    )
    with pytest.raises(opreg.KernelError, match=r"makes y float32\[3\], but the function gives float64\[3\]"):
        op(floats(3))
