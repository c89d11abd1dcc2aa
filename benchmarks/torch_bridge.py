"""The PyTorch bridge: the cost of a small call, and RMSNorm and SwiGLU beside eager and torch.compile.

python benchmarks/torch_bridge.py [calls] [layers]
"""

import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch

import opreg
from measure import best_times, comparison, headline, print_comparisons, print_table

EXAMPLE = Path(__file__).parents[1] / "examples" / "transformer"
SHAPES = [(64, 256), (1024, 1024), (4096, 4096)]


def small_calls():
    """For each kind of call: ours, the same through torch.library.custom_op, and the bar."""
    reg, ports = opreg.Registry(packs=False), dict.fromkeys(("a", "b"), "float32[*S]")
    plain = reg.op("Add", inputs=ports, outputs={"y": "float32[*S]"}, backend="pyfunc")(np.add)
    trained = reg.op("Plus", inputs=ports, outputs={"y": "float32[*S]"}, grad="PlusGrad", backend="pyfunc")(np.add)
    gradients = dict.fromkeys(("da", "db"), "float32[*S]")
    reg.op("PlusGrad", inputs={"dy": "float32[*S]"}, outputs=gradients, backend="pyfunc")(lambda dy: (dy + 0, dy + 0))

    def numpy_add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(np.add(a.numpy(), b.numpy()))

    def numpy_backward(_, dy):
        dy = dy.numpy()
        return torch.from_numpy(dy + 0), torch.from_numpy(dy + 0)

    def torch_add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a + b

    peer = torch.library.custom_op("peer::add", numpy_add, mutates_args=())
    torch_peer = torch.library.custom_op("peer::torch_add", torch_add, mutates_args=())
    trained_peer = torch.library.custom_op("peer::plus", numpy_add, mutates_args=())
    trained_peer.register_autograd(numpy_backward)
    add, plus = plain.export("torch"), trained.export("torch")
    a, b, u, v = torch.ones(8), torch.ones(8), torch.ones(8, requires_grad=True), torch.ones(8, requires_grad=True)
    return {
        "Exported op": (lambda: add(a, b), lambda: peer(a, b), 0.7),
        "Exported op, where the peer's kernel is torch's `+`": (lambda: add(a, b), lambda: torch_peer(a, b), 0.7),
        "Exported op, through `torch.ops`' packet": (lambda: add.overloadpacket(a, b), lambda: peer(a, b), None),
        "`op(...)` on tensors": (lambda: plain(a, b), lambda: peer(a, b), None),
        "With a gradient registered": (lambda: plus(a, b), lambda: trained_peer(a, b), 1.0),
        "With a gradient required": (lambda: plus(u, v), lambda: trained_peer(u, v), 1.0),
        "Forward and backward": (
            lambda: torch.autograd.grad(plus(u, v), (u, v), a),
            lambda: torch.autograd.grad(trained_peer(u, v), (u, v), a),
            None,
        ),
    }


def calls():
    rows = []
    for work, (ours, peer, bar) in small_calls().items():
        torch.testing.assert_close(ours(), peer())
        times = best_times({"ours": ours, "peer": peer})
        rows.append(comparison(work, times["ours"], "custom_op", times["peer"], bar))
        if work in ("Exported op", "Forward and backward"):
            headline(f"{work}, 8 elements, against torch's custom_op", times["peer"] / times["ours"])
    print_comparisons(rows)


def layers():
    sys.path.insert(0, str(EXAMPLE))
    from train import IN_TORCH, exported_layers

    rows = []
    for name, ours, eager in zip(("RMSNorm", "SwiGLU"), exported_layers(), IN_TORCH, strict=True):
        for shape in SHAPES:
            torch.compiler.reset()
            functions = {"opreg": ours, "eager": eager, "compiled": torch.compile(eager, fullgraph=True, dynamic=False)}
            inputs = [torch.randn(shape), torch.randn(shape[-1:] if name == "RMSNorm" else shape)]
            leaves, cotangent = [x.clone().requires_grad_() for x in inputs], torch.randn(shape)
            passes = {
                "forward": lambda f, inputs=inputs: f(*inputs),
                "forward and backward": lambda f, xs=leaves, dy=cotangent: torch.autograd.grad(f(*xs), xs, dy),
            }
            for work, run in passes.items():
                torch.testing.assert_close(run(ours), run(eager), rtol=1e-3, atol=1e-3)
                contenders = {key: lambda f=f, run=run: run(f) for key, f in functions.items()}
                times = best_times(contenders, rounds=7, pause=0.02)
                speeds = [f"{times[peer] / times['opreg']:.2f}x" for peer in ("eager", "compiled")]
                rows.append((name, "x".join(map(str, shape)), work, f"{times['opreg'] * 1e6:,.0f}", *speeds))
    trained = [float(row[-1][:-1]) for row in rows if "backward" in row[2]]
    headline("RMSNorm and SwiGLU with gradients, against torch.compile", geometric_mean(trained))
    print_table(("Op", "float32", "Pass", "opreg, µs", "Faster than eager", "Faster than torch.compile"), rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("calls", "layers"):
        {"calls": calls, "layers": layers}[part]()
