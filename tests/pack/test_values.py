"""What ONNX's cases leave out: the edges of each dtype, bad indices, and windows of every kind."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import opreg
from support import floats, needs_compiler

pytestmark = [needs_compiler, pytest.mark.filterwarnings("error")]

NAN, INF = math.nan, math.inf
f32, i32, i64 = np.float32, np.int32, np.int64


def on_the_host(op):
    return [op.using(backend=impl.backend) for impl in op.impls if impl.backend in ("pyfunc", "akg", "aot")]


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "expected"),
    [
        ("Div", [i64([-11, 11, 2**62 + 1, 5]), i64([3, -3, 1, 0])], {}, [-3, -3, 2**62 + 1, 0]),
        ("Pow", [i64([3, 2, -1, 1]), i64([39, -1, -3, -2])], {}, [3**39, 0, -1, 1]),
        ("ReduceMean", [i32([2**31 - 1, 2**31 - 3])], {}, [2**31 - 2]),
        ("ReduceSum", [np.ones(3000, "float16")], {}, [3000]),
        ("ReduceLogSumExp", [f32([[-INF, -INF], [INF, 0], [1000, -INF]]), [1]], {"keepdims": 0}, [-INF, INF, 1000]),
        ("Sigmoid", [f32([-INF, -200, 0, INF, NAN])], {}, [0, 0, 0.5, 1, NAN]),
        ("Softplus", [f32([-INF, 200, NAN])], {}, [0, 200, NAN]),
        ("Clip", [f32([0, 5, NAN]), 3, 1], {}, [1, 1, NAN]),
        ("TopK", [f32([1, NAN, 3, 3, 0]), [3]], {}, [1, 2, 3]),
        ("TopK", [f32([0, NAN, 3, 0, 0]), [2]], {"largest": 0}, [0, 3]),
        ("Slice", [i32([1, 2, 3]), [-9], [-(2**63)], [0], [-1]], {}, [1]),
        ("Pad", [i32([1, 2, 3]), [3, -4], 7], {}, [7, 7]),
        ("MaxPool", [f32([[[-INF, -INF, NAN]]])], {"kernel_shape": [2], "pads": [2, 0]}, [[[-1, 0, 0, 2]]]),
        ("ScatterND", [i64([2**62]), i64([[0], [-1]]), i64([2**62, 2**62 + 3])], {"reduction": "mean"}, [2**62 + 1]),
        ("OneHot", [np.uint64([2**64 - 1, 1]), 2, i32([0, 1])], {}, [[0, 0], [0, 1]]),
        ("Range", [i64(5), i64(2**63 - 1), i64(2**62)], {}, [5, 2**62 + 5]),
    ],
)
def test_the_last_output_at_the_edges(std, name, inputs, attrs, expected):
    for op in on_the_host(std[name]):
        result = op(*inputs, **attrs)
        np.testing.assert_array_equal(result[-1] if type(result) is tuple else result, expected)


@pytest.mark.parametrize("index", [3, -4])
@pytest.mark.parametrize("name", ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_an_index_out_of_range_is_an_error(std, name, index):
    data, indices = floats(3, 1), i64([[index]])
    for op in on_the_host(std[name]):
        with pytest.raises(opreg.KernelError, match="out of bounds"):
            op(data, indices, *[floats(1, 1)] * name.startswith("Scatter"))


@pytest.mark.parametrize("index", [3, -1])
def test_classes_positions_and_lengths_are_not_counted_from_the_end(std, index):
    calls = {
        "NegativeLogLikelihoodLoss": [floats(1, 3), i64([index])],
        "RotaryEmbedding": [floats(1, 1, 1, 2), floats(3, 1), floats(3, 1), i64([[index]])],
        "ReverseSequence": [floats(2, 1), i64([index])],
    }
    for name, inputs in calls.items():
        for op in on_the_host(std[name]):
            with pytest.raises(opreg.KernelError, match="out of bounds"):
                op(*inputs)


def test_an_output_that_is_not_asked_for_is_not_computed(std):
    def graph(outputs):
        kernel = std["MaxPool"].using(outputs=outputs).build("float32[1,1,8]", kernel_shape=[2])
        return kernel.artifacts["graph.txt"].decode()

    assert "int64" in graph(2)
    assert "int64" not in graph(1)


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(1, 3), st.booleans(), st.integers(0, 1), st.data())
def test_native_top_k_is_the_reference_s(std, length, others, largest, axis, data):
    x = np.where(floats(length, others, seed=length) > 1.5, NAN, floats(length, others).round())
    inputs = x.T if axis else x, [data.draw(st.integers(0, length))]
    ours, theirs = (std["TopK"].using(backend=b)(*inputs, axis=axis, largest=largest) for b in ("aot", "pyfunc"))
    np.testing.assert_array_equal(ours, theirs)


@st.composite
def windows(draw):
    rank = draw(st.integers(1, 3))

    def sizes(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    kernel, dilations = sizes(1, 20 if rank == 1 else 3), sizes(1, 2)
    pads = [min(pad, size // 2) for pad, size in zip(sizes(0, 2), kernel, strict=True)]
    space = [size * dilation + more for size, dilation, more in zip(kernel, dilations, sizes(0, 4), strict=True)]
    return space, kernel, sizes(1, 3), pads, dilations


@given(windows(), st.integers(1, 2))
def test_convolutions_are_torch_s(std, window, group):
    torch = pytest.importorskip("torch")
    space, kernel, strides, pads, dilations = window
    x, w = (floats(*shape, dtype="float64") for shape in ([2, 2 * group, *space], [2 * group, 2, *kernel]))
    arrays, extra = [x, w, floats(2 * group, dtype="float64")], [stride - 1 for stride in strides]
    attrs = {"strides": strides, "pads": pads * 2, "dilations": dilations, "group": group}
    for transposed, y in enumerate(
        [std["Conv"](*arrays, **attrs), std["ConvTranspose"](*arrays, **attrs, output_padding=extra)]
    ):
        how = strides, pads, dilations, bool(transposed), [size * transposed for size in extra], group
        np.testing.assert_allclose(y, torch.convolution(*map(torch.from_numpy, arrays), *how), atol=1e-9)


@given(windows(), st.booleans())
def test_pools_are_torch_s(std, window, ceil_mode):
    torch = pytest.importorskip("torch")
    space, kernel, strides, pads, dilations = window
    x, rank = floats(2, 2, *space, dtype="float64").round(), len(space)
    attrs = {"kernel_shape": kernel, "strides": strides, "pads": pads * 2, "ceil_mode": ceil_mode}
    pool, average = (getattr(torch.nn.functional, f"{kind}_pool{rank}d") for kind in ("max", "avg"))

    y, places = std["MaxPool"].using(backend="pyfunc")(x, dilations=dilations, **attrs)
    assume((places >= 0).all())
    expected = pool(torch.from_numpy(x), kernel, strides, pads, dilations, ceil_mode, return_indices=True)
    np.testing.assert_array_equal((y, places % math.prod(space)), expected)
    np.testing.assert_array_equal(x.flat[places], y)

    y = std["AveragePool"].using(backend="pyfunc")(x, **attrs)
    np.testing.assert_allclose(y, average(torch.from_numpy(x), kernel, strides, pads, ceil_mode, False), atol=1e-12)


def test_column_major_places_are_those_of_the_transposed_channel(std):
    x = floats(1, 1, 3, 4, 5)
    for op in on_the_host(std["MaxPool"]):
        y, places = op(x, kernel_shape=[2, 2, 2], storage_order=1)
        np.testing.assert_array_equal(x.T.flat[places], y)


def test_long_windows_compile_to_the_same(std):
    x, attrs = floats(2, 2, 40, 5).round(), {"kernel_shape": [17, 2], "pads": [3, 0, 1, 1], "strides": [3, 1]}
    for name in ("MaxPool", "AveragePool"):
        ours, theirs = (std[name].using(backend=backend)(x, **attrs) for backend in ("akg", "pyfunc"))
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "bits"), [("int32", 8), ("int32", 23), ("uint32", 23), ("int64", 24), ("int64", 40)])
def test_large_integer_products_are_exact_and_wrap(dtype, bits):
    a, b = np.random.default_rng(0).integers(2 ** (bits - 1), 2**bits, (2, 64, 64)).astype(dtype)
    assert np.array_equal(opreg.Registry()["MatMul"](a, -b), a @ -b)
    assert np.array_equal(opreg.Registry()["Gemm"](a, b, transB=True), a @ b.T)


def test_a_running_log_sum_near_0_keeps_its_digits(std):
    x = f32([[0, -20, -21, -INF], [-INF, -INF, -30, 0], [-25, 0, INF, NAN]])
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.accumulate(x.astype("float64"), 1)
    for op in on_the_host(std["LogCumSumExp"]):
        np.testing.assert_allclose(op(x, axis=1), expected, rtol=1e-5)


@pytest.mark.parametrize("value", [2**63 - 1, -(2**63)])
def test_a_scattered_mean_of_integers_does_not_overflow(value):
    for op in on_the_host(opreg.Registry()["ScatterElements"]):
        means = op(i64([value, -3]), i64([0, 0, 1]), i64([value, value, 0]), reduction="mean")
        assert means.tolist() == [value, -2]
