"""`like:` and `template:`."""

import pytest

import opreg

FAMILY = """
template: Unary
types: {T: [float32]}
inputs: {x: "T[*S]"}
outputs: {y: "T[*S]"}
requires: [len(S) > 0]
impls: [{backend: pyfunc, func: "numpy:$op"}]
---
op: maths::sin
like: Unary
aliases: sine
---
op: round
LIKE: [Unary, maths::sin]
types: {T: [float64]}
attrs: {decimals: int}
requires: [decimals >= 0]
impls: [{backend: akg, func: "numpy:$op"}]
"""


@pytest.mark.parametrize("index", [False, True])
def test_an_op_takes_what_earlier_documents_say(write, index):
    path = write("ops.yaml", FAMILY)
    for _ in range(2):  # the second time, from the index
        reg = opreg.Registry(packs=False, index=index)
        assert len(reg.load(path)) == 2
        sine, rounding = reg["sine"].definition, reg["round"].definition
        assert reg["sine"]([0.0]).dtype == "float32"
        assert [impl.options["func"] for impl in sine.impls + rounding.impls] == ["numpy:sin", *["numpy:round"] * 2]
        assert list(map(str, rounding.signature.requires)) == ["len(S) > 0", "decimals >= 0"]
        assert (rounding.signature.types, rounding.aliases) == ({"T": ("float64",)}, ())


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (FAMILY.replace("like: Unary", "like: Unray"), 9, "did you mean 'Unary'"),
        (FAMILY.replace("like: Unary", "like: round"), 9, "no op or template 'round' comes before"),
        (FAMILY.replace('y: "T[*S]"', 'y: "T[*S"'), 4, "is not a type"),
        (FAMILY.replace("requires: [len", "require: [len"), 5, "unknown key 'require'"),
        (FAMILY.replace("template: Unary", "template: Unary\nop: Both"), 1, "not both"),
    ],
)
def test_a_mistake_is_reported_once_where_it_is_written(reg, write, text, line, words):
    found = [mistake for mistake in reg.check(write("ops.yaml", text)).mistakes if words in mistake.message]
    assert [mistake.location.line for mistake in found] == [line]


def test_sharing_has_a_limit(reg, write):
    text = f"template: Big\nrequires: [{'1, ' * 20_000}]\n" + "---\ntemplate: Copy\nlike: Big\n" * 60 + "---\nop: A\n"
    with pytest.raises(opreg.DefinitionError, match="more than 1000000 values"):
        reg.load(write("ops.yaml", text))
