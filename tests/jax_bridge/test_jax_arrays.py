"""A call with JAX arrays gives JAX arrays."""

import numpy as np
import pytest

import opreg
from support import UNARY, floats, python

jax = pytest.importorskip("jax")
jnp = jax.numpy

# The same function must act alike on values and on tracers.
both_ways = pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["eager", "jit"])


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@both_ways
def test_the_same_kind_comes_out(ops, dtype, wrap):
    x, weight = (floats(*shape).astype(opreg.numpy_dtype(dtype)) for shape in [(3, 4), (4,)])
    y = wrap(lambda x: ops["Affine"](x, weight, scale=2))(jnp.asarray(x))
    assert isinstance(y, jax.Array)
    assert all((ops["Affine"](jnp.asarray(x), jnp.asarray(weight), scale=2) == y).all() for _ in range(2))
    np.testing.assert_array_equal(np.asarray(y), ops["Affine"](x, weight, scale=2), strict=True)


def test_large_arrays_are_not_copied(reg):
    seen = []

    @reg.op("Peek", **UNARY, backend="pyfunc")
    def peek(x):
        seen.append(x.ctypes.data)
        return -x

    x = jnp.ones(1 << 16)
    assert float(peek(x)[-1]) == -1
    assert seen == [x.unsafe_buffer_pointer()]


def test_an_aligned_result_is_adopted():
    from opreg_jax.arrays import empty, to_jax

    array = empty((1000,), np.dtype("float32"))
    assert to_jax([array], jnp.ones(1))[0].unsafe_buffer_pointer() == array.ctypes.data


@both_ways
def test_a_kernel_cannot_change_an_input(reg, wrap):
    op = reg.op("Meddle", **UNARY, backend="pyfunc")(lambda x: np.negative(x, out=x))
    x = jnp.ones(3)
    with pytest.raises((opreg.KernelError, jax.errors.JaxRuntimeError), match="read-only"):
        wrap(lambda x: op(x))(x).block_until_ready()
    assert x.tolist() == [1, 1, 1]


@both_ways
def test_an_in_place_op_gives_a_new_array(ops, wrap):
    total = jnp.ones(3)
    assert wrap(ops["Accumulate"].export("jax"))(total, total).tolist() == [2, 2, 2]
    assert total.tolist() == [1, 1, 1]


def test_a_repeated_call_follows_x64(reg):
    op = reg.op("Minus", inputs={"x": "int64[N]"}, outputs={"y": "int64[N]"}, backend="pyfunc")(np.negative)
    minus, x = op.export("jax"), jnp.arange(2)
    assert [minus(x).tolist() for _ in range(3)] == [[0, -1]] * 3
    with jax.enable_x64(), pytest.raises(opreg.OpregError, match="must be int64"):
        minus(x)
    with pytest.raises(opreg.ArgumentError, match="cannot take"):
        minus(jax.random.key(0))


def test_out_takes_only_numpy_arrays(ops):
    op, x, out = ops["Root"], jnp.full(2, 4.0), np.zeros(2, "float32")
    assert op(x, out=out) is out and out.tolist() == [2, 2]
    with pytest.raises(opreg.ArgumentError, match="immutable"):
        op(x, out=x)
    with pytest.raises(opreg.ArgumentError, match="tracing"):
        jax.grad(lambda x: op(x, out=out).sum())(x)


def test_a_plain_call_is_not_detached(ops):
    assert jax.grad(ops["Total"])(jnp.arange(3.0)).tolist() == [0, 2, 4]


def test_infer_select_and_build_take_arrays_and_tracers(ops):
    op, x = ops["Shaped"], jnp.ones(6)
    assert op.infer(x, np.array([2, -1]))[0].shape == (2, 3)

    def ask(x):
        assert op.select(x, [3, 2]).outputs[0].shape == (3, 2)
        return ops["Affine"].build(x, x, scale=3.0)(x, x)

    assert ask(x).tolist() == jax.jit(ask)(x).tolist() == [3] * 6


def test_a_size_that_data_decides_works_on_values_only(ops):
    op, x = ops["Positives"].export("jax"), jnp.array([1.0, -1, 2])
    assert op(x).tolist() == [1, 2]
    with pytest.raises(opreg.InferError, match=r"Positives gives float32\[\?\].*only its data"):
        jax.jit(op)(x)


@pytest.mark.parametrize("shape", [[2, -1], (2, 3), np.array([2, 3]), np.array([2, 3], "int32"), jnp.array([2, 3])])
@both_ways
def test_the_rule_reads_a_value_that_is_known(ops, wrap, shape):
    assert wrap(lambda x: ops["Shaped"](x, shape))(jnp.arange(6.0)).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_traced_value_or_attribute_is_refused(ops):
    with pytest.raises(opreg.InferError, match="give shape as a constant"):
        jax.jit(ops["Shaped"].export("jax"))(jnp.ones(6), jnp.array([2, 3]))
    affine, x = ops["Affine"].export("jax"), jnp.ones(2)
    with pytest.raises(opreg.ArgumentError, match="static_argnames='scale'"):
        jax.jit(affine)(x, x, scale=2.0)
    assert jax.jit(affine, static_argnames="scale")(x, x, scale=2.0).tolist() == [2, 2]


@both_ways
def test_int32_stands_for_int64_and_never_wraps(ops, wrap):
    table = np.array([5, 6, 2**40])
    lookup = wrap(lambda at: ops["Lookup"](table, at))
    np.testing.assert_array_equal(lookup(jnp.array([1, 0])), np.array([6, 5], "int32"), strict=True)
    with pytest.raises((opreg.ArgumentError, jax.errors.JaxRuntimeError), match=f"{2**40}, which int32 cannot hold"):
        lookup(jnp.array([2])).block_until_ready()
    with jax.enable_x64():
        assert lookup(jnp.array([2])).tolist() == [2**40]


@both_ways
def test_float64_needs_x64(reg, wrap):
    op = reg.op("Widen", inputs={"x": "float32[N]"}, outputs={"y": "float64[N]"}, backend="pyfunc")(
        lambda x: x.astype("float64") / 3
    )
    x = jnp.ones(1 << 18, "float32")  # large enough for XLA to run it on a thread of its own
    with pytest.raises(opreg.ArgumentError, match="jax_enable_x64"):
        wrap(op.export("jax"))(x)
    with jax.enable_x64():
        assert wrap(op.export("jax"))(x)[0].item() == 1 / 3


@both_ways
def test_numbers_and_numpy_arrays_get_the_dtypes_that_jax_gives_them(ops, wrap):
    choose, mask = ops["Choose"].export("jax"), jnp.array([True, False])
    for y in wrap(lambda mask: (choose(mask, 1.0, 2), choose(mask, np.ones(2), jnp.full(2, 2.0))))(mask):
        np.testing.assert_array_equal(y, np.array([1, 2], "float32"), strict=True)
    with jax.enable_x64():
        assert wrap(choose)(mask, jnp.ones(2, "float32"), 2.0).dtype == "float32"


def test_jax_is_not_imported_until_it_is_used():
    code = "import opreg, sys; r = opreg.Registry(); r.plugins(); print({'jax', 'mindspore'} & set(sys.modules))"
    assert python(code) == "set()\n"
