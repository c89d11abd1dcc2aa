"""Rules that read an input's value, attribute codes, and the keys for tests and gradients."""

import numpy as np
import pytest

import opreg

RESHAPE = """
op: Reshape
types: {T: [float32]}
inputs: {x: "T[*S]", shape: "int64[N]"}
attrs:
  to: {type: dtype, default: float32, codes: {1: float32, 11: float64}}
  mode: {type: str, default: a, choices: [a, b]}
outputs: {y: "to[*reshape(S, value(shape))]"}
grad: ReshapeGrad
impls: [{backend: pyfunc, func: "k.py:reshape", reference: true}]
test:
  values: {x: [-0.5, "len(S)"]}
  where: [N < 3]
  tolerance: 4
  examples: [{inputs: ["float32[2,3]", [3, 2]], attrs: {to: 11}}]
"""


@pytest.fixture
def reg(tmp_path):
    (tmp_path / "k.py").write_text("def reshape(x, shape, to, mode): return x.reshape(shape).astype(to)")
    (tmp_path / "op.yaml").write_text(RESHAPE)
    reg = opreg.Registry(packs=False)
    reg.load(tmp_path / "op.yaml")
    return reg


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([3, -1], "float32[3,2*n]"),
        (np.array([-1]), "float32[6*n]"),
        ("int64[2]=[-1,2]", "float32[3*n,2]"),
        ("int64[3]", "float32[?,?,?]"),
        ("int64[?]", "float32[...]"),
    ],
)
def test_a_rule_reads_as_much_of_a_value_as_is_known(reg, shape, expected):
    assert str(reg["Reshape"].infer("float32[n,6]", shape)[0]) == expected


def test_plans_are_keyed_on_the_value(reg):
    x, shape = np.arange(6, dtype="float32"), np.array([2, 3])
    for sizes in [(2, 3), (2, 3), (3, 2), (2, 3), (6, 1)]:
        shape[:] = sizes
        assert reg["Reshape"](x, shape).shape == sizes
    for sizes in [[2, 3], [2, 3], [3, 2], (3, 2), (2, 3), (2, 3), [np.int64(6)]]:
        assert reg["Reshape"](x, sizes).shape == tuple(sizes)
    with pytest.raises(opreg.OpregError):
        reg["Reshape"](x, [2.0, 3])
    with pytest.raises(opreg.InferError, match=r"value\(shape\) = \[4,2\]"):
        reg["Reshape"](x, [4, 2])


def test_a_built_kernel_keeps_to_its_value(reg):
    x = np.zeros(6, "float32")
    assert reg["Reshape"].build(x, "int64[2]")(x, [3, 2]).shape == (3, 2)
    with pytest.raises(opreg.ArgumentError, match=r"built for .*int64\[2\]=\[2,3\]"):
        reg["Reshape"].build(x, [2, 3])(x, [3, 2])


def test_an_attribute_takes_codes_and_bytes(reg):
    assert reg["Reshape"].infer("float32[1]", [1], to=11, mode=b"b")[0].dtype == "float64"
    with pytest.raises(opreg.ArgumentError, match=r"7 is not among its codes: 1 \(float32\)"):
        reg["Reshape"].infer("float32[1]", [1], to=7)


def test_the_keys_survive_being_written(reg, tmp_path):
    converted = reg.convert("yaml", folder=tmp_path)
    (tmp_path / "again.yaml").write_text(converted.text)
    again = opreg.Registry(packs=False)
    again.load(tmp_path / "again.yaml")
    assert again["Reshape"].definition == reg["Reshape"].definition
    assert again["Reshape"].definition.test.tolerance == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value(shape)", "value(S)", "S is none"),
        ("value(shape)", "value(shape[0])", "takes an input's name"),
        ("values: {x:", "values: {xx:", "did you mean 'x'"),
        ('[-0.5, "len(S)"]', "3", "are a range"),
        ("N < 3", "M < 3", "'M' is not bound"),
        ("{1: float32,", "{one: float32,", "a code is a whole number"),
    ],
)
def test_mistakes(tmp_path, old, new, message):
    (tmp_path / "op.yaml").write_text(RESHAPE.replace(old, new))
    with pytest.raises(opreg.DefinitionError, match=message):
        opreg.Registry(packs=False).load(tmp_path / "op.yaml")
