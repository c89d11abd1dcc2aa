"""Calling a derived backward pass, what it refuses, and the form of its kernels."""

import numpy as np
import pytest

import opreg
import opreg_akg
from akg_support import akg_op
from gradient_support import assert_slopes, check_slopes, normal
from opreg_akg import kernel
from support import UNARY, needs_compiler

pytestmark = needs_compiler

X, W, G = np.array([1.0, 2.0, 3.0]), np.array([4.0, 5.0, 6.0]), np.array([1.0, 10.0, 100.0])


def lists(gradients):
    return [gradient.tolist() for gradient in gradients]


@pytest.fixture
def sources(monkeypatch):
    """The C of each kernel that is bound."""
    from opreg_akg.runtime import Compiler

    seen, original = [], Compiler.kernel

    def record(*arguments):
        built = original(*arguments)
        seen.append(built.artifacts["kernel.c"].decode().partition("This kernel")[2])
        return built

    monkeypatch.setattr(Compiler, "kernel", record)
    return seen


def test_whichever_backend_runs_the_forward_pass(reg, sources):
    def power(x, n):
        return x**n

    keys = {"attrs": {"n": {"type": "int", "default": 2}}, "impls": [{"backend": "akg", "func": power}]}
    backward = reg.op("Power", **UNARY, **keys, backend="pyfunc")(power).using(backend="pyfunc").backward((0,))
    assert not backward.takes_outputs
    for _ in range(3):
        assert lists(backward([X], (), [G], {})) == [[2, 40, 600]]
        assert lists(backward((X[::-1],), (), (np.broadcast_to(1.0, 3),), {"n": 3})) == [[27, 12, 3]]
    assert len(sources) == 2


def test_only_what_is_asked_for_is_computed(sources):
    op = akg_op(lambda x, w: np.sin(x) + w * w, 2)
    assert lists(op.backward((1,))([X, W], (), [G], {})) == [[8, 100, 1200]]
    assert "cos" not in sources[-1]
    dw, dx = op.backward((1, 0))([X, W], (), [G], {})
    np.testing.assert_allclose([dw, dx], [2 * W * G, np.cos(X) * G])


def test_gradients_share_no_memory():
    gradients = akg_op(lambda x, w, unused: x + w, 3).backward((0, 1, 2))([X, W, X], (), [G], {})
    assert lists(gradients) == [[1, 10, 100], [1, 10, 100], [0, 0, 0]]
    assert not (np.shares_memory(*gradients[:2]) or np.shares_memory(gradients[0], G))


def test_empty_tensors_and_scalars():
    check_slopes(lambda x, w: (x * w, (x * w).sum(0), x.T @ x), *normal((0, 9), (9,)))
    check_slopes(lambda x, w: np.sin(x) * w, *normal((), ()))


def test_absent_inputs_and_cotangents(define, write):
    write("f.py", "def f(x, w):\n    return x > 1, x * x if w is None else x * w, 2 * x")
    op = define("""
        op: F
        inputs: {x: "float64[N]", w: {type: "float64[N]", optional: true}}
        outputs: {large: "bool[N]", y: "float64[N]", z: {type: "float64[N]", optional: true}}
        impls: [{backend: akg, func: "f.py:f"}]
    """)
    backward = op.backward((0,))
    for _ in range(2):
        assert lists(backward([X], (), [None, G, G], {})) == [[4, 60, 800]]
        assert lists(backward([X, None], (), [None, None, G], {})) == [[2, 20, 200]]
        assert lists(op.using(outputs=2).backward((0,))([X, W], (), [None, G], {})) == [[4, 50, 600]]
    with pytest.raises(opreg.GradientError, match="no gradient for w, which is absent"):
        op.backward((1,))([X, None], (), [None, G, G], {})


def test_variadic_ports(reg):
    ports = {
        "inputs": {"xs": {"type": "float64[N]", "variadic": True}, "w": "float64[N]"},
        "outputs": {"y": "float64[N]"},
    }
    op = reg.op("F", **ports, backend="akg")(lambda *xs: sum(xs[:-1]) * xs[-1])
    assert lists(op.backward((1,))([X, W], (), [G], {})) == [[1, 20, 300]]
    assert lists(op.backward((1,))([X, X, W], (), [G], {})) == [[4, 50, 600]]


def test_an_op_that_overwrites_its_input_has_a_backward_pass_that_does_not(reg):
    def square(x):
        x *= x

    op = reg.op("F", **UNARY | {"outputs": {"y": {"type": "T[*S]", "inplace": "x"}}}, backend="akg")(square)
    assert lists([*op.backward((0,))([x := X.copy()], (), [G], {}), x]) == [[2, 40, 600], [1, 2, 3]]


def test_layouts_and_casts_are_undone(reg):
    rows = {"formats": [{"x": "NC1HWC0", "y": "NC1HWC0"}], "types": {"T": ["float64"]}}
    op = reg.op("F", **UNARY, backend="pyfunc", impls=[{"backend": "akg", "func": lambda x: x * x, **rows}])(print)
    x, g = normal((2, 3, 4, 5), (2, 3, 4, 5), dtype="float32")
    (dx,) = op.using(casts="any").backward((0,))([x], (), [g], {})
    np.testing.assert_allclose(dx, 2 * x * g, rtol=1e-6, strict=True)


def test_inlined_ops_and_changes_to_them(reg):
    akg_op(lambda x: x * x, reg=reg, name="Inner")
    outer = akg_op(lambda x: 3 * reg["Inner"](x), reg=reg)
    assert lists(outer.backward((0,))([X], (), [G], {})) == [[6, 120, 1800]]
    reg.remove("Inner")
    akg_op(lambda x: -x, reg=reg, name="Inner")
    assert lists(outer.backward((0,))([X], (), [G], {})) == [[-3, -30, -300]]


def test_a_removed_op_has_no_backward_pass(reg):
    op = akg_op(np.sin, reg=reg)
    reg.remove("Op")
    with pytest.raises(opreg.UnknownOpError, match="removed"):
        op.backward((0,))


def test_an_index_out_of_range_fails_before_anything_is_written():
    backward = akg_op(lambda x, at: x[at], 2).backward((0,))
    assert lists(backward([X, np.array([-1, 2, 0])], (), [G], {})) == [[100, 0, 11]]
    with pytest.raises(opreg.KernelError, match="out of bounds"):
        backward([X, np.array([0, 1 << 40, 0])], (), [G], {})


@kernel
def doubled(x):
    y = output_tensor(x.shape, x.dtype)  # noqa: F821
    for i in range(x.shape[0]):
        y[i] = 2 * x[i]
    return y


def test_what_has_no_gradient_says_why(reg):
    with pytest.raises(opreg.GradientError, match="Plain has no gradient: it names no backward op"):
        reg.op("Plain", **UNARY, backend="pyfunc")(np.sin).backward((0,))
    with pytest.raises(opreg.GradientError, match=r"(?s)Sorted has no gradient for x: float64\[3\].*sort is not among"):
        reg.op("Sorted", **UNARY, backend="akg")(lambda x: np.sort(x)).backward((0,))([X], (), [G], {})
    op = akg_op(lambda x, w: doubled(x) * w, 2)
    with pytest.raises(opreg.GradientError, match=r"Op has no gradient: .* hybrid kernel"):
        op.backward((0,))([X, W], (), [G], {})
    assert lists(op.backward((1,))([X, W], (), [G], {})) == [[2, 40, 600]]
    with pytest.raises(opreg.GradientError, match=r"no gradient for x0, which is int64\[3\]"):
        akg_op(lambda x: x * 0.5).backward((0,))([np.arange(3)], (), [G], {})
    with pytest.raises(opreg.GradientError, match=r"through its output 0, which is complex128"):
        akg_op(lambda x: x * 1j).backward((0,))([X], (), [None], {})


@pytest.mark.parametrize(
    ("wrt", "cotangents", "message"),
    [
        ((0,), [G[:2]], r"output 0 is float64\[3\], but its cotangent is float64\[2\]"),
        ((0,), [G.astype("float32")], "its cotangent is float32"),
        ((0,), [G, G], "gives 1 output, but its backward pass got 2 cotangents"),
        ((1,), [G], "there is none at 1"),
        *((wrt, [G], "wrt must be a tuple") for wrt in ((), (0, 0), (-1,), 0)),
    ],
)
def test_a_wrong_call_is_refused(wrt, cotangents, message):
    with pytest.raises(opreg.ArgumentError, match=message):
        akg_op(np.sin).backward(wrt)([X], (), cotangents, {})


def test_a_size_that_the_rule_leaves_open_is_checked_against_the_function(reg):
    op = reg.op("F", inputs={"x": "float64[N]"}, outputs={"y": "float64[?]"}, backend="akg")(lambda x: x[1:])
    assert lists(op.backward((0,))([X], (), [G[:2]], {})) == [[0, 1, 10]]
    with pytest.raises(opreg.OpregError, match=r"float64\[1\]"):
        op.backward((0,))([X], (), [G[:1]], {})


def rms_norm(x, gamma):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6) * gamma


def layer_norm(x, gamma, beta):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gamma + beta


def swiglu(x):
    gate, up = np.split(x, 2, -1)
    return gate / (1 + np.exp(-gate)) * up


@pytest.mark.parametrize(("function", "count", "passes"), [(rms_norm, 2, 2), (layer_norm, 3, 2), (swiglu, 1, 1)])
def test_memory_is_read_once_and_any_batch_has_the_same_code(function, count, passes, sources):
    """The second stage of a norm only adds up the chunks' sums for its weights."""
    backward = akg_op(function, count).backward(tuple(range(count)))
    for batch in ((2, 3), (5, 301)):
        arrays = normal((*batch, 98), *[(98,)] * (count - 1))
        cotangents = normal(function(*arrays).shape, seed=1)
        assert_slopes(function, arrays, dict(enumerate(backward(arrays, (), cotangents, {}))), cotangents)
    assert sources[0] == sources[1] and sources[0].count("static int stage") == passes


def test_column_sums_are_the_same_for_any_number_of_threads():
    backward, (x, gamma, g) = akg_op(rms_norm, 2).backward((0, 1)), normal((999, 200), (200,), (999, 200))
    results = []
    for count in (1, 3, None):
        opreg_akg.set_num_threads(count)
        results.append(backward([x, gamma], (), [g], {})[1].tobytes())
    assert len(set(results)) == 1
