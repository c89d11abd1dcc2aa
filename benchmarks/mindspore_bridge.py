"""RmsNorm exported to MindSpore, beside a hand-written ops.Custom of the same library or NumPy function."""

import runpy
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore.ops import Custom, CustomRegOp, DataType

import opreg
from measure import best_times, comparison, print_comparisons

EXAMPLE = Path(__file__).parents[1] / "examples" / "rms_norm"
numpy_rms_norm = runpy.run_path(str(EXAMPLE / "rms_norm.py"))["rms_norm"]

registry = opreg.Registry(packs=False)
registry.load(EXAMPLE)
op = registry["RmsNorm"]


def first(x, _gamma):
    return x


def both(x, gamma, _dy):
    return x, gamma


def numpy_forward(x, gamma):
    return numpy_rms_norm(x, gamma, eps=1e-6)


def numpy_backward(x, gamma, dy):
    return op.backward((0, 1))((x, gamma), (), (dy,), {})


backward = Custom(numpy_backward, both, both, "pyfunc")


def bprop(x, gamma, _y, dy):
    return backward(x, gamma, dy)


def by_hand(folder):
    library = Path(folder, "rms_norm.so")
    library.write_bytes(op.using(backend="aot").build("float32[1,1]", "float32[1]").artifacts["rms_norm.so"])
    info = CustomRegOp("RmsNorm").input(0, "x").input(1, "gamma").output(0, "y")
    info.attr("eps", "required", "float", value=1e-6).dtype_format(*[DataType.F32_Default] * 3).target("CPU")
    return {
        "aot": Custom(f"{library}:RmsNorm", first, first, "aot", bprop, info.get_op_info()),
        "pyfunc": Custom(numpy_forward, first, first, "pyfunc", bprop),
    }


def modes(primitive):
    def call(x, gamma):
        return primitive(x, gamma)

    def with_gradient(x, gamma):
        return ms.grad(call, (0, 1))(x, gamma)[0]

    return {"eager": call, "graph": ms.jit(call), "eager grad": with_gradient, "graph grad": ms.jit(with_gradient)}


def row(work, ours, peer, shape):
    x = np.random.default_rng(0).standard_normal(shape, "float32")
    x, gamma = ms.Tensor(x), ms.Tensor(x[0])
    np.testing.assert_allclose(ours(x, gamma).asnumpy(), peer(x, gamma).asnumpy(), 1e-4, 1e-4)
    times = best_times({"ours": lambda: ours(x, gamma).asnumpy(), "peer": lambda: peer(x, gamma).asnumpy()})
    return comparison(f"{work}, {list(shape)}", times["ours"], "ops.Custom", times["peer"])


if __name__ == "__main__":
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for backend, custom in by_hand(folder).items():
            ours, peers = modes(op.using(backend=backend).export("mindspore")), modes(custom)
            for shape in (8, 64), (2048, 1024):
                rows += [row(f"{backend}, {mode}", ours[mode], peers[mode], shape) for mode in ours]
    print_comparisons(rows, "Exported to MindSpore, against a hand-written ops.Custom")
