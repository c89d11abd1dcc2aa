"""CUDA tensors. Without a GPU, only the bridge's own steps are tested, on host memory."""

import contextlib
import ctypes
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import opreg
from support import ROOT
from torch_support import compiled, torch


@pytest.mark.skipif(not (torch.cuda.is_available() and shutil.which("nvcc")), reason="needs a GPU and nvcc")
def test_on_a_gpu(reg):
    reg.load(ROOT / "examples" / "cuda")
    op, x = reg["Center"], torch.randn(70, 300, device="cuda").T
    for function in (op, op.export("torch"), compiled(op.export("torch"))):
        torch.testing.assert_close(function(x, scale=2.0), 2 * (x - x.mean(1, keepdim=True)))


def test_what_a_launch_is_given(install, monkeypatch):
    from opreg_torch.cuda import run_on_device

    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=77))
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
    total, numbers = torch.ones(3), torch.arange(6.0)
    for x, times in ((numbers[::2], 2), (numbers[1:4], 2), (numbers[:3], 3)):
        (y,) = run_on_device(opreg.bridging.bind(op, (total, None, x), {"times": times}), torch.device("cpu"))
        assert y.tolist() == (1 + times * x).tolist() and total.tolist() == [1] * 3
    assert builds == [2, 3]
