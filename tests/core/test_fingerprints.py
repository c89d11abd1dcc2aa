"""What a bridge tells the versions of an op apart by."""

import os
import shutil

import opreg
from support import python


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
