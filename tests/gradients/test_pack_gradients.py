"""The standard pack's layers beside torch's own. `opreg test` holds all of the pack to finite differences."""

import numpy as np
import pytest

import opreg
from akg_support import as_tuple
from gradient_support import assert_like_torch, cotangents_for, floating, normal
from support import needs_compiler

torch = pytest.importorskip("torch")
F = torch.nn.functional
pytestmark = needs_compiler

IMAGES, ROWS = (2, 4, 9, 8), (3, 5, 24)
WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
LABELS = np.array([3, 0, 3, 6, 1])
CASES = {
    "RMSNormalization": ([ROWS, (24,)], {}, lambda x, w: F.rms_norm(x, [24], w, 1e-5)),
    "LayerNormalization": ([ROWS, (24,), (24,)], {}, lambda x, w, b: F.layer_norm(x, [24], w, b)),
    "GroupNormalization": ([IMAGES, (4,), (4,)], {"num_groups": 2}, lambda x, w, b: F.group_norm(x, 2, w, b)),
    "SwiGLU": ([ROWS, ROWS], {}, lambda gate, value: F.silu(gate) * value),
    "Gelu": ([ROWS], {"approximate": "tanh"}, lambda x: F.gelu(x, approximate="tanh")),
    "Softmax": ([ROWS], {"axis": 1}, lambda x: x.softmax(1)),
    "SoftmaxCrossEntropyLoss": ([(5, 7), LABELS], {}, F.cross_entropy),
    "Gather": ([(7, 24), LABELS], {}, lambda table, at: F.embedding(at, table)),
    "Gemm": ([(5, 7), (9, 7), (9,)], {"transB": 1}, F.linear),
    "Conv": ([IMAGES, (6, 4, 3, 3), (6,)], WINDOW, lambda x, w, b: F.conv2d(x, w, b, 2, 1)),
    "MaxPool": ([IMAGES], WINDOW, lambda x: F.max_pool2d(x, 3, 2, 1)),
}


@pytest.fixture(scope="module")
def pack():
    return opreg.Registry()


@pytest.mark.parametrize("name", CASES)
def test_a_layer(pack, name):
    inputs, attrs, twin = CASES[name]
    arrays = [x if isinstance(x, np.ndarray) else normal(x, dtype="float32", seed=at)[0] for at, x in enumerate(inputs)]
    op, wrt = pack[name].using(outputs=1), tuple(at for at, x in enumerate(arrays) if floating(x))
    cotangents = cotangents_for(as_tuple(op.using(backend="pyfunc")(*arrays, **attrs)))
    gradients = op.backward(wrt)(arrays, (), cotangents, attrs)
    assert_like_torch(twin, arrays, dict(zip(wrt, gradients, strict=True)), cotangents, 1e-5)


@pytest.mark.parametrize(
    ("name", "bounds", "twin"),
    [("Relu", [], F.relu), ("LeakyRelu", [], F.leaky_relu), ("Clip", [0.0, 1.0], lambda x, *_: x.clamp(0, 1))],
)
def test_kinks(pack, name, bounds, twin):
    arrays, cotangents = [np.array([-1.0, 0, 1, 2]), *map(np.array, bounds)], [np.ones(4)]
    assert_like_torch(twin, arrays, {0: pack[name].backward((0,))(arrays, (), cotangents, {})[0]}, cotangents, 1e-6)
