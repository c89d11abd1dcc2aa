import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import opreg
from akg_support import check
from opreg_akg import erf
from support import floats, needs_compiler


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_of_arrays_is_within_two_last_digits(dtype):
    x = np.concatenate([np.linspace(-7, 7, 20001), np.logspace(-30, 0, 99), [np.inf, -np.inf, np.nan]]).astype(dtype)
    assert erf(x).dtype == dtype
    np.testing.assert_allclose(erf(x), list(map(math.erf, x)), rtol=2 * np.finfo(dtype).eps)
    assert erf(0.5) == pytest.approx(math.erf(0.5), rel=1e-15)


@needs_compiler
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
def test_as_in_numpy(function):
    check(function, floats(5, 37))


@needs_compiler
def test_an_input_that_the_rule_reads_is_a_constant():
    ports = {"inputs": {"x": "float32[*S]", "to": "int64[N]"}, "outputs": {"y": "float32[*reshape(S, value(to))]"}}
    op = opreg.Registry(packs=False).op("Into", **ports, backend="akg")(lambda x, to: -x.reshape(to.tolist()))
    x = floats(6)
    for shape in ([2, 3], [3, 2]):
        np.testing.assert_array_equal(op(x, np.array(shape)), -x.reshape(shape))
