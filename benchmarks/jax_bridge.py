"""RmsNorm exported to JAX, beside the same kernels through jax.pure_callback."""

from pathlib import Path

import jax
import numpy as np

import opreg
from measure import best_times, comparison, print_comparisons

registry = opreg.Registry(packs=False)
registry.load(Path(__file__).parents[1] / "examples" / "rms_norm")
op = registry["RmsNorm"]


def through_callback(kernel):
    """What one writes by hand, around the same kernels. A batched call is the quickest way that is right here."""

    def forward(x, gamma):
        return kernel(np.asarray(x), np.asarray(gamma).reshape(-1))

    def backward(x, gamma, dy):
        return kernel.backward((0, 1))((np.asarray(x), np.asarray(gamma)), (), (np.asarray(dy),), {})

    @jax.custom_vjp
    def function(x, gamma):
        return jax.pure_callback(forward, x, x, gamma, vmap_method="expand_dims")

    function.defvjp(
        lambda *inputs: (function(*inputs), inputs),
        lambda inputs, dy: jax.pure_callback(backward, inputs, *inputs, dy, vmap_method="sequential"),
    )
    return function


TRANSFORMS = {
    "eager": lambda f: f,
    "jit": jax.jit,
    "jit of vmap": lambda f: jax.jit(jax.vmap(f, (0, None))),
    "jit of grad": lambda f: jax.jit(jax.value_and_grad(lambda *inputs: f(*inputs).sum(), (0, 1))),
}


def row(backend, name, shape):
    kernel = op.using(backend=backend)
    x = jax.random.normal(jax.random.key(0), shape)
    gamma = x[0]
    ours, peer = map(TRANSFORMS[name], (kernel.export("jax"), through_callback(kernel)))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-3), ours(x, gamma), peer(x, gamma))
    times = best_times(
        {"ours": lambda: jax.block_until_ready(ours(x, gamma)), "peer": lambda: jax.block_until_ready(peer(x, gamma))},
    )
    return comparison(f"{backend}, {name}, {list(shape)}", times["ours"], "pure_callback", times["peer"])


if __name__ == "__main__":
    shapes, backends = [(8, 64), (2048, 1024)], ["aot", "akg", "pyfunc"]
    rows = [row(backend, name, shape) for shape in shapes for backend in backends for name in TRANSFORMS]
    print_comparisons(rows, "Exported to JAX, against pure_callback")
