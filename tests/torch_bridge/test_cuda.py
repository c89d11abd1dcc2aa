"""CUDA tensors. Without a GPU, only the bridge's own steps are tested, on host memory."""

import ctypes

import numpy as np

import opreg
from torch_support import torch


def test_what_a_launch_is_given(install, monkeypatch):
    from opreg_torch.cuda import Launcher
    from opreg_torch.schema import Schema

    for name in ("exchangeDevice", "maybeExchangeDevice", "getCurrentRawStream"):
        monkeypatch.setattr(torch._C, f"_cuda_{name}", lambda device: 77, raising=False)
    source = """
        @opreg.hookimpl
        def opreg_backend():
            return opreg.Backend("device", ("gpu",))

        @opreg.hookimpl
        def opreg_build(request):
            return opreg.Kernel(None, launch=request.options["build"](**request.attrs))
    """
    install("device", source)
    builds = []

    def build(times):
        def launch(pointers, stream):
            assert (
                stream == 77 and pointers[1] == 0 and pointers[3] == pointers[0] and not any(p % 16 for p in pointers)
            )
            total, _, x, _, dropped = (
                p and np.ctypeslib.as_array((ctypes.c_float * 3).from_address(p)) for p in pointers
            )
            total += times * x
            dropped[:] = 0

        builds.append(times)
        return launch

    reg, row = opreg.Registry(packs=False), "float32[3]"
    inputs = {"total": row, "absent": {"type": row, "optional": True}, "x": row}
    outputs = {"updated": {"type": row, "inplace": "total"}, "dropped": {"type": row, "optional": True}}
    op = reg.op("Add", inputs=inputs, outputs=outputs, attrs={"times": "int"}, backend="device", build=build)(
        print
    ).using(outputs=1)
    launcher, total, numbers = Launcher(Schema(op)), torch.ones(3), torch.arange(6.0)
    for x, times in ((numbers[::2], 2), (numbers[1:4], 2), (numbers[:3], 3)):
        (y,) = launcher((total, None, x), {"times": times})
        assert y.tolist() == (1 + times * x).tolist() and total.tolist() == [1] * 3
    assert builds == [2, 3]


def test_a_missing_cotangent_whose_size_is_a_value_on_the_gpu(monkeypatch):
    from opreg_torch import passes

    reg, cut = opreg.Registry(packs=False), "float32[value(n)]"
    inputs = {"x": "float32[N]", "n": "int64[]"}
    op = reg.op("Twice", inputs=inputs, outputs={"a": cut, "b": cut}, grad="Back", backend="pyfunc")(
        lambda x, n: (x[:n], x[:n])
    )
    reg.op("Back", inputs=inputs | {"da": cut, "db": cut}, outputs={"dx": "float32[N]"}, backend="pyfunc")(
        lambda x, n, da, db: da + db
    )
    monkeypatch.setattr(passes, "is_on_gpu", lambda args: True)
    monkeypatch.setattr(torch.Tensor, "__array__", None)  # NumPy cannot read a CUDA tensor
    args = [], [torch.ones(2), None], [0], torch.zeros(2), torch.tensor(2)
    (dx,) = op.export("torch")._forward._backward.on_tensors(args, {})
    assert dx.tolist() == [1, 1]
