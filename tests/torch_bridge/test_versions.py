"""An exported op is never mistaken for another, or for an earlier version of itself."""

import pytest

import opreg
from support import UNARY, needs_compiler, python
from torch_support import compiled, torch

REPEAT = """
    op: Repeat
    inputs: {x: "float32[N]"}
    outputs: {y: "float32[TIMES * N]"}
    impls: [{backend: pyfunc, func: kernel.py:repeat}]
"""
KERNEL = "import numpy as np\ndef repeat(x): return np.tile(x, TIMES) + PLUS"
RUN = """
import opreg, torch
from torch._dynamo.utils import counters

def run(path):
    reg = opreg.Registry(packs=False)
    f = reg[reg.load(path)[0]].export("torch")
    torch.set_num_threads(1)  # which is part of the key
    torch.compiler.reset()
    counters.clear()
    y = torch.compile(lambda x: f(x)[1:], fullgraph=True, dynamic=True)(torch.ones(2))
    return y.tolist(), counters["aot_autograd"]["autograd_cache_hit"]
"""


def repeat(write, folder, times, plus):
    write(f"{folder}/kernel.py", KERNEL.replace("TIMES", str(times)).replace("PLUS", str(plus)))
    return write(f"{folder}/op.yaml", REPEAT.replace("TIMES", str(times)))


@needs_compiler
def test_warm_caches_in_a_new_process(write):
    exec(RUN, here := {})
    assert here["run"](repeat(write, "first", 2, 0)) == ([1] * 3, 0)
    paths = [repeat(write, *version) for version in (("same", 2, 0), ("rule", 3, 0), ("kernel", 2, 1))]
    said = python(RUN + "import sys; print([run(path) for path in sys.argv[1:]])", *paths)
    assert said == f"{[([1.0] * 3, 1), ([1.0] * 5, 0), ([2.0] * 3, 0)]}\n"


def test_loading_again(reg, write):
    op = reg[reg.load(repeat(write, "a", 1, 0))[0]]
    first, x = op.export("torch"), torch.zeros(2)
    reg.load(repeat(write, "a", 1, 0))
    assert op.export("torch") is first
    reg.load(repeat(write, "a", 1, 5))
    assert op.export("torch") is not first and op.export("torch")(x).tolist() == op(x).tolist() == [5, 5]
    reg.remove("Repeat")
    with pytest.raises(opreg.UnknownOpError):
        first(x)
    reg.load(repeat(write, "a", 2, 0))
    assert compiled(reg["Repeat"].export("torch"))(x).tolist() == [0] * 4


def test_two_registries_with_one_name():
    class Factor:  # a fingerprint does not look into it
        def __init__(self, value):
            self.value = value

    def scale(factor):
        return opreg.Registry(packs=False).op("a.b-c", **UNARY, backend="pyfunc")(lambda x: x * factor.value)

    ops = [scale(Factor(2)), scale(Factor(3))]
    assert len(set(map(opreg.bridging.fingerprint, ops))) == 1
    f, g = (op.export("torch") for op in ops)
    assert compiled(lambda x: f(x) + 10 * g(x))(torch.ones(2)).tolist() == [32, 32]
