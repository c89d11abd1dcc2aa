"""NumPy's dtypes and its behaviour at the edges; and the accuracy of our own maths."""

import itertools
import math

import numpy as np
import pytest
import scipy.special

import opreg
from akg_support import akg_op, assert_same, check
from opreg_akg import erf
from support import floats, needs_compiler

pytestmark = needs_compiler

UFUNCS = [
    getattr(np, name)
    for name in """add subtract multiply divide floor_divide remainder fmod power maximum minimum fmax fmin copysign
    heaviside hypot arctan2 logaddexp equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift negative positive absolute fabs sign signbit
    square sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh floor ceil trunc rint isnan isinf isfinite logical_not invert deg2rad rad2deg""".split()  # noqa: SIM905
] + [scipy.special.erf, scipy.special.erfc, scipy.special.expit]


def edges(name):
    dtype = opreg.numpy_dtype(name)
    if "float" in name:
        return np.array([0, -0.0, 1, -1, 0.5, -2.5, 3, 7, 0.1, 100, np.inf, -np.inf, np.nan], dtype)
    if name == "bool":
        return np.array([False, True])
    return [*np.array([0, 1, 2, 7, 64, -1, -3]).astype(dtype).tolist(), np.iinfo(dtype).min, np.iinfo(dtype).max]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int32", "int64", "uint64", "float16", "bfloat16", "float32", "float64"]
)
def test_every_ufunc_on_every_pair_of_edge_values(dtype):
    values = np.array(edges(dtype), opreg.numpy_dtype(dtype))
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))

    def works(ufunc):
        try:
            with np.errstate(all="ignore"):
                ufunc(*[a, b][: ufunc.nin])
        except (TypeError, ValueError):
            return False
        return True

    usable = list(filter(works, UFUNCS))
    with np.errstate(all="ignore"):
        expected = [ufunc(*[a, b][: ufunc.nin]) for ufunc in usable]
    results = akg_op(lambda *xs: [ufunc(*xs[: ufunc.nin]) for ufunc in usable], 2, len(usable))(a, b)
    for ufunc, actual, wanted in zip(usable, results, expected, strict=True):
        try:
            assert_same(actual, wanted)
        except AssertionError as error:
            raise AssertionError(ufunc.__name__) from error


def test_mixed_dtypes_and_python_numbers():
    names = ["bool", "uint8", "int16", "int64", "float16", "bfloat16", "float32", "float64"]
    arrays = [np.arange(5).astype(opreg.numpy_dtype(name)) for name in names]

    def function(*xs):
        pairs = [a + b for a, b in itertools.combinations(xs, 2)]
        return pairs + [
            y for x in xs for y in (x * 2, x + 0.5, x / 2, x > 300, np.where(x > 1, x, 1), x.sum(), x.mean())
        ]

    check(function, *arrays)


def test_casts_between_all_dtypes():
    names = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "bfloat16", "float32", "float64"]
    dtypes = list(map(opreg.numpy_dtype, names))
    arrays = [np.array([0, 0.4, 1.5, 2.5, 100.7, 127]).astype(dtype) for dtype in dtypes]
    check(lambda *xs: [x.astype(dtype) for x in xs for dtype in dtypes], *arrays, tolerance=0)


@pytest.mark.parametrize("cpu", [None, *opreg.cpu.levels()[-1:]])  # the least level has no instruction for float16
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_narrow_conversions_are_exact(name, cpu):
    with opreg.Workshop(cpu=cpu).entered():
        check_conversions(name)


def check_conversions(name):
    dtype = opreg.numpy_dtype(name)
    every = np.arange(2**16, dtype="uint16").view(dtype)
    check(lambda x: x.astype("float32"), every, tolerance=0)
    wide = np.sort(every.astype("float32"))
    with np.errstate(all="ignore"):
        halfway = wide[:-1] / 2 + wide[1:] / 2
        near = [halfway, np.nextafter(halfway, np.float32(np.inf)), np.nextafter(halfway, np.float32(0))]
    check(
        lambda x: (x.astype(dtype), x.astype(dtype).astype("float32")),
        np.concatenate([wide, *near, np.float32([65519.9, 65520, 1e38])]),
        tolerance=0,
    )


@pytest.mark.parametrize("width", [5, 8, 33, 128, 129, 300])
def test_float16_rows_of_any_length(width):
    def function(x, y, row):
        x[:, 1:] += y[:, :-1]
        return x * row, y.max(1), y.astype("float32").sum(0), np.where(x > y, x, y)[:, ::2], y[::-1, ::-1] + x.T.T

    x, y = (np.round(floats(2, 7, width) * 8) / 8).astype("float16")  # whose sums are exact
    check(function, x, y, y[0], tolerance=0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_power_whose_exponent_is_a_scalar_input(dtype):
    x = np.tile(edges(dtype), (3, 7))
    for exponent in np.array([2, 3, -1.5, np.nan], dtype):
        check(lambda x, y: (x**y, x[:, :4] ** y + 1, (x[1:, 2:10] ** y).max(1)), x, exponent)


def test_float16_overflows_where_a_detector_looks():
    x = np.float16([300, 2, 1.001])
    check(
        lambda x: (np.isinf(x * x), x * x > 65000, (x * x).astype("float32"), x * x, x / 3 == x / np.float16(3)),
        x,
        tolerance=0,
    )


def test_arithmetic_rounds_exactly_as_in_numpy():
    check(
        lambda a, b: (a * b - a * b, a * b + a, a / 3, np.sqrt(abs(a))), floats(999), floats(999, seed=1), tolerance=0
    )


@pytest.mark.parametrize("function", [np.exp, np.log, np.log1p, np.tanh, scipy.special.erf], ids=lambda f: f.__name__)
def test_float32_maths_is_within_4_ulp(function):
    x = np.arange(0, 2**32, 2039, dtype="uint64").astype("uint32").view("float32")
    with np.errstate(all="ignore"):
        exact = function(x.astype("float64"))
        rounded = exact.astype("float32")
    y, finite = akg_op(function)(x), np.isfinite(rounded)
    np.testing.assert_array_equal(y[~finite], rounded[~finite])
    assert (abs(y[finite] - exact[finite]) / np.spacing(abs(rounded[finite]))).max() <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_of_arrays_is_within_two_last_digits(dtype):
    x = np.concatenate([np.linspace(-7, 7, 20001), np.logspace(-30, 0, 99), [np.inf, -np.inf, np.nan]]).astype(dtype)
    assert erf(x).dtype == dtype
    np.testing.assert_allclose(erf(x), list(map(math.erf, x)), rtol=2 * np.finfo(dtype).eps)
    assert erf(0.5) == pytest.approx(math.erf(0.5), rel=1e-15)


def test_nan_wins_reductions_wherever_it_is():
    x = floats(70, 70)
    np.fill_diagonal(x[:60], np.nan)
    check(lambda x: (x.max(1), x.min(0), x.max(), x.argmax(1), x.argmin(0), x.sum(1)), x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_sums_are_as_accurate_as_numpys(dtype):
    x = np.full((2, 3_000_001), 0.1, dtype)
    exact = x[0, 0].astype(np.longdouble) * x.shape[1]
    rows, total, columns = akg_op(lambda x, t: (x.sum(1), x.sum(), t.sum(0)), 2, 3)(x, x.T)
    bound = max(abs(x.sum(1)[0] - exact), 2 * np.spacing(rows[0]))
    assert abs(rows[0] - exact) <= bound and abs(total - 2 * exact) <= 2 * bound
    assert abs(columns[0] - exact) <= abs(x.T.copy().sum(0)[0] - exact)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_constant_powers(dtype):
    exponents = [0, 1, 2, 3, 7, 14, 40] + [0.5, -0.5, -1, -2, -13, 1.5] * (dtype != "int32")
    check(lambda x: [x**exponent for exponent in exponents], np.array(edges(dtype), dtype))


def test_a_negative_integer_power_is_an_error():
    with pytest.raises(opreg.KernelError, match="negative integer powers"):
        akg_op(np.power, 2)(np.array([2, 2]), np.array([1, -1]))


def test_float64_is_rounded_to_float16_once():
    near_ties = [
        1 + 2**-11 + 2**-40,
        1 + 3 * 2**-11 - 2**-40,
        65519.9999,
        2**-25 + 2**-60,
        1e300,
        1e-300,
        np.inf,
        np.nan,
    ]
    check(lambda x: x.astype("float16"), np.array([near_ties, np.negative(near_ties)]), tolerance=0)


@pytest.mark.parametrize("function", [np.fmod, np.remainder, np.floor_divide])
def test_float32_division_is_exact_for_quotients_of_any_size(reg, function):
    keys = {"inputs": dict.fromkeys("ab", "float32[N]"), "outputs": {"y": "float32[N]"}}
    op = reg.op("Divide", **keys, backend="akg")(lambda a, b: function(a, b))
    random = np.random.default_rng(0)
    b = (random.standard_normal(200_000) * 2.0 ** random.integers(-140, 90, 200_000)).astype("float32")
    a = b * np.round(random.standard_normal(b.size) * 2.0 ** random.integers(0, 28, b.size)).astype("float32")
    a = np.where(random.random(b.size) < 0.5, a, np.nextafter(a, b[::-1]))  # on a multiple of b, or just beside one
    with np.errstate(all="ignore"):
        expected = function(a, b)
    np.testing.assert_array_equal(op(a, b), expected)
    np.testing.assert_array_equal(np.signbit(op(a, b))[expected == 0], np.signbit(expected)[expected == 0])
