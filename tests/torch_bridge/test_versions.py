"""An exported op is never mistaken for another, or for an earlier version of itself."""

import os
import shutil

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


def test_what_a_fingerprint_covers(write, tmp_path):
    files = {
        "op.yaml": "op: A\ninputs: {x: 'float32[N]'}\noutputs: {y: 'float32[...]'}\ninfer: infer.py:f\n"
        "impls: [{backend: aot, func: 'k.cc:A', flags: [-O1]}]\ndoc: one",
        "infer.py": "from sizes import N",
        "sizes.py": "N = 1",
        "k.cc": '#include "a.h"',
        "a.h": '#include "b.h"',
        "b.h": "1",
    }

    def fingerprint(folder="a", **using):
        reg = opreg.Registry(packs=False)
        return opreg.bridging.fingerprint(reg[reg.load(tmp_path / folder / "op.yaml")[0]].using(**using))

    for name, text in files.items():
        write(f"a/{name}", text)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    write("b/op.yaml", files["op.yaml"].replace("one", "two"))
    seen = [fingerprint(), fingerprint(backend="aot")]
    assert fingerprint("b") == seen[0]
    for name in ("op.yaml", "sizes.py", "b.h"):
        write(f"a/{name}", files[name].replace("1", "2"))
        seen.append(fingerprint())
    assert len(set(seen)) == len(seen)


def test_a_fingerprint_of_functions_is_the_same_in_any_process():
    code = """
        import sys, numpy as np, opreg
        SIZE = int(sys.argv[1])
        def helper(x): return x in {"a", "b", "c"} or SIZE
        op = opreg.Registry(packs=False).op("A", outputs={"y": "int8[]"}, backend="pyfunc")(lambda: np.int8(helper(1)))
        print(opreg.bridging.fingerprint(op))
    """
    said = [python(code, size, env=os.environ | {"PYTHONHASHSEED": seed}) for size, seed in ("11", "12", "21")]
    assert said[0] == said[1] != said[2]
