"""Ops and references for the tests of the PyTorch bridge."""

import pytest

torch = pytest.importorskip("torch")

ANY = {"types": {"T": "any"}, "inputs": {"x": "T[*S]"}, "outputs": {"y": "T[*S]"}}


def torch_rms_norm(x, gamma, eps=1e-6):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps) * gamma


def leaves(*shapes, dtype=torch.float64):
    return tuple(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes)


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


def accumulate(reg, backend="pyfunc"):
    inputs = {"total": "T[*S]", "x": "T[*S]"}
    outputs = {"updated": {"type": "T[*S]", "inplace": "total"}, "squares": "T[*S]"}

    @reg.op("Accumulate", types={"T": "floating"}, inputs=inputs, outputs=outputs, backend=backend)
    def op(total, x):
        return total * x + x, x * x

    return op
