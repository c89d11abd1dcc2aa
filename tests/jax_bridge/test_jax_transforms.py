"""An exported op under jit, vmap and grad, beside the same function written in jax.numpy."""

import gc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opreg
from support import RMS_NORM, floats, needs_compiler, python

jax = pytest.importorskip("jax")
jnp = jax.numpy

pytestmark = needs_compiler


def rms_norm(x, gamma, eps=1e-6):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + eps) * gamma


def assert_close(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, strict=True)


def gradients(function):
    def loss(*inputs):
        return sum(jnp.sin(y).sum() for y in jax.tree.leaves(function(*inputs)) if y.dtype != bool)

    return lambda *inputs: jax.grad(loss, [at for at, x in enumerate(inputs) if x.dtype != bool])(*inputs)


def scanned(function):
    return lambda x, gamma: jax.lax.scan(lambda x, _: (function(x, gamma), None), x, length=2)[0]


rows = partial(jax.vmap, in_axes=(0, None))
TRANSFORMS = {
    "jit": jax.jit,
    "grad": gradients,
    "jit of grad": lambda f: jax.jit(gradients(f)),
    "grad of jit": lambda f: gradients(jax.jit(f)),
    "grad of vmap": lambda f: gradients(rows(f)),
    "jit of vmap of grad": lambda f: jax.jit(rows(gradients(f))),
    "jacrev": lambda f: jax.jit(jax.jacrev(f, 1)),
    "grad of scan and checkpoint": lambda f: jax.jit(gradients(scanned(jax.checkpoint(f)))),
}


@pytest.mark.parametrize("backend", ["aot", "akg", "pyfunc"])
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transforms(ops, backend, transform):
    ours, x, gamma = ops["RmsNorm"].using(backend=backend).export("jax"), floats(9, 2, 5), floats(5, seed=1)
    ours, theirs = partial(ours, eps=0.1), partial(rms_norm, eps=0.1)
    assert_close(transform(ours)(x, gamma), jax.jit(transform(theirs))(x, gamma))


@settings(max_examples=15)
@given(st.data(), st.sampled_from(["aot", "akg", "pyfunc"]), st.booleans())
def test_nested_vmap_with_any_axes(ops, data, backend, is_jitted):
    ours, theirs, shapes = ops["RmsNorm"].using(backend=backend).export("jax"), rms_norm, [[2, 3], [3]]
    for size in data.draw(st.lists(st.sampled_from([0, 1, 3, 4, 9]), min_size=1, max_size=3)):
        axis_of = [st.none() | st.integers(0, len(shape)) for shape in shapes]
        axes = data.draw(st.tuples(*axis_of).filter(lambda axes: axes != (None, None)))
        shapes = [s if axis is None else [*s[:axis], size, *s[axis:]] for s, axis in zip(shapes, axes, strict=True)]
        ours, theirs = jax.vmap(ours, axes), jax.vmap(theirs, axes)
    inputs = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    assert_close((jax.jit(ours) if is_jitted else ours)(*inputs), jax.jit(theirs)(*inputs))


PORTS = {
    "absent": ("Affine", lambda f: lambda x, w: f(x, w, None, scale=2), lambda x, w: 2 * x * w, [(2, 3), (3,)]),
    "optional": ("Affine", None, lambda x, w, b: x * w + b, [(2, 3), (3,), (3,)]),
    "empty": ("Affine", None, lambda x, w: x * w, [(0, 3), (3,)]),
    "variadic": ("Join", None, lambda *parts: jnp.concatenate(parts), [(2,), (3,), (1,)]),
    "a list": ("Join", lambda f: lambda a: f([a, np.ones(1, "f"), a]), lambda a: jnp.r_[a, 1, a], [(2,)]),
    "outputs": ("Moments", None, lambda x: (x.mean(), x - x.mean(), x > 0), [(4,)]),
    "one of them": ("Moments", lambda f: lambda x: f(x)[0], jnp.mean, [(4,)]),
    "scalars": ("Choose", lambda f: lambda a, b: f(a > 0, b, 2), lambda a, b: jnp.where(a > 0, b, 2), [(3,), ()]),
}


@pytest.mark.parametrize("backend", ["akg", "pyfunc"])
@pytest.mark.parametrize(("name", "adapt", "theirs", "shapes"), PORTS.values(), ids=PORTS)
def test_every_kind_of_port(ops, backend, name, adapt, theirs, shapes):
    ours = ops[name].using(backend=backend).export("jax")
    inputs = [floats(8, *shape, seed=seed) for seed, shape in enumerate(shapes)]

    def everything(f):
        return jax.jit(lambda *xs: (f(*(x[0] for x in xs)), jax.vmap(f)(*xs), gradients(jax.vmap(f))(*xs)))(*inputs)

    assert_close(everything(adapt(ours) if adapt else ours), everything(theirs))


@pytest.mark.parametrize("backend", ["aot", "akg"])
def test_a_native_kernel_runs_with_no_python(backend):
    registry = opreg.Registry(packs=False)
    registry.load(RMS_NORM)
    x, gamma = floats(4, 5), floats(5)
    lowered = jax.jit(rows(registry["RmsNorm"].using(backend=backend).export("jax"))).lower(x, gamma)
    assert "opreg_launch" in lowered.as_text() and "callback" not in lowered.as_text()
    compiled = lowered.compile()
    del registry, lowered
    gc.collect()
    assert_close(compiled(x, gamma), rms_norm(x, gamma))


def test_a_run_outlives_the_function_that_started_it(ops):
    def slow_start(x):
        x = jax.lax.fori_loop(0, 200, lambda _, x: jnp.sin(x) + 1, x)
        return ops["RmsNorm"](x, np.full(4096, 2, "float32"))

    y = jax.jit(slow_start)(jnp.ones((128, 4096)))
    jax.clear_caches()
    gc.collect()
    np.testing.assert_allclose(y, 2, rtol=1e-4)


def test_the_rows_of_a_batch_reach_a_native_kernel_aligned(ops):
    x = np.abs(floats(5, 3))
    assert_close(jax.jit(jax.vmap(ops["Root"].export("jax")))(x), np.sqrt(x))


@pytest.mark.parametrize("rule", ["float32[*B, D]", "float32[*S]"])
def test_vmap_keeps_items_apart_though_the_kernel_mixes_rows(reg, rule):
    op = reg.op("Peak", inputs={"x": rule}, outputs={"y": rule}, backend="pyfunc")(lambda x: x / x.max())
    x = np.ones((10, 3), "float32")
    x[3] = 0.25  # one call for the batch would be wrong in this item alone
    assert_close(jax.vmap(op.export("jax"))(x), jnp.ones((10, 3)))


@pytest.mark.parametrize(
    ("backend", "words"), [("aot", "Root returned 7"), ("pyfunc", "ValueError: a negative number")]
)
def test_a_kernels_error_reaches_the_user(ops, backend, words):
    root, x = ops["Root"].using(backend=backend).export("jax"), -jnp.ones((2, 2))
    with pytest.raises(opreg.KernelError, match=words):
        jax.vmap(root)(x)
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"Root: run failed.*{words}"):
        jax.jit(jax.vmap(root))(x).block_until_ready()


def test_a_named_backward_op(ops):
    masked, x, mask = ops["Masked"].export("jax"), floats(4), jnp.array([1.0, 0, 1, 0])
    assert_close(jax.jit(jax.grad(lambda x: masked(x, mask).sum()))(x), np.exp(x) * mask)
    with pytest.raises(opreg.GradientError, match="no gradient for mask"):
        jax.grad(lambda mask: masked(x, mask).sum())(mask)


def test_a_gradient_is_refused_only_where_one_is_needed(ops):
    root, x = ops["Root"].export("jax"), jnp.full(2, 4.0)
    with pytest.raises(opreg.GradientError, match="Root has no gradient"):
        jax.grad(lambda x: root(x).sum())(x)
    assert jax.grad(jax.jit(lambda w, x: (w * root(x)).sum()))(x, x).tolist() == [2, 2]
    assert jax.grad(lambda x: (x * jax.lax.stop_gradient(root(x))).sum())(x).tolist() == [2, 2]


def test_higher_and_forward_derivatives_are_refused(ops):
    total = ops["Total"].export("jax")
    with pytest.raises(opreg.GradientError, match="only a first derivative"):
        jax.grad(jax.grad(total))(2.0)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(total, (2.0,), (1.0,))


def test_arrays_on_several_devices(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    code = """
        import sys, jax, numpy as np, opreg
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        registry = opreg.Registry(packs=False)
        registry.load(sys.argv[1])
        mesh = jax.make_mesh((2,), ("rows",), (AxisType.Auto,))
        x, gamma = np.random.default_rng(0).random((4, 6), "float32"), np.arange(6, dtype="float32")
        for backend in ("akg", "pyfunc"):
            op = registry["RmsNorm"].using(backend=backend)
            f, split = op.export("jax"), jax.device_put(x, NamedSharding(mesh, P(None, "rows")))
            mapped = jax.shard_map(f, mesh=mesh, in_specs=(P("rows"), P()), out_specs=P("rows"))
            for y in f(split, gamma), jax.jit(f)(split, gamma), jax.jit(mapped)(x, gamma):
                np.testing.assert_allclose(y, op(x, gamma), rtol=1e-5)
            ours, whole = (jax.jit(jax.grad(lambda gamma: g(x, gamma).sum()))(gamma) for g in (mapped, f))
            np.testing.assert_allclose(ours, whole, rtol=1e-5)
            with jax.set_mesh(jax.make_mesh((2,), ("rows",), (AxisType.Explicit,))):
                summed = jax.jit(jax.grad(lambda x, gamma: f(x, gamma).sum(), (0, 1)))
                np.testing.assert_allclose(summed(jax.device_put(x, P("rows")), gamma)[1], whole, rtol=1e-5)
            assert f(jax.device_put(x, jax.devices()[1]), gamma).device == jax.devices()[1]
        print("same")
    """
    assert python(code, RMS_NORM) == "same\n"
