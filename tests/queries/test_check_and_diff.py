"""Rows that can never be chosen, and changes that would break a caller."""

import pytest

from format_support import BLOCKED, F16, F32, I32, attr, lines, loaded, record

OP = """\
op: A
types: {T: [float16, float32]}
inputs: {x: "T[N]"}
attrs: {k: {type: int, default: 1, choices: [1, 2]}}
outputs: {y: "T[N]"}
impls: [{backend: x}]
"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lines(record(rows=[[F32] * 3, [F16] * 3, [F32] * 3])), "duplicate rows: row 3 repeats row 1"),
        (lines(record(rows=[[F16] * 3, [F16, F16, BLOCKED]])), "row 2 has the inputs of row 1"),
        (lines(record(rows=[[F16] * 3, [F16, F16, F32]])), "row 2 has the inputs of row 1"),
        (lines(record(), record()), "duplicate of the record on line 1"),
        (OP.replace("x}", "x, formats: [{x: NHWC}, {x: float16@NHWC}]}"), "row 2 is within row 1"),
        (
            OP + "---\n" + loaded(record("A", inputs=["x"], rows=[[I32] * 2])).convert("yaml").text,
            "does not take: row 1",
        ),
    ],
    ids=range(6),
)
def test_rows_that_are_never_chosen(reg, write, text, words):
    (mistake,) = reg.check(write("a.yaml" if text.startswith("op") else "a.config", text)).mistakes
    assert words in mistake.message


def test_an_attribute_may_choose_the_output(reg):
    cast = record(inputs=["x"], rows=[[F16, F32], [F16, I32]], attr=[attr("to", "Type")])
    findings = reg.check(cast)
    assert (findings.mistakes, len(findings.notes)) == ((), 1)


K = attr("k", "int", "1")
BASE = record(attr=[K])
WITH_BIAS = record(inputs=["a", "b", "bias"], attr=[K])
WITH_BIAS["inputs"][2]["paramType"] = "optional"


@pytest.mark.parametrize(
    ("new", "words", "breaking"),
    [
        ([BASE | {"dtype_format": BASE["dtype_format"][:1]}], "1 row removed: (float32, float32, float32)", True),
        ([BASE | {"dtype_format": [*BASE["dtype_format"], [I32] * 3]}], "1 row added", False),
        ([record(attr=[K, attr("n", "int")])], "required attribute n is added", True),
        ([record(attr=[K, attr("n", "int", "0")])], "optional attribute n is added", False),
        ([record(attr=[attr("k", "int", "2")])], "default from 1 to 2", True),
        ([record(attr=[attr("k", "float", "1")])], "type from int to float", True),
        ([record()], "attribute k is removed", True),
        ([record(inputs=["a", "b", "c"], attr=[K])], "required input c is added", True),
        ([WITH_BIAS], "optional input bias is added", False),
        ([record(inputs=["a", "other"], attr=[K])], "renamed other", False),
        ([BASE | {"kernel": "new"}], "kernel is set", False),
        ([BASE, record(imply_type="AiCPU")], "implementation is added", False),
        ([BASE, record("Other")], "op is added", False),
    ],
    ids=range(13),
)
def test_changes_to_records(new, words, breaking):
    (change,) = loaded(BASE).diff(loaded(new))
    assert (words in change.what, change.breaking) == (True, breaking), change


def test_what_is_gone_breaks_unless_another_record_has_it():
    twin, both = BASE | {"dynamic_shape": True}, loaded([BASE, record(imply_type="AiCPU"), record("Other")])
    assert [(change.subject, change.breaking) for change in both.diff(loaded(BASE))] == [
        ("implementation", True),
        ("op", True),
    ]
    assert [change.breaking for change in loaded([BASE, twin]).diff(loaded(twin))] == [False]


def test_order_and_spelling_are_no_change():
    respelt = lines(BASE | {"dtype_format": BASE["dtype_format"][::-1]}).replace("paramType", "param_type")
    assert loaded(BASE).diff(loaded(respelt.replace('"1"', '"+1"'))) == []


@pytest.mark.parametrize(
    ("old", "new", "breaking"),
    [
        ("[float16, float32]", "[float32]", True),
        ("[float16, float32]", "floating", False),
        ("[1, 2]", "[1]", True),
        ("[1, 2]", "[1, 2, 3]", False),
        ('y: "T[N]"', 'y: "T[2 * N]"', True),
        ("impls:", "requires: N > 0\nimpls:", True),
        ("impls:", "doc: More.\nimpls:", False),
        ("x}]", "x, formats: [{x: NHWC}]}]", True),
    ],
)
def test_changes_to_our_yaml(write, old, new, breaking):
    changes = loaded(write("old.yaml", OP)).diff(loaded(write("new.yaml", OP.replace(old, new))))
    assert {change.breaking for change in changes} >= {breaking}
    assert any(change.breaking for change in changes) == breaking


def test_rows_by_the_billion_are_compared_without_listing_them(write):
    def op(last):
        types = "".join(f"  T{n}: {last if n == 11 else 'real'}\n" for n in range(12))
        inputs = "".join(f"  x{n}: T{n}[]\n" for n in range(12))
        return loaded(write("a.yaml", f"op: A\ntypes:\n{types}inputs:\n{inputs}outputs: {{}}\nimpls: {{backend: x}}"))

    assert any(change.what.startswith("at least 5 rows removed") for change in op("real").diff(op("integer")))
