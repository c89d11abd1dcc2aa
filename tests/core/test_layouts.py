import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import opreg
from opreg.layouts import copy_into, copying, device_shape, to_device, to_host
from opreg.model.formats import plugin_formats
from support import AWKWARD, corpus, floats


def vectors(kind):
    return [
        vector for vector in json.loads(corpus("layout_vectors.json").read_bytes())[kind] if vector["matches_mindspore"]
    ]


def as_array(data, dtype):
    bits = {"float16": "uint16", "int8": "uint8"}.get(dtype, dtype)
    return np.array(data, bits).view(dtype)


def test_the_published_vectors():
    for vector in vectors("vectors"):
        format, dtype, shape, own = (vector[key] for key in ("format", "dtype", "host_shape", "host_format"))
        reordered = own in ("NHWC", "HWCN", "NDHWC", "DHWCN") and format != "FRACTAL_NZ" and len(shape) == len(own)
        order = [own.index(axis) for axis in "NCDHW" if axis in own] if reordered else range(len(shape))
        host_shape = [shape[at] for at in order]
        assert list(device_shape(host_shape, format, dtype, **vector["params"])) == vector["device_shape"], vector["id"]
        if "host_data" in vector:
            host = as_array(vector["host_data"], dtype).reshape(shape).transpose(order)
            stored = as_array(vector["device_data"], dtype).reshape(vector["device_shape"])
            assert_array_equal(to_device(host, format, **vector["params"]), stored, vector["id"], strict=True)
            assert_array_equal(to_host(stored, format, host_shape, **vector["params"]), host, vector["id"], strict=True)


def test_the_published_paddings():
    for vector in vectors("padding_vectors"):
        padded = device_shape(vector["host_shape"], vector["format"], "float16", reshape_type=vector["reshape_type"])
        assert padded == device_shape(vector["padded_shape"], vector["format"], "float16"), vector["id"]


# Where the element (n, c, d, h, w) goes, with C0 = k; written from the formulas, not from the patterns.
PLACES = {
    "NHWC": lambda n, c, d, h, w, s, k: (n, h, w, c),
    "HWCN": lambda n, c, d, h, w, s, k: (h, w, c, n),
    "ChannelLast": lambda n, c, d, h, w, s, k: (n, h, w, c),
    "NC1HWC0": lambda n, c, d, h, w, s, k: (n, c // k, h, w, c % k),
    "NC1HWC0_C04": lambda n, c, d, h, w, s, k: (n, c // 4, h, w, c % 4),
    "C1HWNCoC0": lambda n, c, d, h, w, s, k: (c // k, h, w, n, c % k, c % k),
    "FRACTAL_Z": lambda n, c, d, h, w, s, k: ((c // k * s[3] + h) * s[4] + w, n // 16, n % 16, c % k),
    "FRACTAL_Z_C04": lambda n, c, d, h, w, s, k: ((at := (h * s[4] + w) * 4 + c) // 16, n // 16, n % 16, at % 16),
    "FRACTAL_NZ": lambda n, c, d, h, w, s, k: (n, c, w // k, h // 16, h % 16, w % k),
    "NDC1HWC0": lambda n, c, d, h, w, s, k: (n, d, c // k, h, w, c % k),
    "NDHWC": lambda n, c, d, h, w, s, k: (n, d, h, w, c),
    "FRACTAL_Z_3D": lambda n, c, d, h, w, s, k: (
        ((d * -(-s[1] // k) + c // k) * s[3] + h) * s[4] + w,
        n // 16,
        n % 16,
        c % k,
    ),
}


def placed(full, format):
    host = full if "D" in format else full[:, :, 0]
    expected = np.zeros(device_shape(host.shape, format, full.dtype), full.dtype)
    expected[PLACES[format](*np.indices(full.shape, sparse=True), full.shape, 32 if full.dtype == "int8" else 16)] = (
        full
    )
    return host, expected


_SIZES = st.sampled_from([0, 1, 2, 3, 16, 17, 33])


@given(
    st.sampled_from(list(PLACES)),
    st.sampled_from(["int8", "float16", "float32", "complex128"]),
    _SIZES,
    _SIZES,
    _SIZES,
    _SIZES,
)
def test_every_element_goes_to_its_place_and_back(format, dtype, n, c, h, w):
    sizes = (n, c % 5 if format == "FRACTAL_Z_C04" else c, 2 if "D" in format else 1, h, w % 20)
    host, expected = placed(np.random.default_rng(0).integers(1, 100, sizes).astype(dtype), format)
    assert_array_equal(to_device(host, format), expected, strict=True)
    assert_array_equal(to_host(expected, format, host.shape), host, strict=True)


@pytest.fixture
def copiers():
    """Looks the entry points up afresh."""
    copying._copiers.cache_clear()
    yield
    copying._copiers.cache_clear()


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(
    ("format", "dtype", "sizes"),
    [
        ("FRACTAL_Z", "int8", (1030, 650, 1, 3, 3)),
        ("FRACTAL_Z_3D", "float16", (256, 320, 3, 3, 3)),
        ("HWCN", "int8", (1024, 700, 1, 3, 3)),
        ("NHWC", "float16", (3, 250, 1, 61, 67)),
        ("NC1HWC0", "float32", (1, 37, 1, 200, 201)),
        ("FRACTAL_NZ", "float16", (1, 1, 1, 1700, 1900)),
    ],
)
def test_large_tensors_on_three_threads(monkeypatch, format, dtype, sizes, native):
    monkeypatch.setattr("os.cpu_count", lambda: 3)
    if not native:
        monkeypatch.setattr(copying, "_copiers", list)
    host, expected = placed(np.random.default_rng(0).integers(1, 100, sizes, "int8").astype(dtype), format)
    assert np.array_equal(to_device(host, format), expected)
    assert np.array_equal(to_host(expected, format, host.shape), host)


def test_a_large_copy_refuses_what_numpy_refuses():
    source = floats(1024, 512).T
    with pytest.raises(ValueError, match="read-only"):
        copy_into(AWKWARD["read-only"](source), source)
    with pytest.raises(ValueError, match="broadcast"):
        copy_into(np.empty((512, 2048), "float32"), source)


def test_a_broken_copier_is_named_and_passed_over(install, copiers):
    install("broken", "raise ImportError('no such thing')", group="copiers", target="copy")
    host = floats(2, 64, 64, 64)
    with pytest.warns(UserWarning, match="broken.*no such thing"):
        assert np.array_equal(to_device(host, "NHWC"), host.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("shape", "groups", "shared"), [((64, 4, 3, 3), 16, 4), ((15, 5, 1, 2), 5, 5), ((42, 8, 2, 1), 21, 8)]
)
def test_fractal_z_with_groups(shape, groups, shared):
    host, (n, c, h, w) = floats(*shape), np.indices(shape)
    per_group = shape[0] // groups
    group = n // per_group
    column, row, blocks = (
        group % shared * shape[1] + c,
        group % shared * per_group + n % per_group,
        -(-shared * shape[1] // 16),
    )
    expected = np.zeros(device_shape(shape, "FRACTAL_Z", "float32", groups=groups), "float32")
    expected[
        ((group // shared * blocks + column // 16) * shape[2] + h) * shape[3] + w, row // 16, row % 16, column % 16
    ] = host
    assert_array_equal(to_device(host, "FRACTAL_Z", groups=groups), expected)
    assert_array_equal(to_host(expected, "FRACTAL_Z", shape, groups=groups), host)


@pytest.mark.parametrize("layout", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("format", ["FRACTAL_NZ", "NC1HWC0", "C1HWNCoC0"])
def test_awkward_arrays(layout, format):
    host = floats(17, 33)
    stored = to_device(layout(host), format, reshape_type="CN")
    assert_array_equal(stored, to_device(host if format == "FRACTAL_NZ" else host.reshape(33, 17, 1, 1), format))
    assert_array_equal(to_host(AWKWARD["read-only"](stored), format, host.shape, reshape_type="CN"), host)


@pytest.mark.parametrize(
    ("shape", "format", "options", "expected"),
    [
        ((20, -1, 3, 5), "NC1HWC0", {}, (20, -1, 3, 5, 16)),
        ((20, -1, 3, 5), "FRACTAL_Z", {}, (-1, 2, 16, 16)),
        ((-1, 4, 3, 3), "FRACTAL_Z", {"groups": 16}, (-1, -1, 16, 16)),
        ((64, 4, -1, 3), "FRACTAL_Z", {"groups": 16}, (-1, 1, 16, 16)),
        (("n", 40), "FRACTAL_NZ", {}, (3, "(n + 15) // 16", 16, 16)),
        (None, "NC1HWC0", {}, (-1, -1, -1, -1, 16)),
        (None, "FRACTAL_NZ", {}, None),
        ((48,), "FRACTAL_NZ", {}, (48,)),
        ((40,), "FRACTAL_NZ", {}, (3, 1, 16, 16)),
        ((2, 3), "NCDHW", {}, (1, 2, 3, 1, 1)),
        ((48, -1), "FRACTAL_ZN_LSTM", {}, (-1, -1, 16, 16)),
        ((80, 48), "FRACTAL_ZN_LSTM", {"reshape_type": "CN"}, (6, 4, 16, 16)),
        ((-1, 60), "FRACTAL_ZN_RNN", {"hidden_size": 30}, (-1, 4, 16, 16)),
    ],
)
def test_shapes(shape, format, options, expected):
    assert device_shape(shape, format, "float16", **options) == expected


@pytest.mark.parametrize(("dtype", "c0"), [("uint8", 32), ("int4", 32), ("bool", 16), ("int64", 16), ("bfloat16", 16)])
def test_the_innermost_block(dtype, c0):
    assert device_shape((1, 1, 1, 1), "NC1HWC0", dtype)[-1] == c0


@pytest.mark.parametrize(
    ("shape", "format", "options", "words"),
    [
        ((1, 2, 3, 4, 5), "NC1HWC0", {}, "NC1HWC0: it holds at most 4"),
        ((1, 5, 1, 1), "FRACTAL_Z_C04", {}, "at most 4 along C"),
        ((10, 1, 1, 1), "FRACTAL_Z", {"groups": 3}, "do not divide"),
        ((2, 2), "NC1HWC0", {"reshape_type": "NX"}, "different letters"),
        ((2, 2), "NC1HWC0", {"reshape_type": "X"}, "different letters"),
        ((2, 2), "NC1HWC0", {"reshape_type": "FORBIDDEN"}, "different letters"),
        ((400, 16), "FRACTAL_ZN_LSTM", {}, "more than the 16 columns"),
        ((2, 2), "NC1HWC0", {"group": 2}, "did you mean 'groups'"),
        ((16, 16), "FRACTAL_ZN_RNN", {}, "only its shape is known"),
        ((17, 16), "FRACTAL_ZN_RNN", {}, "not the input_size"),
    ],
)
def test_refusals(shape, format, options, words):
    with pytest.raises(opreg.ArgumentError, match=words):
        to_device(np.zeros(shape), format, **options)


def test_a_call_converts_with_the_ops_groups_and_lists_it(reg):
    seen = []
    keys = {"inputs": {"x": "float32[*S]"}, "attrs": {"groups": "int"}, "outputs": {"y": "float32[*S]"}}
    rows = [{"x": "FRACTAL_Z", "y": "FRACTAL_Z"}]
    op = reg.op("Op", **keys, backend="pyfunc", formats=rows)(lambda x, groups: seen.append(x.shape) or -x)
    assert_array_equal(op(floats(64, 4, 3, 3), groups=16), -floats(64, 4, 3, 3))
    choice = op.select("float32[64,4,3,3]", groups=16)
    assert seen == [choice.inputs[0].device_shape] == [(36, 1, 16, 16)]
    assert "converts x from float32 to float32@FRACTAL_Z" in str(choice)


def test_a_plugin_adds_a_layout(install, reg):
    source = "def pairs(t): return [opreg.layouts.Blocking('A0 A1', {'A': t.shape[0]}, {'A': 2})]"
    install("PAIRS", source, group="layouts", target="pairs")
    plugin_formats.cache_clear()
    try:
        keys = {"inputs": {"x": "int64[N]"}, "outputs": {"y": "int64[]"}, "formats": [{"x": "pairs"}]}
        assert reg.op("Evens", **keys, backend="pyfunc")(lambda x: x[0].sum())([1, 10, 2, 20, 3]) == 6
    finally:
        plugin_formats.cache_clear()


@pytest.mark.parametrize("format", ["NHWC", "NC1HWC0", "FRACTAL_NZ"])
def test_a_size_that_only_the_kernel_knows_is_read_from_what_it_stored(reg, format):
    ports = {"inputs": {"x": "float32[N, C, H, W]"}, "outputs": {"y": "float32[?, C, H, W]"}}
    op = reg.op("First", **ports, backend="pyfunc", formats=[{"x": format, "y": format}])(lambda x: x[:1])
    x = np.arange(120, dtype="float32").reshape(2, 3, 4, 5)
    assert np.array_equal(op(x), x[:1])


def test_a_padded_size_cannot_be_read_back():
    stored = to_device(np.ones((2, 3, 4, 5), "float32"), "NC1HWC0")
    with pytest.raises(opreg.ArgumentError, match=r"the size of axis 1 of \[2,\?,4,5\] must be known"):
        to_host(stored, "NC1HWC0", (2, -1, 4, 5))


@pytest.mark.parametrize("seed", range(6))
def test_a_row_major_copy_of_any_view(seed):
    random = np.random.default_rng(seed)
    whole = random.integers(0, 99, (6, 70, 90, 50)).astype(("int8", "float16", "float32")[seed % 3])
    windows = np.lib.stride_tricks.sliding_window_view(whole[:3], 3, 3)
    for view in (whole, whole[1:, :, 3:], whole[:, ::-1], whole[..., ::2], whole[:, :, None], windows):
        view = view.transpose(random.permutation(view.ndim))
        assert (copy := opreg.layouts.row_major(view)).flags.c_contiguous and np.array_equal(copy, view)


def test_a_large_copy_after_the_main_thread_has_ended():
    code = "import atexit, numpy, opreg; x = numpy.ones((999, 999)).T; opreg.layouts.row_major(x)\n"
    code += "atexit.register(lambda: print(opreg.layouts.row_major(x).sum()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "998001.0\n"
