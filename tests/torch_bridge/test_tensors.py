"""`op(...)` on torch tensors."""

import numpy as np
import pytest

import opreg
from support import UNARY, needs_compiler, python
from torch_support import ANY, accumulate, leaves, torch, torch_rms_norm

same = torch.testing.assert_close
DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("exported", [False, True])
def test_no_copy_either_way(reg, dtype, exported):
    addresses = []

    @reg.op("Copy", **ANY, backend="pyfunc")
    def op(x):
        y = x.copy()
        addresses.extend([x.ctypes.data, y.ctypes.data])
        return y

    x = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype)).T[1:]
    y = (op.export("torch").overloadpacket if exported else op)(x)
    assert addresses == [x.data_ptr(), y.data_ptr()]
    assert y.dtype == x.dtype and y.tolist() == x.tolist() and y.is_contiguous()


@needs_compiler
@pytest.mark.parametrize("backend", ["pyfunc", "akg", "aot"])
def test_strided_and_lazily_negated(rms_norm, backend):
    x, gamma = torch.randn(6, 8), torch.randn(1)
    for view in (
        x.T,
        x[1:, ::2],
        x[0].expand(3, 8),
        x._neg_view(),
        x[:0],
        torch.randn(3, 4, dtype=torch.cfloat).conj().imag,
    ):
        wide = gamma.expand(view.shape[-1])
        same(rms_norm.using(backend=backend)(view, wide), torch_rms_norm(view, wide))


def test_conjugates_and_odd_results(reg):
    flip = reg.op("Flip", **ANY, backend="pyfunc")(lambda x: x.copy()[::-1])
    z = torch.randn(3, dtype=torch.cfloat)
    same(flip(z.conj()), z.conj().flip(0).resolve_conj())
    same(flip(z[:1]), z[:1])
    half = torch.ones(2, dtype=torch.bfloat16)
    same(flip(half._neg_view()), -half)
    out = torch.zeros_like(z)
    flip(z, out=out.conj())
    same(out, z.flip(0).conj().resolve_conj())


def test_mixed_with_arrays_numbers_and_lists(reg):
    inputs = {"a": "T[*A]", "b": "T[*B]"}
    add = reg.op("Add", types={"T": "real"}, inputs=inputs, outputs={"y": "T[*broadcast(A, B)]"}, backend="pyfunc")(
        np.add
    )
    x = torch.ones(2, dtype=torch.bfloat16)
    for own in (x, x.clone().requires_grad_()):
        for other in (2, 2.0, [2, 2], np.full(2, 2, opreg.numpy_dtype("bfloat16"))[::-1]):
            for y in (add(own, other), add(other, own)):
                same(y, x + 2)
                assert y.requires_grad == own.requires_grad
    same(add(torch.ones(2, requires_grad=True), np.ones(2, ">f4")), torch.full((2,), 2.0))
    same(add(np.float32(1), torch.tensor(1.0)), torch.tensor(2.0))


@needs_compiler
def test_parameters_keep_their_gradient(rms_norm):
    (x,), gamma = leaves((3, 4)), torch.nn.Parameter(torch.randn(4, dtype=torch.float64))
    for function in (rms_norm, rms_norm.build(x, gamma), torch.compile(lambda *xs: rms_norm(*xs), backend="aot_eager")):
        ours, theirs = (torch.autograd.grad(f(x, gamma).sin().sum(), (x, gamma)) for f in (function, torch_rms_norm))
        same(ours, theirs)
    with torch.no_grad():
        assert not rms_norm(x, gamma).requires_grad
    with torch.inference_mode():
        same(rms_norm(x, gamma), torch_rms_norm(x, gamma))


@needs_compiler
def test_under_function_transforms(rms_norm):
    x, gamma = torch.randn(3, 2, 4).double(), torch.randn(4).double()

    def results(f):
        per_sample = torch.vmap(torch.func.grad(lambda g, row: f(row, g).sin().sum()), (None, 0))
        through_vmap = torch.func.grad(lambda g: torch.vmap(f, (0, None))(x, g).sin().sum())
        return (
            per_sample(gamma, x),
            through_vmap(gamma),
            torch.func.jacrev(f, (0, 1))(x[0], gamma),
            torch.func.functionalize(f)(x, gamma),
        )

    same(results(rms_norm), results(torch_rms_norm))
    (leaf,) = leaves((4,))
    value = torch.func.vjp(lambda own: rms_norm(own, leaf), x)[0]  # autograd outside the transform records it too
    same(torch.autograd.grad(value.sum(), leaf), torch.autograd.grad(torch_rms_norm(x, leaf).sum(), leaf))


@needs_compiler
def test_a_derivative_that_is_lacking_is_an_error_and_never_zero(reg, rms_norm):
    twice = reg.op("Twice", **UNARY, backend="pyfunc")(lambda x: 2 * x)
    x, gamma = leaves((2, 4), (4,))
    y = twice(x)
    with pytest.raises(opreg.GradientError, match="Twice has no gradient"):
        (y + x).sum().backward()
    with pytest.raises(opreg.GradientError, match="Twice has no gradient"):
        torch.func.grad(lambda x: twice(x).sum())(x.detach())
    with pytest.raises(opreg.GradientError, match="no forward-mode"):
        torch.func.jvp(lambda x: rms_norm(x, gamma.detach()), (x.detach(),), (x.detach(),))
    with torch.autograd.forward_ad.dual_level(), torch.no_grad():
        same(twice(x), 2 * x)
        with pytest.raises(opreg.GradientError, match="no forward-mode"):
            twice(torch.autograd.forward_ad.make_dual(x, x))
    (first,) = torch.autograd.grad(rms_norm(x, gamma).sum(), x, create_graph=True)
    with pytest.raises(opreg.GradientError, match="no second derivative"):
        first.sum().backward()
    with pytest.raises(opreg.GradientError, match="no second derivative"):
        torch.func.grad(lambda g: torch.func.grad(lambda g: rms_norm(x.detach(), g).sin().sum())(g).sum())(
            gamma.detach()
        )
    for function in (rms_norm, rms_norm.export("torch")):
        with pytest.raises(opreg.GradientError, match="as a constant"):
            function(x.detach(), gamma.detach(), eps=torch.tensor(0.1, requires_grad=True))
    with pytest.raises(opreg.ArgumentError, match="requires a gradient"):
        rms_norm(np.ones(4), np.ones(4), eps=gamma[0])


@needs_compiler
def test_out(rms_norm):
    x, gamma = torch.randn(3, 4), torch.randn(4)
    for out in (torch.empty(3, 4), torch.empty(4, 3).T, x.clone()):
        version = out._version
        assert rms_norm(x, gamma, out=out) is out and out._version > version
        same(out, torch_rms_norm(x, gamma))
    out, leaf = torch.empty(3, 4), gamma.clone().requires_grad_()
    rms_norm(x, leaf, out=out).sum().backward()
    same(leaf.grad, torch_rms_norm(x, 1).sum(0))
    for own in (gamma, leaf):
        for wrong in (torch.empty(4), torch.empty(3, 4).double(), np.empty((3, 4), "float32"), [], [out, out]):
            with pytest.raises(opreg.ArgumentError, match="out="):
                rms_norm(x, own, out=wrong)
    with pytest.raises(RuntimeError, match="single memory location"):
        rms_norm(x, gamma, out=torch.empty(4).expand(3, 4))


def test_in_place_outputs_tell_autograd(reg):
    op, (weight,) = accumulate(reg), leaves((3,))
    total, x = torch.ones(3).double(), torch.full((3,), 2.0).double()
    loss = (weight * total).sum()
    updated, squares = op(total, x)
    assert updated is total and total.tolist() == [4] * 3 and squares.tolist() == [4] * 3
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(RuntimeError, match="leaf Variable that requires grad"):
        op(weight, x)
    before = weight.detach().clone()
    with torch.no_grad():
        assert op(weight, x)[0] is weight
    same(weight, 2 * before + 2)
    with pytest.raises(opreg.ArgumentError, match="must be a tensor"):
        op(np.ones(3), x)


def test_infer_select_and_build_take_tensors(rms_norm):
    op, x, gamma = rms_norm.using(backend="pyfunc"), torch.randn(3, 4), torch.randn(4, requires_grad=True)
    assert op.infer(x, gamma) == op.infer(x.to("meta"), gamma) == (opreg.TensorSpec("float32", (3, 4)),)
    assert op.select(x, gamma).backend == "pyfunc"
    kernel = op.build("float32[n,4]", gamma, eps=0.5)
    same(kernel(x, gamma), torch_rms_norm(x, gamma, 0.5))
    for _ in range(2):
        with pytest.raises(opreg.ArgumentError, match="was built for"):
            kernel(x[:, :2], gamma[:2])
    with pytest.raises(opreg.ArgumentError, match="was built for"):
        kernel(x, gamma, eps=0.1)


def test_tensors_that_cannot_be_taken(rms_norm):
    x, gamma = torch.randn(3, 4), torch.randn(4)
    assert rms_norm(x.to("meta"), gamma.to("meta")).is_meta
    with pytest.raises(opreg.ArgumentError, match="x is on meta and gamma is on cpu"):
        rms_norm(x.to("meta"), gamma)
    with pytest.raises(opreg.ArgumentError, match="sparse"):
        rms_norm(x.to_sparse(), gamma)
    with pytest.raises(opreg.ArgumentError, match="float8"):
        rms_norm(x.to(torch.float8_e4m3fn), gamma)
    with pytest.raises(opreg.InferError, match="gamma does not fit"):
        rms_norm(x, gamma[:2])


def test_torch_is_imported_only_by_its_user():
    code = """
        import sys, numpy, opreg
        reg = opreg.Registry()
        reg.plugins()
        reg["Identity"](numpy.ones(1))
        print("torch" in sys.modules)
    """
    assert python(code) == "False\n"
