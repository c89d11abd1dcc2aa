"""A CUDA kernel called on torch tensors, beside the same library behind torch.library.custom_op, and eager torch."""

import ctypes
import sys
import tempfile
from pathlib import Path

import torch

import opreg
from measure import best_times, print_table

HERE = Path(__file__).parent


def by_hand(library):
    """What one writes without opreg: ctypes inside a custom_op."""
    entry = ctypes.CDLL(library).Scale

    @torch.library.custom_op("peer::scale", mutates_args=())
    def scale(x: torch.Tensor) -> torch.Tensor:
        x = x.contiguous()
        y, size = torch.empty_like(x), ctypes.c_int64(len(x))
        params, stream = (ctypes.c_void_p * 2)(x.data_ptr(), y.data_ptr()), torch.cuda.current_stream().cuda_stream
        entry(2, params, None, ctypes.byref(ctypes.pointer(size)), None, ctypes.c_void_p(stream), None)
        return y

    return scale


def row(work, contenders, x):
    """`waited` is a call and a wait for its result, as in a step that reads a loss."""
    for function in contenders.values():
        torch.testing.assert_close(function(x), contenders["eager"](x), rtol=1e-4, atol=1e-4)

    def waited(function):
        function(x)
        torch.cuda.synchronize()

    is_waited = "waited" in work
    times = best_times({k: (lambda f=f: waited(f)) if is_waited else (lambda f=f: f(x)) for k, f in contenders.items()})
    ratios = [f"{times['opreg'] / times[peer]:.2f}" if peer in times else "" for peer in ("custom_op", "eager")]
    return work, f"{times['opreg'] * 1e6:,.1f}", *ratios


def main(folder):
    reg = opreg.Registry(packs=False)
    reg.load(HERE.parent / "examples" / "cuda")
    scale = reg.op("Scale", inputs={"x": "float32[N]"}, outputs={"y": "float32[N]"}, backend="pyfunc")(lambda x: 2 * x)
    reg.add_impl("Scale", backend="aot", func=f"{HERE}/kernels/scale.cu:Scale")
    Path(library := f"{folder}/scale.so").write_bytes(
        scale.using(target="gpu").build("float32[1]").artifacts["scale.so"]
    )
    peers = {"custom_op": by_hand(library), "eager": lambda x: 2 * x}
    center = {"opreg": reg["Center"].export("torch"), "eager": lambda x: x - x.mean(1, keepdim=True)}
    small, large = torch.randn(1024, device="cuda"), torch.randn(1 << 26, device="cuda")
    rows = [
        row("Exported op, 1,024 elements", {"opreg": scale.export("torch"), **peers}, small),
        row("`op(...)`, 1,024 elements", {"opreg": scale, **peers}, small),
        row("Exported op, 67M elements, waited", {"opreg": scale.export("torch"), **peers}, large),
        row("With a workspace, 32x32", center, small.view(32, 32)),
        row("With a workspace, 32x32, waited", center, small.view(32, 32)),
    ]
    print_table((torch.cuda.get_device_name(), "opreg, µs", "Ratio to custom_op", "Ratio to eager"), rows)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("This needs a GPU.")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
