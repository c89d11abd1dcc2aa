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
