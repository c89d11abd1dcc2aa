"""Kinks, infinities and the narrow dtypes."""

import numpy as np
import pytest
from scipy import special

import opreg
from gradient_support import check_like_torch, derived, normal
from support import needs_compiler

torch = pytest.importorskip("torch")
F = torch.nn.functional
pytestmark = needs_compiler


def check_pairs(pairs, *arrays, **keywords):
    """In one kernel; every function has inputs of its own."""

    def side(which):
        return lambda *xs: [pair[which](*xs[at * len(arrays) :][: len(arrays)]) for at, pair in enumerate(pairs)]

    check_like_torch(side(0), side(1), *arrays * len(pairs), **keywords)


def test_kinks():
    a, b = (np.ravel(x) for x in np.meshgrid([-1.0, 0.0, 1.0, 2.0], [-1.0, 0.0, 1.0, 2.0]))
    pairs = [
        (np.maximum, torch.maximum),
        (np.minimum, torch.minimum),
        (np.arctan2, torch.atan2),
        (np.logaddexp, torch.logaddexp),
        (np.copysign, torch.copysign),
        (lambda a, b: abs(a) + b, lambda a, b: abs(a) + b),
        (lambda a, b: (a + 1) ** (b + 1), lambda a, b: (a + 1) ** (b + 1)),
        (lambda a, b: np.clip(a, 0, 1) + np.clip(b, 0, None), lambda a, b: a.clamp(0, 1) + b.clamp(min=0)),
        (lambda a, b: np.clip(a, b, 1), lambda a, b: a.clamp(b, torch.ones_like(b))),
        (lambda a, b: np.clip(a, 0, b), lambda a, b: a.clamp(torch.zeros_like(b), b)),
    ]
    check_pairs(pairs, a, b)


def test_ties_and_zeros_in_reductions():
    x = np.array([[2.0, 2, 1, 2], [0, 3, 4, 5], [0, 2, 0, 3], [0, 0, 0, 0], [2, 3, 0, 5]])
    pairs = [
        (lambda x: x.max(1), lambda x: x.amax(1)),
        (np.min, torch.min),
        (lambda x: x.prod(1), lambda x: x.prod(1)),
        (lambda x: x.cumprod(1), lambda x: x.cumprod(1)),
        (lambda x: x.std(1), lambda x: x.std(1, correction=0)),
        (lambda x: np.linalg.norm(x, axis=1), lambda x: x.norm(dim=1)),
    ]
    check_pairs(pairs, x)


def test_activations_far_out():
    """Each overflows in float32 on the way, and is held to torch's own fused form."""
    x = np.array([-1e4, -200, -89, -50, -1, 0.5, 50, 89, 200, 1e4], "float32")
    pairs = [
        (special.expit, torch.sigmoid),
        (lambda x: x / (1 + np.exp(-x)), F.silu),
        (lambda x: x * (1 / (1 + np.exp(-x))), F.silu),
        (lambda x: np.where(x > 0, x, np.exp(x) - 1), F.elu),
        (lambda x: np.maximum(x, 0) + np.minimum(0, np.expm1(x)), F.elu),
        (lambda x: np.where(x > 20, x, np.log1p(np.exp(x))), F.softplus),
        (lambda x: x * np.tanh(np.logaddexp(x, 0)), F.mish),
        (lambda x: 0.5 * x * (1 + special.erf(x / 2**0.5)), F.gelu),
    ]
    check_pairs(pairs, x, tolerance=1e-5)


def test_what_is_not_taken_has_no_gradient():
    def function(a, b, c, d, e):
        return (
            np.where(a > 0, a * np.log(a), 0),
            np.where(b != 0, np.sin(b) / b, 1),
            np.sqrt(c)[2:],
            (1 / d)[[0, 2]],
            np.where(e > 0, np.sqrt(e) * np.sqrt(e), 0),
        )

    gradients, _ = derived(function, [np.array([-1.0, 0, 1])] * 5, cotangents=list(map(np.ones, (3, 3, 1, 2, 3))))
    slope = np.cos(1) - np.sin(1)
    expected = [[0, 0, 1], [-slope, 0, slope], [0, 0, 0.5], [-1, 0, -1], [0, 0, 1]]
    np.testing.assert_allclose(list(gradients.values()), expected)


def test_a_nan_that_is_taken_shows():
    gradients, _ = derived(lambda x, y: (np.tanh(x), np.sqrt(y)), [np.array([np.nan, 1]), np.array([-1.0, 1])])
    assert [np.isnan(g).tolist() for g in gradients.values()] == [[True, False]] * 2


def test_softmax_with_a_mask():
    x, keep = normal((9, 9), dtype="float32")[0], np.tri(9, dtype=bool)

    def softmax(x, keep):
        x = np.where(keep, x, -np.inf)
        e = np.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)

    check_like_torch(softmax, lambda x, keep: x.masked_fill(~keep, -np.inf).softmax(-1), x, keep, tolerance=1e-5)


@pytest.mark.parametrize("axes", [(0,), (2,), (0, 2), (1, 2), (0, 1, 2)], ids=str)
def test_a_maximum_is_found_again_under_a_library_function(axes):
    """Its vector and scalar forms may differ in the last bit."""
    (x,) = normal((7, 41, 35), dtype="float32")
    check_like_torch(
        lambda x: np.sinh(x)[:, :, 1:].max(axes), lambda x: x.sinh()[:, :, 1:].amax(axes), x, tolerance=1e-5
    )


def rms_norm(x, gamma):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6).astype(x.dtype) * gamma


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-3), ("bfloat16", 8e-3), ("float32", 2e-6)])
def test_sums_over_many_rows_are_not_narrow(dtype, tolerance):
    arrays = normal((3, 1001, 40), (40,), dtype=opreg.numpy_dtype(dtype))
    check_like_torch(rms_norm, lambda x, gamma: F.rms_norm(x, [40], gamma, 1e-6), *arrays, tolerance=tolerance)


def test_mixed_dtypes():
    a, b = normal((5, 3), (3,))
    arrays = a.astype("float16"), b.astype("float32"), np.array([1, 2, 3], "int32")

    def function(a, b, n):
        return a * b * n, (a @ a.T).max(0), a.astype("int32"), a[n]

    check_like_torch(function, lambda a, b, n: (a * b * n, (a @ a.T).amax(0), a, a[n]), *arrays, tolerance=2e-3)


@pytest.mark.parametrize(("dtype", "columns"), [("float64", 4), ("float64", 2), ("float32", 4)])
def test_a_masked_sum_over_a_few_columns(dtype, columns):
    """gcc 12 gets this wrong if it may move the load of x under the mask."""
    x, w = normal((37, columns), (columns,), dtype=dtype)
    gradients, (g,) = derived(lambda x, w: np.tril(x) * w, [x, w], wrt=(1,))
    np.testing.assert_allclose(gradients[1], (np.tril(x) * g).sum(0), 1e-4, 1e-4)
