import codecs
import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.special import erf

import opreg
from akg_support import as_tuple, assert_same
from composite_oracle import evaluate, random_inputs
from support import AWKWARD, floats, needs_compiler

pytestmark = needs_compiler
CORPUS = sorted(Path(os.environ.get("OPREG_CORPUS", os.devnull)).glob("akg_composite/*.[ij]*"))
X, Y, POSITIVE = floats(3, 4), floats(3, 4, seed=1), abs(floats(3, 4)) + 1


@pytest.mark.parametrize("file", CORPUS, ids=lambda file: file.stem[-30:])
def test_a_real_file_matches_numpy(reg, file):
    document = json.loads(file.read_bytes())
    arrays = random_inputs(document)
    outputs, after = evaluate(document, [array.copy() for array in arrays])
    results = as_tuple(reg[reg.load(file)[0]](*arrays))
    for actual, expected in zip([*results, *arrays], [*outputs, *after], strict=True):
        assert_same(
            actual, expected, 4e-3 if '"float16"' in file.read_text() and "float" in actual.dtype.name else None
        )


def described(name, array, **more):
    array = np.asarray(array)
    return {"tensor_name": name, "shape": list(array.shape), "data_type": array.dtype.name, **more}


def constant(value):
    return described("constant", np.atleast_1d(value), value=value)


def operation(name, operands, result, **attrs):
    attr = [{"name": key, "value": value} for key, value in attrs.items()]
    return {
        "name": name,
        "input_desc": [[operand] for operand in operands],
        "output_desc": [result],
        "attr": attr or None,
    }


def composite(inputs, operations, outputs):
    groups = [[tensor] for tensor in inputs] or None
    return json.dumps(
        {"composite": True, "op": "Fused", "input_desc": groups, "op_desc": operations, "output_desc": outputs}
    )


def single(name, operands, expected, **attrs):
    """A file of one op. An operand that is not an array is an inline constant."""
    tensors = [
        described(f"input_{at}", x) if isinstance(x, np.ndarray) else constant(x) for at, x in enumerate(operands)
    ]
    result = described("output_0_0", expected)
    return composite([t for t in tensors if "value" not in t], [operation(name, tensors, result, **attrs)], [result])


SOURCE = """
def twice(a, factor):
    c = output_tensor(a.shape, a.dtype)
    for i in grid(a.shape):
        c[i] = a[i] * factor
    return c
"""
INTS = np.int32([[7, -7, 0], [2, 1, 5]])
IMAGE, FILTERS = floats(1, 4, 4, 2), floats(2, 2, 2, 1)


def depthwise():
    padded = np.pad(IMAGE, [(0, 0), (0, 1), (1, 0), (0, 0)])
    return sum(padded[:, 2 * y : 2 * y + 3, 2 * x : 2 * x + 3] * FILTERS[:, y, x, 0] for y in (0, 1) for x in (0, 1))


CASES = [
    ("Div", [X, Y], X / Y, {}),
    ("FloorDiv", [INTS, -INTS[::-1] - 9], INTS // (-INTS[::-1] - 9), {}),
    ("Mod", [X, Y], np.fmod(X, Y), {}),
    ("FloorMod", [X, Y], X % Y, {}),
    *[
        (name, [X], getattr(np, name.lower())(X), {})
        for name in ("Floor", "Round", "Sign", "Expm1", "Sin", "Cos", "IsFinite")
    ],
    *[(name, [X / 9], getattr(np, f"arc{name[1:].lower()}")(X / 9), {}) for name in ("Asin", "ACos", "Atan", "Asinh")],
    ("Acosh", [POSITIVE], np.arccosh(POSITIVE), {}),
    ("Atan2", [X, Y], np.arctan2(X, Y), {}),
    ("Erf", [X], erf(X), {}),
    ("FastGeLU", [X], X / (1 + np.exp(-1.702 * X)), {}),
    ("ReduceMin", [X, [-1]], X.min(1, keepdims=True), {"keep_dims": True}),
    ("ReduceProd", [X], X.prod()[None], {"axis": []}),
    ("Argmax", [X], X.argmax(0).astype("int32"), {"axis": 0}),
    ("Argmin", [X], X.argmin(1).astype("int32"), {"axis": [1]}),
    ("Argmax", [X], X.argmax()[None], {"axis": []}),
    ("ElemAll", [X > -9], np.float32([1]), {}),
    ("ElemAny", [X - 9], np.float32([0]), {}),
    ("CumSum", [X, 1], X.sum(1, keepdims=True) - X.cumsum(1), {"exclusive": True, "reverse": True}),
    ("CumProd", [X], X.cumprod(0), {"axis": 0}),
    ("Tile", [X, [2, 1]], np.tile(X, (2, 1)), {}),
    ("ExpandDims", [X], X[:, None], {"axis": 1}),
    ("ZerosLike", [X], X * 0, {}),
    ("SelectLE", [X, Y, X, Y], np.minimum(X, Y), {}),
    ("Select", [X.round(), X, Y], np.where(X.round(), X, Y), {}),
    ("Greater", [X, Y], (X > Y).astype("float32"), {}),
    ("Cast", [X, 42], X.astype("float16"), {}),
    ("BroadcastTo", [2.0, [2, 2]], np.full((2, 2), 2.0), {}),
    ("OneHot", [np.int32([1, -1, 0]), 5.0, 0.0], np.float64([[0, 0, 5], [5, 0, 0]]), {"axis": 0, "depth": 2}),
    (
        "StridedSlice",
        [X],
        X[1, None, ::-2],
        {
            "begin": [1, 0, 0],
            "end": [2, 0, 0],
            "strides": [1, 1, -2],
            "begin_mask": 4,
            "end_mask": 4,
            "shrink_axis_mask": 1,
            "new_axis_mask": 2,
        },
    ),
    ("StridedSliceV2", [X, [1], [3], [1], [1]], X[:, 1:3], {}),
    ("MatMul", [X, Y, X[0, :3]], X @ Y.T + X[0, :3], {"transpose_b": True}),
    (
        "MatMul",
        [X.astype("float16"), Y.astype("float16")],
        X.astype("float16").T.astype("f") @ Y.astype("float16"),
        {"transpose_a": True},
    ),
    (
        "Conv2D",
        [IMAGE, FILTERS],
        depthwise(),
        {"stride": [1] * 4, "dilation": [1, 1, 2, 2], "pad_list": [0, 1, 1, 0], "groups": 2},
    ),
    ("Mul", [X + 1j * Y, Y - 1j * X], (X + 1j * Y) * (Y - 1j * X), {}),
    ("Transpose", [X + 1j * Y, [1, 0]], (X + 1j * Y).T, {}),
    ("Custom", [X], X * 2, {"func_type": "hybrid", "func_name": "twice", "func_source_str": SOURCE, "factor": 2}),
]


@pytest.mark.parametrize(("name", "operands", "expected", "attrs"), CASES, ids=[case[0] for case in CASES])
def test_an_op(reg, write, name, operands, expected, attrs):
    reg.load(write("op.info", single(name, operands, expected, **attrs)))
    assert_same(reg["Fused"](*(x for x in operands if isinstance(x, np.ndarray))), expected)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("layout", ["stepped", "byte-swapped", "offset"])
def test_assign_updates_the_callers_array_and_later_ops_read_the_old_value(reg, write, listed, layout):
    a, b, assigned, total = (described(name, X) for name in ("a", "b", "assigned", "total"))
    operations = [operation("Assign", [a, b], assigned), operation("Add", [a, b], total)]
    reg.load(write("op.json", composite([a, b], operations, [total, assigned][: 1 + listed])))
    destination = AWKWARD[layout](X)
    results = as_tuple(reg["Fused"](destination, Y))
    np.testing.assert_array_equal([destination, *results], [Y, X + Y, Y][: 2 + listed])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (single("CSRMV", [X], X), r"\[unknown-op\].*op 1, CSRMV"),
        (single("Custom", [X], X, func_type="ir_builder"), "only hybrid source"),
        (
            single("Custom", [X], X, func_type="hybrid", func_source_str="def f(a):\n  open('x', 'w')\n  return a"),
            "not part of",
        ),
        (
            single("Custom", [X], X, func_type="hybrid", func_source_str="def f(a):\n  b = open('x')\n  return a"),
            "open is not defined",
        ),
        (single("Transpose", [X], X), r"\[malformed\].*perm"),
    ],
    ids=range(5),
)
def test_what_is_not_covered_loads_and_is_refused_with_a_reason(reg, write, text, words):
    reg.load(write("op.info", text))
    with pytest.raises(opreg.SelectionError, match=words):
        reg["Fused"](X)


def test_a_custom_op_that_returns_its_input_updates_it(reg, write):
    text = "def f(a):\n  for i in grid(a.shape):\n    a[i] += 1\n  return a"
    reg.load(
        write(
            "op.info", single("Custom", [X], X, func_type="hybrid", func_source_str=text, inplace_assign_output="0 0")
        )
    )
    a = X.copy()
    assert reg["Fused"](a) is a
    assert_same(a, X + 1)


def test_a_file_as_people_save_it(reg, write):
    path = write("my ops/op.INFO", "")
    path.write_bytes(
        codecs.BOM_UTF8 + json.dumps(json.loads(single("Neg", [X], X)), indent=2).replace("\n", "\r\n").encode()
    )
    assert_same(reg[reg.load(path.parent)[0]](X), -X)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"data_type"', '"type"', "'data_type' is missing"),
        ("input_0", "other", "nothing before it defines"),
        ("}]", "", "cannot be read"),
    ],
)
def test_a_damaged_file_is_reported(reg, write, old, new, words):
    findings = reg.check(write("op.info", single("Neg", [X], X).replace(old, new, 1)))
    assert words in findings.mistakes[0].message
