"""Backward ops that a definition names."""

import numpy as np
import pytest

import opreg
from akg_support import akg_op
from support import needs_compiler

X, W, G = np.array([1.0, 2.0, 3.0]), np.array([4.0, 5.0, 6.0]), np.array([1.0, 10.0, 100.0])
TYPES = {"T": ["float32", "float64"]}


def ports(names):
    return names if isinstance(names, dict) else dict.fromkeys(names.split(), "T[*S]")


@pytest.fixture
def add(reg):
    def add(name, inputs, outputs, function=print, backend="pyfunc", **keys):
        keys |= {"inputs": ports(inputs), "outputs": ports(outputs), "types": TYPES}
        return reg.op(name, backend=backend, **keys)(function)

    return add


@pytest.fixture
def mul(add):
    return add("Mul", "x w", "y", np.multiply, grad="MulGrad")


@pytest.mark.parametrize(
    ("inputs", "outputs", "function"),
    [
        ("dy w x", "dw dx", lambda g, w, x: (g * x, g * w)),
        ("x w grad_y", "grad_x grad_w", lambda x, w, g: (g * w, g * x)),
        ("y_grad y x", "w_grad d_x", lambda g, y, x: (g * x, g * y / x)),
        ("grad_output x w", "first second", lambda g, x, w: (g * w, g * x)),
        ("a b c", "p q", lambda x, w, g: (g * w, g * x)),
        ("x w out dout", "dx q", lambda x, w, y, g: (g * y / x, g * x)),
    ],
)
def test_ports_match_by_name_or_position(add, mul, inputs, outputs, function):
    add("MulGrad", inputs, outputs, function)
    backward = mul.backward((1, 0))
    assert backward.takes_outputs == bool({"y", "out"} & set(inputs.split()))
    dw, dx = backward([X, W], [X * W] if backward.takes_outputs else (), [G], {})
    assert (dx.tolist(), dw.tolist()) == ([4, 50, 600], [1, 20, 300])


@pytest.mark.parametrize(
    ("inputs", "outputs", "keys", "message"),
    [
        ("a b", "dx dw", {}, r"input a is named after no port.* \(x, w, dy\) or \(x, w, y, dy\), not 2 inputs"),
        ("dy a b", "dx dw", {}, "dy is the cotangent of y by name, but the input x by position"),
        ("x w y", "dx dw", {}, "none of its inputs is a cotangent"),
        ("x dy grad_y", "dx dw", {}, "both dy and grad_y are the cotangent of y"),
        ("x w dy", "result", {}, "output result is named after no port"),
        ("x w dy", "dw other", {}, "dw is the gradient of w by name, but the gradient of x by position"),
        ("x w dy", {"dx": "int32[*S]"}, {}, "never have the same dtype"),
        ("x w dy", {"dx": {"type": "T[*S]", "inplace": "dy"}}, {}, "dx overwrites dy"),
        ({"x": {"type": "T[*S]", "variadic": True}, "dy": "T[*S]"}, "dx", {}, "only one of the two is variadic"),
        ("x w dy", "dx dw", {"attrs": {"scale": "float"}}, "attribute scale has no default"),
    ],
)
def test_a_misfit_is_explained(add, mul, inputs, outputs, keys, message):
    add("MulGrad", inputs, outputs, **keys)
    with pytest.raises(opreg.GradientError, match=f"MulGrad does not fit as the backward op of Mul: .*{message}"):
        mul.backward((0,))


def test_check_reports_a_missing_or_misfitting_backward_op(reg, write):
    text = """
        op: Good
        inputs: {x: "float32[N]"}
        outputs: {y: "float32[N]"}
        grad: Back
        ---
        op: Back
        inputs: {dy: "float32[N]"}
        outputs: {dx: "float32[N]"}
        grad: Bakc
        ---
        op: Matrix
        inputs: {x: "float32[M, N]"}
        outputs: {y: "float32[N]"}
        grad: Back
    """
    missing, misfit = reg.check(write("ops.yaml", text)).mistakes
    assert missing.location[1:] == (9, 7) and "there is no op 'Bakc'; did you mean 'Back'?" in missing.message
    assert misfit.location[1:] == (14, 7) and "never have the same rank" in misfit.message


def test_attributes_go_by_name_with_the_forward_defaults(add):
    attrs = {"other": {"type": "int", "default": 0}, "k": {"type": "float", "default": 3.0, "aliases": ["factor"]}}
    scale = add("Scale", "x", "y", attrs=attrs, grad="ScaleGrad")
    add("ScaleGrad", "dy", "dx", lambda g, k: g * k, attrs={"k": {"type": "float", "default": 1.0}})
    for given, k in (({}, 3), ({"k": 2, "other": 1}, 2), ({"factor": 5}, 5)):
        assert scale.backward((0,))([X], (), [G], given)[0].tolist() == (G * k).tolist()


def test_results_are_held_to_the_inputs(add):
    op = add("Sum", {"x": "T[N]", "n": "int64[]"}, {"y": "T[]"}, grad="SumGrad")
    add("SumGrad", {"dy": "T[]"}, {"dx": "T[1]"}, lambda g: g[None])
    with pytest.raises(opreg.GradientError, match=r"SumGrad, .* gave float64\[1\] for x, which is float64\[3\]"):
        op.backward((0,))([X, np.array(1)], (), [np.array(1.0)], {})
    with pytest.raises(opreg.GradientError, match="gives no gradient for n"):
        op.backward((1,))([X, np.array(1)], (), [np.array(1.0)], {})


def test_a_cotangent_is_never_dropped_and_none_means_zeros(add):
    op = add("Pair", "x", "y z", grad="PairGrad")
    add("PairGrad", "dy", "dx", lambda g: g + 1)
    backward = op.backward((0,))
    assert backward([X], (), [G, 0 * G], {})[0].tolist() == [2, 11, 101]
    assert backward([X], (), [None, None], {})[0].tolist() == [1, 1, 1]
    with pytest.raises(opreg.GradientError, match="takes no cotangent for z"):
        backward([X], (), [G, G], {})
    with pytest.raises(opreg.ArgumentError, match="has 2 outputs, but its backward pass was given 1"):
        backward([X], (), [G], {})


def test_outputs_must_be_given_if_they_are_taken(add, mul):
    add("MulGrad", "y dy", "dx dw")
    with pytest.raises(opreg.ArgumentError, match="takes its outputs too"):
        mul.backward((0,))([X, W], (), [G], {})


def test_variadic_and_optional_ports(add):
    many, maybe = {"type": "T[*S]", "variadic": True}, {"type": "T[*S]", "optional": True}
    op = add("Prod", {"xs": many}, "y", grad="ProdGrad")
    add(
        "ProdGrad",
        {"xs": many, "y": "T[*S]", "dy": "T[*S]"},
        {"dxs": many},
        lambda *a: [a[-1] * a[-2] / x for x in a[:-2]],
    )
    assert op.backward((2,))([X, X, W], [X * X * W], [G], {})[0].tolist() == [1, 40, 900]
    op = add("Scale", {"x": "T[*S]", "w": maybe}, "y", grad="ScaleGrad")
    add("ScaleGrad", {"dy": "T[*S]", "w": maybe}, "dx", lambda g, w: g * (1 if w is None else w))
    results = [op.backward((0,))(inputs, (), [G], {})[0].tolist() for inputs in ([X], [X, None], [X, W])]
    assert results == [[1, 10, 100], [1, 10, 100], [4, 50, 600]]


def test_the_backward_op_may_come_later_or_be_replaced(reg, add, mul):
    with pytest.raises(opreg.GradientError, match="Mul names MulGrad as its backward op, but there is no op"):
        mul.backward((0,))
    add("MulGrad", "w dy", "dx", lambda w, g: g * w)
    assert mul.backward((0,))([X, W], (), [G], {})[0].tolist() == [4, 50, 600]
    reg.remove("MulGrad")
    add("MulGrad", "y dy", "dx", lambda y, g: y - g)
    assert mul.backward((0,)).takes_outputs
    assert mul.backward((0,))([X, W], [X * W], [G], {})[0].tolist() == [3, 0, -82]


def test_a_backward_op_in_the_same_namespace_comes_first(add):
    op = add("lib::Twice", "x", "y", grad="Back")
    add("Back", "dy", "dx", lambda g: -g)
    add("lib::Back", "dy", "dx", lambda g: 2 * g)
    assert op.backward((0,))([X], (), [G], {})[0].tolist() == [2, 20, 200]


@needs_compiler
def test_an_inlined_op_keeps_its_backward_op(reg, add):
    """A straight-through estimator: what could be derived is zero."""
    rounded = add("Round", "x", "y", lambda x: np.rint(x), backend="akg", grad="Through")
    add("Through", "dy", "dx", lambda g: g)
    outer = akg_op(lambda x: rounded(x * 1.2) ** 2, reg=reg)
    assert outer(X).tolist() == [1, 4, 16]
    np.testing.assert_allclose(outer.backward((0,))([X], (), [G], {})[0], G * 2 * np.rint(X * 1.2) * 1.2)


def test_a_cast_input_gets_its_gradient_in_its_own_dtype(add, mul):
    add("MulGrad", "x w dy", "dx dw", lambda x, w, g: (g * w, g * x))
    widened, inputs = mul.using(casts="widen"), [X.astype("float16"), W.astype("float16")]
    (dx,) = widened.backward((0,))(inputs, (), [G.astype(widened(*inputs).dtype)], {})
    np.testing.assert_array_equal(dx, (G * W).astype("float16"), strict=True)
