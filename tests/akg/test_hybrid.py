# ruff: noqa: F821 (a hybrid kernel uses the intrinsics without importing them)
import math

import numpy as np
import pytest

import opreg
from akg_support import akg_op, assert_same, check, source
from opreg_akg import kernel
from support import floats, needs_compiler

pytestmark = needs_compiler
OFFSET = 3


@kernel
def product(a, b):
    """In the style of MindSpore's own examples."""
    c = output_tensor((a.shape[0], b.shape[0]), a.dtype)
    scratch = allocate(a.shape, "float32")
    with attr("hint", 1), block_realize(scratch):
        pass
    for i in parallel(a.shape[0]):
        for j in serial(b.shape[0]):
            for k in reduce(a.shape[1]):
                scratch[i, k] = a[i, k] * b[j, k]
                c[i, j] += scratch[i, k]
    return c


@kernel(compile_attrs={"ignored": True})
def maths(a, b):
    c, d = output_tensor(a.shape, a.dtype), output_tensor(a.shape, "int32")
    for i in grid(a.shape):
        x = abs(a[i]) + float32(0.5)
        c[i] = sqrt(x) + log(x) * tanh(a[i]) - erf(b[i[0], 0]) + power(x, 1.5) + rsqrt(x) + atan2(x, a[i]) + math.sin(x)
        c[i] += max(a[i], b[i], 0.25) if 0 < i[1] < 4 and not isnan(x) else np.cos(x) * math.pi
        d[i] = int32(floor(a[i] * 5)) % 3 + ceil_div(i[1], 2) + (i[0] & 1) + OFFSET
    return c, d


@kernel
def scalars(a, b):
    rows, columns = a.shape
    out = output_tensor((rows,), a.dtype)
    carried = 0
    for i in range(rows - 1, -1, -1):
        total = 0.0
        for j in vectorize(i, columns, 2):
            if j + 1 < columns and a[i, j + 1] > 0:
                term = a[i, j + 1]
            elif b[i, j] > 0:
                term = 1
            else:
                term = b[i - 1, -1]
            total = total + term
        carried += total
        out[i] = carried
    return out


@kernel
def in_place(a, b):
    for i in parallel(1, len(a)):  # the hint is wrong: each row needs the one before
        for j in range(a.shape[1]):
            a[i, j] = a[i - 1, j] / 2 + b[i, j]
    return a


@kernel
def pythons_own_numbers(a, b):
    n = a.shape[0]
    n = n // 2
    c, d = output_tensor((n,), a.dtype), output_tensor((n,), "int64")
    for i in range(n):
        v = a[i, 0] * 2 ** (-i)
        c[i] = v
    for i in range(n):
        v = int64(2**60 + 1)
        d[i] = v + ((i >= 0) + (i >= 1)) + ((not b[i, 0] > 9) + (not b[i, 1] > 9))
    return c, d


@pytest.mark.parametrize("function", [product, maths, scalars, in_place, pythons_own_numbers])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_compiled_it_does_what_it_does_in_python(function, dtype):
    check(function, floats(5, 9, dtype=dtype), floats(5, 9, dtype=dtype, seed=1), tolerance=2e-5)


def test_it_fuses_with_numpy_around_it():
    check(lambda a, b: np.exp(product(a.T * 0.5, b[::2].T[:, :2].repeat(3, 1)[:, :5])) + 1, floats(5, 9), floats(5, 9))


def test_only_loops_that_are_independent_are_shared_among_threads():
    a, b = floats(300, 200), floats(300, 200, seed=1)
    assert_same(akg_op(product, 2)(a, b), a @ b.T, 1e-4)
    assert "= share(" in source(akg_op(product, 2), a, b)
    a, b = floats(2000, 200), floats(2000, 200, seed=1)
    expected = a.copy()
    for row in range(1, len(a)):
        expected[row] = expected[row - 1] / 2 + b[row]
    assert_same(akg_op(in_place, 2)(a, b), expected)


@kernel
def scatter(values, places):
    out = output_tensor(values.shape, values.dtype)
    for i in range(values.shape[0]):
        assert values[i] >= 0
        out[places[i]] = values[i]
    return out


@kernel
def one_too_far(a):
    out = output_tensor(a.shape, a.dtype)
    for i in range(a.shape[0] + 1):
        out[i] = 1
    return out


def test_an_index_out_of_range_is_an_error_with_its_line():
    op, line = akg_op(scatter, 2), scatter.__wrapped__.__code__.co_firstlineno
    assert op(np.float32([1, 2]), np.array([-1, 0])).tolist() == [2, 1]
    for place in (2, -3, 2**40):
        with pytest.raises(opreg.KernelError, match=f"test_hybrid.py:{line + 5}: an index is out of range"):
            op(np.float32([1, 2]), np.array([0, place]))
    with pytest.raises(opreg.KernelError, match="assertion"):
        op(np.float32([1, -2]), np.array([0, 1]))
    with pytest.raises(opreg.KernelError, match="out of range"):
        akg_op(one_too_far)(floats(4))


def test_as_mindspore_describes_it_with_an_attribute(reg):
    @kernel
    def scale(a, factor):
        out = output_tensor(a.shape, a.dtype)
        for i in grid(a.shape):
            out[i] = a[i] * factor
        return out

    ports = {"inputs": ["a"], "outputs": ["y"], "out_shape": lambda a: a, "out_dtype": lambda a: a}
    op = reg.register_custom("Scale", func=scale, func_type="hybrid", attrs={"factor": 2.0}, **ports)
    assert_same(op(floats(2, 3), factor=3), floats(2, 3) * 3)
    assert source(op, floats(2, 3)) == source(op, floats(7, 5), factor=0.1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("while a[0] > 0: pass", "not part of the hybrid language"),
        ("out = a + a", "whole tensor"),
        ("out[0] = sqr(a[0])", "did you mean 'sqrt'"),
        ("out[0] = sorted(a)", "sorted"),
        ("out[0, 0] = 1", "needs 1 integer indices"),
        ("out[0] = later; later = 1", "may not be set"),
        ("for i in range(2): i = 1", "counts a loop"),
        ("out[0] = a.size", "only .shape and .dtype"),
        ("out[0] = 9 ** 9 ** 9", "too large"),
        ("out[0] = round(a[0], decimals=1)", "no keywords .* decimals="),
        ("for i in range(0, 2, 0): pass", "is not 0"),
    ],
)
def test_what_is_not_in_the_language_is_refused_with_its_line(define, write, line, words):
    start = "from opreg_akg import kernel\n@kernel\ndef f(a):\n  out = output_tensor((2,), a.dtype)\n"
    file = write(
        "k.py",
        f"{start}  {line}\n  return out",
    )
    op = define(
        "{op: A, inputs: {a: 'float32[2]'}, outputs: {y: 'float32[2]'}, impls: [{backend: akg, func: 'k.py:f'}]}"
    )
    with pytest.raises(opreg.SelectionError, match=f"{file}:5: .*{words}"):
        op(floats(2))


@kernel
def picked(a, at):
    out = output_tensor(at.shape, a.dtype)
    for i in range(at.shape[0]):
        out[i] = a[at[i]]
    return out


def test_clearing_an_empty_tensor_writes_nothing():
    around = np.ones(3, "float32")
    akg_op(picked, 2)(floats(3), np.zeros(0, "uint64"), out=around[1:1])
    assert around.tolist() == [1, 1, 1]


def test_a_huge_unsigned_index_does_not_count_from_the_end():
    with pytest.raises(opreg.KernelError, match="out of range"):
        akg_op(picked, 2)(floats(3), np.uint64([0, 2**64 - 1]))
