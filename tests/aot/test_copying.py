"""The native copy behind large layout conversions, against NumPy."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opreg_aot import copying
from support import needs_compiler, python

pytestmark = needs_compiler

MARK = 0xEE


def view(draw, shape, dtype):
    """Its axes in any order in memory, some with gaps after them; and all the memory around it."""
    order = draw(st.permutations(range(len(shape))))
    whole = np.empty([shape[axis] + draw(st.sampled_from([0, 0, 0, 1])) for axis in order], dtype)
    return whole[tuple(slice(shape[axis]) for axis in order)].transpose(np.argsort(order)), whole


@settings(max_examples=300)
@given(
    st.data(),
    st.sampled_from(["u1", "u2", "u4", "u8", "V16", "V64"]),
    st.lists(st.sampled_from([3, 16, 17, 75, 531]), min_size=2, max_size=5),
)
def test_any_arrangement_is_copied_and_nothing_else_is_written(data, dtype, shape):
    while np.prod(shape, dtype=float) * np.dtype(dtype).itemsize > 2**21:
        shape[np.argmax(shape)] //= 2
    (target, around), (source, whole) = view(data.draw, shape, dtype), view(data.draw, shape, dtype)
    whole.view("u1")[...] = np.random.default_rng(0).integers(0, MARK, whole.view("u1").shape, "u1")
    around.view("u1")[...] = MARK
    source = np.flip(source, np.argmax(source.strides)) if data.draw(st.booleans()) else source
    is_copied = copying.copy(target, source)
    assert is_copied or np.argmin(np.abs(target.strides)) == np.argmin(np.abs(source.strides))
    assert np.count_nonzero(around.view("u1") != MARK) == is_copied * target.nbytes
    assert not is_copied or np.array_equal(target, source)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_one_kernel_serves_all_shapes(cache, monkeypatch, compiler):
    monkeypatch.setenv("CC", shutil.which(compiler) or pytest.skip(f"needs {compiler}"))
    copying._kernel.cache_clear()
    for shape in [(40, 50), (1000, 17), (3, 64, 64)]:
        source = np.arange(np.prod(shape), dtype="u2").reshape(shape).swapaxes(-1, -2)
        target = np.empty(source.shape, "u2")
        assert copying.copy(target, source)
        assert np.array_equal(target, source)
    assert [entry.label for entry in cache.entries()] == ["layout copy"]


@pytest.mark.parametrize(
    ("environment", "builds"),
    [({}, 1), ({"CC": "no-such-compiler"}, 0), ({"CC": "false"}, 0), ({"OPREG_CACHE_DIR": "/dev/null"}, 0)],
)
def test_only_a_large_conversion_compiles_and_none_needs_to(cache, monkeypatch, environment, builds):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    python("""
        import sys, numpy as np, opreg
        for size in (32, 64):
            assert "opreg_aot" not in sys.modules
            x = np.arange(size**3, dtype="float32").reshape(1, size, size, size)
            assert np.array_equal(opreg.layouts.to_device(x, "NHWC"), x.transpose(0, 2, 3, 1))
    """)
    assert len(cache.entries()) == builds
