"""The JSON Schema takes what the reader takes, and refuses the usual slips."""

import pytest
from jsonschema import Draft7Validator

from format_support import AICPU_INI, INI, OP_DEF, loaded, record
from opreg.reading.yaml import read_documents
from opreg.writing.schema import json_schema
from support import RMS_NORM

VALIDATOR = Draft7Validator(json_schema())


def are_valid(text):
    return {VALIDATOR.is_valid(node.plain()) for node in read_documents(text.encode(), "", [])}


def test_sound_definitions_pass(write):
    Draft7Validator.check_schema(json_schema())
    files = [write("a.ini", INI + AICPU_INI), write("b.yaml", OP_DEF), record("Open", rows=[[["", ""]] * 3]), RMS_NORM]
    assert are_valid(RMS_NORM.read_text()) == are_valid(loaded(*files).convert("yaml").text) == {True}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("inputs:", "input:"),
        ("op: RmsNorm", ""),
        ("float64", "flaot64"),
        ("T[D]", "T"),
        ("type: float", "type: real"),
        ("default:", "defualt:"),
        ("backend: pyfunc", "priority: 1"),
        ("backend: pyfunc", "backend: pyfunc\n    formats: [{x: NCWH}]"),
    ],
)
def test_slips_are_refused_by_both(reg, write, old, new):
    text = RMS_NORM.read_text().replace(old, new)
    assert are_valid(text) == {False}
    assert any("there is no file" not in mistake.message for mistake in reg.check(write("a.yaml", text)).mistakes)
