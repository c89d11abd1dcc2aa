"""What a call costs beside its kernel: opreg against PyTorch, MindSpore and a bare tvm-ffi call."""

import itertools
import os
import tempfile
from pathlib import Path

import mindspore
import numpy as np
import torch
import tvm_ffi.cpp

import opreg
from measure import best_times, comparison, headline, print_comparisons

KERNELS = Path(__file__).resolve().parent / "kernels"
TORCH = "torch.library.Library.impl"
TVM_ADD = """
void add(tvm::ffi::TensorView a, tvm::ffi::TensorView b, tvm::ffi::TensorView y) {
  auto data = [](tvm::ffi::TensorView tensor) { return static_cast<float *>(tensor.data_ptr()); };
  for (int64_t i = 0; i < a.size(0); ++i) data(y)[i] = data(a)[i] + data(b)[i];
}
"""


def main():
    registry = opreg.Registry(packs=False)
    registry.load(KERNELS / "add.yaml")
    signature = {"types": {"T": ["float32"]}, "outputs": {"y": "T[*S]"}, "backend": "pyfunc"}
    pair, many = {"a": "T[*S]", "b": "T[*S]"}, {f"x{at}": "T[*S]" for at in range(14)}
    add = registry.op("PyAdd", inputs=pair, **signature)(lambda a, b: a + b)
    fused = registry.op("FusedAdd", inputs=pair, **signature | {"backend": "akg"})(lambda a, b: a + b)
    axpy = registry.op("Axpy", inputs=pair, attrs={"alpha": "float"}, **signature)(lambda a, b, alpha: a * alpha + b)
    first_two = registry.op("FirstTwo", inputs=many, **signature)(lambda a, b, *_: a + b)
    scale = registry.op("Scale", inputs={"a": "T[*S]", "s": "T[]"}, **signature)(lambda a, s: a * s)
    native, native_sum = registry["Add"], registry["Sum"]

    library = torch.library.Library("bench", "DEF")
    for schema, kernel in {
        "add(Tensor a, Tensor b)": lambda a, b: a + b,
        "axpy(Tensor a, Tensor b, float alpha)": lambda a, b, alpha: a * alpha + b,
        "scale(Tensor a, float s)": lambda a, s: a * s,
        f"first_two({', '.join(f'Tensor {name}' for name in many)})": lambda a, b, *_: a + b,
    }.items():
        library.impl(library.define(f"{schema} -> Tensor"), kernel, "CPU")
    peer = {name: getattr(torch.ops.bench, name).default for name in ("add", "axpy", "scale", "first_two")}
    torch_add, torch_axpy, torch_scale, torch_first_two = peer.values()

    custom = mindspore.ops.Custom(f"{KERNELS}/add.cc:Add", lambda a, _: a, lambda a, _: a, "aot")
    tvm_add = tvm_ffi.cpp.load_inline("bench_add", cpp_sources=TVM_ADD, functions="add").add

    def bare_tvm(a, b):
        y = np.empty(16, np.float32)
        tvm_add(a, b, y)
        return y

    xs = [np.random.default_rng(seed).random(16, np.float32) for seed in range(14)]
    ts = [torch.from_numpy(x) for x in xs]
    (a, b), (ta, tb), (ma, mb) = xs[:2], ts[:2], map(mindspore.Tensor, xs[:2])
    for result in (
        add(a, b),
        fused(a, b),
        native(a, b),
        torch_add(ta, tb).numpy(),
        custom(ma, mb).asnumpy(),
        bare_tvm(a, b),
    ):
        np.testing.assert_array_equal(result, a + b)
    built, out, strided = native.build(a, b), np.empty_like(a), np.repeat(a, 2)[::2]
    torch_strided, big = torch.from_numpy(strided), np.ones(2**22, np.float32)
    torch_big = torch.from_numpy(big)
    unseen = itertools.cycle([np.ones(size, np.float32) for size in range(1, 3000)])  # more than the plan cache holds

    times = best_times(
        {
            "torch": lambda: torch_add(ta, tb),
            "pyfunc": lambda: add(a, b),
            "aot": lambda: native(a, b),
            "akg": lambda: fused(a, b),
            "mindspore": lambda: custom(ma, mb),
            "tvm": lambda: bare_tvm(a, b),
            "built": lambda: built(a, b),
            "out": lambda: native(a, b, out=out),
            "attr": lambda: axpy(a, b, alpha=0.5),
            "torch attr": lambda: torch_axpy(ta, tb, 0.5),
            "scalar": lambda: scale(a, 0.5),
            "torch scalar": lambda: torch_scale(ta, 0.5),
            "14": lambda: first_two(*xs),
            "14 aot": lambda: native_sum(*xs),
            "torch 14": lambda: torch_first_two(*ts),
            "strided": lambda: native(strided, b),
            "torch strided": lambda: torch_add(torch_strided, tb),
            "big": lambda: native(big, big),
            "torch big": lambda: torch_add(torch_big, torch_big),
        }
    )
    times |= best_times({"miss": lambda: add(x := next(unseen), x)})
    times |= best_times({"akg miss": lambda: fused(x := next(unseen), x)})
    headline("A small call, Python kernel, against torch.library", times["torch"] / times["pyfunc"])
    headline("A small call, C++ kernel, against torch.library", times["torch"] / times["aot"])
    headline("A small call, C++ kernel, against bare tvm-ffi", times["tvm"] / times["aot"])
    print_comparisons(
        comparison(work, times[ours], peer_name, times[theirs], bar)
        for work, ours, peer_name, theirs, bar in [
            ("warm `op(a, b)`, 16 float32, pyfunc", "pyfunc", TORCH, "torch", 0.5),
            ("the same, akg", "akg", TORCH, "torch", None),
            ("the same, AOT", "aot", TORCH, "torch", 0.8),
            ("the same, AOT", "aot", "MindSpore `ops.Custom`", "mindspore", 1 / 15),
            ("the same, AOT", "aot", "bare tvm-ffi call and `np.empty`", "tvm", None),
            ("a kernel from `op.build`, AOT", "built", TORCH, "torch", None),
            ("with `out=`, AOT", "out", TORCH, "torch", None),
            ("with an attribute, pyfunc", "attr", TORCH, "torch attr", None),
            ("with a Python scalar, pyfunc", "scalar", TORCH, "torch scalar", None),
            ("14 inputs, pyfunc", "14", TORCH, "torch 14", None),
            ("14 inputs, AOT", "14 aot", TORCH, "torch 14", None),
            ("a strided input, AOT", "strided", TORCH, "torch strided", None),
            ("4M float32, AOT", "big", TORCH, "torch big", None),
            ("a shape that has no plan yet, pyfunc", "miss", TORCH, "torch", None),
            ("the same, akg", "akg miss", TORCH, "torch", None),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # MindSpore builds in the working directory
        main()
