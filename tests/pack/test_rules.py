"""The pack's definitions, and their rules on sizes that are not known."""

import random
from pathlib import Path

import numpy as np
import pytest

import opreg
import opreg_ops
from opreg.testing.data import make_call
from opreg.testing.search import Search
from opreg.testing.space import Space
from support import python


def test_the_definitions_have_no_mistake_and_each_has_a_doc(std):
    findings = opreg.Registry(packs=False).check(Path(opreg_ops.__file__).parent / "definitions")
    assert (findings.mistakes, len(findings.ops)) == ((), len(std))
    assert len({op.definition.doc for op in std.values()} - {""}) == len(std) > 140


def test_a_query_of_the_pack_imports_no_numpy():
    python(
        "import sys, opreg; opreg.Registry()['Conv'].infer(*['float32[4,4,4]'] * 2); assert 'numpy' not in sys.modules"
    )


def test_hiding_sizes_and_values_never_changes_an_answer(std, name):
    op, chance = std[name], random.Random(0)
    space = Space(op.definition)
    search = Search(space, dict(op.definition.signature.types), 200)
    cases = [case for _ in range(6) if (case := search.draw(chance))]
    assert cases
    for case in cases:
        arguments = make_call(space, case).arguments
        narrowed = op.using(outputs=case.outputs)
        true = narrowed.infer(*arguments.inputs, **arguments.attrs)
        names = {}
        hidden = [spec and _hidden(spec, chance, names) for spec in arguments.inputs]
        for guess, real in zip(narrowed.infer(*hidden, **arguments.attrs), true, strict=True):
            assert guess.dtype == real.dtype
            for size, wanted in zip(guess.shape, real.shape, strict=True) if guess.shape is not None else ():
                assert size == -1 or eval(str(size), {}, names) == wanted, f"{hidden} {case}: {guess}, not {real}"


def _hidden(spec, chance, names):
    if spec.value is not None:
        return spec if chance.random() < 0.7 else opreg.TensorSpec(spec.dtype, spec.shape)
    shape = [chance.choice([size, size, -1, f"n{size}"]) for size in spec.shape]
    names |= {f"n{size}": size for size in spec.shape}
    return opreg.TensorSpec(spec.dtype, None if chance.random() < 0.1 else shape)


END = 2**63 - 1


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "expected"),
    [
        (
            "Conv",
            ["float32[n,3,h,224]", "float32[8,3,7,7]"],
            {"strides": [2, 2], "pads": [3] * 4},
            "[n,8,(h + 1) // 2,112]",
        ),
        (
            "AveragePool",
            ["float32[n,3,h]"],
            {"kernel_shape": [2], "strides": [2], "ceil_mode": 1},
            "[n,3,(h + 1) // 2]",
        ),
        ("Reshape", ["float32[n,3,4]", [0, -1]], {}, "[n,12]"),
        ("Reshape", ["float32[n,3,4]", "int64[2]"], {}, "[?,?]"),
        ("ReduceSum", ["float32[n,3,4]", "int64[2]"], {"keepdims": 0}, "[?]"),
        ("Slice", ["float32[n,8]", [0, 1], [END, -1]], {}, "[n,6]"),
        ("Pad", ["float32[n,8]", [1, 0, 1, -3]], {}, "[n + 2,5]"),
        ("Einsum", ["float32[n,2,3]", "float32[1,3,m]"], {"equation": "...ij,...jk"}, "[n,2,m]"),
        ("MatMul", ["float32[k]", "float32[n,k,4]"], {}, "[n,4]"),
        ("Attention", ["float32[n,l,64]", *["float32[n,s,16]"] * 2], {"q_num_heads": 8, "kv_num_heads": 2}, "[n,l,64]"),
    ],
)
def test_named_sizes_come_through(std, name, inputs, attrs, expected):
    assert str(std[name].infer(*inputs, **attrs)[0]) == f"float32{expected}"


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "words"),
    [
        ("Conv", ["float32[1,3,2]", "float32[8,3,3]"], {}, "a window of 3 does not fit in 2"),
        ("MaxPool", ["float32[1,1,4]"], {"kernel_shape": [1], "pads": [0, 1], "ceil_mode": 1}, "less than the window"),
        ("MaxPool", ["float32[1,1,0]"], {"kernel_shape": [3], "pads": [2, 1]}, "size > 0"),
        ("Slice", ["float32[4]", [0], [4], [0], [0]], {}, "step cannot be 0"),
        ("Slice", ["float32[4,4]", [0, 0], [4, 4], [0, -2]], {}, "given twice"),
        ("Einsum", ["float32[2,3]"], {"equation": "ii"}, "3 is not 2"),
        ("Einsum", ["float32[2,3]"], {"equation": "ij->k"}, "letters only"),
        ("Einsum", ["float32[2,3]"], {"equation": "i,j"}, "no equation for 1 operand"),
        ("Split", ["float32[5]", [2, 2]], {}, "sum"),
        ("Dropout", ["float32[5]", np.float32(0.5), True], {}, "training_mode"),
        ("Cast", ["float32[5]"], {"to": 17}, "not among its codes"),
    ],
)
def test_what_onnx_leaves_undefined_or_we_lack_is_refused(std, name, inputs, attrs, words):
    with pytest.raises(opreg.OpregError, match=words):
        std[name].infer(*inputs, **attrs)
