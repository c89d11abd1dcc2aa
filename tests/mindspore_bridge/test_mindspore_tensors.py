"""A call with MindSpore's tensors gives such tensors."""

import numpy as np
import pytest

import opreg
from support import UNARY, floats, needs_compiler

ms = pytest.importorskip("mindspore")


def tensor(*values, dtype="float32"):
    return ms.Tensor(np.array(values, dtype))


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
def test_the_same_kind_comes_out(ops, name):
    x, weight = floats(4, 3), floats(4).astype(dtype := opreg.numpy_dtype(name))
    y = ops["Affine"](ms.Tensor(x).astype(getattr(ms, name)).T, weight, scale=2)
    assert isinstance(y, ms.Tensor) and y.dtype == getattr(ms, name)
    expected = ops["Affine"](x.T.astype(dtype), weight, scale=2)
    np.testing.assert_array_equal(y.float().asnumpy(), expected.astype("float32"), strict=True)


def test_bfloat16_is_read_only_once_it_is_computed(reg):
    types = {"types": {"T": ["bfloat16"]}}
    op = reg.op("Last", **types, inputs={"x": "T[M, N]"}, outputs={"y": "T[]"}, backend="pyfunc")(lambda x: x[-1, -1])
    for value in range(5):
        assert op((ms.ops.ones((1000, 1000)) * value).astype(ms.bfloat16)).float().item() == value


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_nothing_is_copied(reg, name):
    seen = []

    @reg.op("Peek", **UNARY | {"types": {"T": [name]}}, backend="pyfunc")
    def peek(x):
        y = -x
        seen.extend([x.ctypes.data, y.ctypes.data])
        return y

    x = ms.ops.ones(1000).astype(getattr(ms, name))
    y = peek(x)
    assert seen == [x.data_ptr(), y.data_ptr()]


def test_an_in_place_op_reaches_the_tensor_or_is_refused(ops):
    total, whole = tensor(1, 1), tensor([1, 1], [1, 1])
    assert ops["Accumulate"](total, tensor(1, 2)) is total and total.tolist() == [2, 3]
    for view in whole[0], whole.T[0]:
        with pytest.raises(opreg.ArgumentError, match="must not be a view"):
            ops["Accumulate"](view, total)
    with pytest.raises(opreg.ArgumentError, match="must be a Tensor"):
        ops["Accumulate"](np.ones(2, "float32"), total)


def test_out(ops):
    out = tensor(0, 0)
    assert ops["Root"](tensor(4, 9), out=out) is out and out.tolist() == [2, 3]
    with pytest.raises(opreg.ArgumentError, match=r"gives float32\[1\], but out= has float32\[2\]"):
        ops["Root"](tensor(4), out=out)
    with pytest.raises(opreg.ArgumentError, match="out= must be a Tensor"):
        ops["Root"](tensor(4), out=np.ones(1, "float32"))


def test_infer_select_and_build_take_tensors(ops):
    x, shape = tensor(*range(6)), tensor(2, -1, dtype="int64")
    assert ops["Shaped"].infer(x, shape)[0].shape == ops["Shaped"](x, shape).shape == (2, 3)
    assert ops["Moments"].select(x).outputs[2].dtype == "bool"
    assert ops["Choose"].infer(x > 1, x, 0)[0].shape == (6,)
    assert ops["Affine"].build(x, x, scale=2.0)(x, x).tolist() == [0, 2, 8, 18, 32, 50]
    assert ops["Positives"](x).tolist() == [1, 2, 3, 4, 5]


@needs_compiler
def test_a_plain_call_is_not_detached(ops):
    weight = ms.Parameter(tensor(1, 2), name="weight")
    dx, (dw,) = ms.grad(lambda x: ops["Affine"](x, weight, 3 * x).sum(), 0, [weight])(tensor(5, 6))
    assert (dx.tolist(), dw.tolist()) == ([4, 5], [5, 6])
    assert ms.grad(lambda x: ops["Total"](x, out=ms.Tensor(0.0)))(tensor(5, 6)).tolist() == [10, 12]
    with pytest.raises(opreg.GradientError, match="Root has no gradient"):
        ms.grad(lambda x: ops["Root"](x))(tensor(4))
    with pytest.raises(opreg.GradientError, match="only a first derivative"):
        ms.grad(ms.grad(lambda x: ops["Total"](x)))(tensor(4))


def test_an_attribute_is_not_detached(ops):
    with pytest.raises(opreg.GradientError, match="attribute scale"):
        ms.grad(lambda x: ops["Affine"](x, x, scale=x.sum()))(tensor(4))


def test_a_tensor_in_a_list_is_not_detached(ops):
    with pytest.raises(opreg.GradientError, match="the items of weight"):
        ms.grad(lambda x: ops["Affine"](x, [x.sum(), x.sum()]))(tensor(4, 5))


@pytest.mark.parametrize("earlier", [[], [tensor(1)], [np.ones(1, "float32")]], ids=["cold", "tensor", "array"])
def test_a_plain_call_in_a_graph_fails_and_is_not_detached(reg, earlier):
    op = reg.op("Twice", **UNARY, backend="pyfunc")(lambda x: 2 * x)
    list(map(op, earlier))

    @ms.jit
    def thrice(x):
        return op(x) + x

    with pytest.raises((RuntimeError, TypeError, OSError, NameError, ValueError)):
        ms.grad(thrice)(tensor(1, 2))
