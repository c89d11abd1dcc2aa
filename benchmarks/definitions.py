"""Inference against ONNX, and loading against registering with PyTorch."""

import gc
import random
import tempfile
import time
from pathlib import Path

import onnx
import torch

import opreg
from measure import comparison, print_comparisons

OPS = 1000
MATMUL = {
    "types": {"T": ["float32"]},
    "inputs": {"a": "T[*A, M, K]", "b": "T[*B, K, N]"},
    "outputs": {"y": "T[*broadcast(A, B), M, N]"},
}
# Each op has its own names and rule, so that no parse is served from a cache.
DEFINITION = """\
op: Norm{n}
doc: Scale each row by its root mean square.
types:
  T: [float32, float64]
inputs:
  x: T[*B, D{d}]
  gamma: T[D{d}]
attrs:
  eps: {{type: float, default: 1e-6}}
outputs:
  y: T[*B, D{d}]
requires:
  - D{d} > 0
impls:
  - backend: pyfunc
    func: norm.py:norm{n}
"""


def timed(function, *arguments):
    gc.collect()
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def infer_rows():
    matmul = opreg.Registry(packs=False).op("MatMul", backend="pyfunc", **MATMUL)(lambda a, b: a @ b)
    schema, node = onnx.defs.get_schema("MatMul"), onnx.helper.make_node("MatMul", ["a", "b"], ["y"])
    size = random.Random(0).randrange

    def ours(pairs):
        for a, b in pairs:
            matmul.infer(a, b)

    def theirs(pairs):
        for types in pairs:
            onnx.shape_inference.infer_node_outputs(schema, node, types)

    for work, batch, bar in [
        ("`op.infer`, MatMul, specs not seen before", lambda: ([], []), 0.5),
        ("the same, with batch axes to broadcast", lambda: ([size(2, 99), 1], [size(2, 99)]), 0.5),
        ("the same, with a named batch", lambda: (["batch"], []), None),
    ]:
        best = [float("inf")] * 2
        for _ in range(15):
            shapes = [([*a, size(1, 9999), k], [*b, k, size(1, 9999)]) for k in range(1, 2001) for a, b in [batch()]]
            specs = [[opreg.TensorSpec("float32", shape) for shape in pair] for pair in shapes]
            types = [
                {
                    name: onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape)
                    for name, shape in zip("ab", pair, strict=True)
                }
                for pair in shapes
            ]
            best = list(map(min, best, [timed(ours, specs) / len(shapes), timed(theirs, types) / len(shapes)]))
        yield comparison(work, best[0], "`onnx.shape_inference.infer_node_outputs`", best[1], bar)


def register_with_torch(namespace):
    for n in range(OPS):

        def norm(x: torch.Tensor, gamma: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
            return x * gamma

        torch.library.custom_op(f"{namespace}::norm{n}", norm, mutates_args=())


def load(path):
    assert len(opreg.Registry(packs=False).load(path)) == OPS


def load_rows(scratch):
    times = {"torch": [], "one": [], "many": []}
    for turn in range(5):
        texts = [DEFINITION.format(n=n, d=f"{turn}_{n}") for n in range(2 * OPS)]
        (scratch / "one.yaml").write_text("---\n".join(texts[:OPS]))
        (scratch / "many").mkdir(exist_ok=True)
        for n, text in enumerate(texts[OPS:]):
            (scratch / "many" / f"{n}.yaml").write_text(text)
        times["torch"].append(timed(register_with_torch, f"bench{turn}"))
        times["one"].append(timed(load, scratch / "one.yaml"))
        times["many"].append(timed(load, scratch / "many"))
    for work, key in [("loading 1,000 ops from one file, per op", "one"), ("from 1,000 files, per op", "many")]:
        yield comparison(work, min(times[key]) / OPS, "`torch.library.custom_op`", min(times["torch"]) / OPS, 0.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_comparisons(list(infer_rows()), "Shape inference, against ONNX's")
        print_comparisons(list(load_rows(Path(folder))), "Loading definitions, against torch's custom_op")
