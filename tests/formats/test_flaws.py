"""Each kind of flaw is reported with its line, and the rest still loads."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opreg
from format_support import (
    AICPU_INI,
    ALL_FILES,
    BLEND,
    BLOCKED,
    F16,
    F32,
    FILES,
    INI,
    MSOPGEN,
    OP_DEF,
    as_cann_json,
    attr,
    flaws,
    lines,
    loaded,
    names,
    record,
    rows,
)
from opreg_formats.plugin import opreg_read

SOUND = record("Sound")
SOUND_INI = "[Sound]\ninput0.name=x\n"
SOUND_DEF = "sound:\n  args: {}\n  returns: {y: {dtype: tensor}}\n"
FLAWED = {
    "not JSON": ("a.config", lines(BLEND, '{"op_name": "Cut', SOUND), 2, "not valid JSON"),
    "first line not JSON": ("a.config", lines("# records", SOUND), 1, "not valid JSON"),
    "stray bracket": ("a.config", lines(SOUND, "[", BLEND), 2, "not valid JSON"),
    "line of a list": ("a.config", lines("[", SOUND, '{"op_name": "Cut', "]"), 3, "not valid JSON"),
    "not a record": ("a.config", lines(SOUND, "[1]"), 2, "must be a JSON object"),
    "no name": ("a.config", lines(SOUND, {"inputs": []}), 2, "no op_name"),
    "bad name": ("a.config", lines(SOUND, record("<b>")), 2, "cannot be an op's name"),
    "repeated key": ("a.config", lines(SOUND, json.dumps(BLEND)[:-1] + ', "attr": []}'), 2, "'attr' is repeated"),
    "ragged row": ("a.config", lines(SOUND, record(rows=[[F32] * 3, [F16] * 2])), 2, "row 2 is left out: ragged"),
    "dtype": ("a.config", lines(SOUND, record(rows=[[["flaot16", ""]] * 3])), 2, "did you mean 'float16'"),
    "format": ("a.config", lines(SOUND, record(rows=[[BLOCKED, BLOCKED, ["int8", "NC1HW"]]])), 2, "unknown format"),
    "default": ("a.config", lines(SOUND, record(attr=[attr("k", "int", "1.5")])), 2, "default of k has the wrong type"),
    "attr type": ("a.config", lines(SOUND, record(attr=[attr("k", "0,1")])), 2, "unknown attribute type"),
    "repeated port": ("a.config", lines(SOUND, record(inputs=["a", "a"])), 2, "called a_2"),
    "misspelt key": ("a.config", lines(SOUND, BLEND).replace("defaultValue", "defualtValue"), 2, "'defaultValue'?"),
    "ini field": ("a.ini", SOUND_INI + "input0.dtpye=int8\n", 3, "did you mean 'dtype'"),
    "ini group": ("a.ini", SOUND_INI + "inptu0.dtype=int8\n", 3, "is no inputN"),
    "yaml kind": ("a.yaml", SOUND_DEF.replace("tensor", "tensr"), 3, "unknown dtype 'tensr'"),
    "too deep": ("a.config", lines(SOUND, "[" * 100_000), 2, "nested too deep"),
    "deep facts": ("a.config", lines(SOUND, record(more=json.loads("[" * 40 + "]" * 40))), 2, "nested more than"),
    "too wide": ("a.config", lines(SOUND, record(inputs=[f"x{n}" for n in range(1100)])), 2, "more than 1024"),
    "ini section": ("a.ini", INI + SOUND_INI + INI, 28, "section is repeated"),
    "ini key": ("a.ini", INI + "op.pattern=reduce\n" + SOUND_INI, 26, "repeated from line 24"),
    "ini line": ("a.ini", SOUND_INI + "input0.dtype\n", 3, "expected group.field=value"),
    "ini header": ("a.ini", SOUND_INI + "[Open\ninput0.name=z\n", 3, "read as a header"),
    "ini orphan": ("a.ini", "input0.name=z\n" + SOUND_INI, 1, "before any"),
    "ini gap": ("a.ini", SOUND_INI + "input2.name=z\n", 3, "no input1"),
    "ini columns": ("a.ini", INI.replace("b\ninput1.dtype=", "b\ninput1.dtype=int8,") + SOUND_INI, 8, "ragged"),
    "ini lone format": ("a.ini", INI.replace("NC1HWC0,ND", "ND", 1) + SOUND_INI, 3, "1 format for 2 rows"),
    "ini dtype": ("a.ini", AICPU_INI.replace("DT_QINT8", "DT_COMPLEXT64") + SOUND_INI, 5, "'DT_COMPLEXT64'"),
    "ini default": ("a.ini", INI.replace("[0, 1]", "[0, x]") + SOUND_INI, 22, "wrong type"),
    "ini flag": ("a.ini", INI.replace("flag=true", "flag=ture") + SOUND_INI, 23, "expected bool"),
    "ini unlisted": ("a.ini", INI.replace("weight,axes", "axes") + SOUND_INI, 16, "missing from attr.list"),
    "cann json": ("a.json", as_cann_json(SOUND_INI + AICPU_INI.replace("DT_QINT8", "DT_X")), 5, "'DT_X'"),
    "msopgen": ("a.json", MSOPGEN.replace("Blend", "Sound").replace('"float"\n', '"flot"\n', 1), 12, "'flot'"),
    "yaml key": ("a.yaml", SOUND_DEF + "  returns: {z: {dtype: tensor}}\n", 4, "given twice"),
    "yaml syntax": ("a.yaml", "cut:\n  args: {x: [\n" + SOUND_DEF, 3, "not valid YAML"),
    "yaml default": ("a.yaml", SOUND_DEF + OP_DEF.replace("1e-5", "tiny"), 14, "default of eps"),
}


@pytest.mark.parametrize("kind", FLAWED)
def test_a_flaw_is_reported_and_the_rest_loads(reg, write, kind):
    name, text, line, words = FLAWED[kind]
    path = write(name, text)
    with pytest.warns(opreg.FlawWarning, match=f"{name}:{line}: "):
        assert "Sound" in reg.load(path.parent)
    ((found_line, message),) = flaws(reg)
    assert (found_line, words in message) == (line, True), message
    assert set(reg.flaws) <= set(opreg.Registry(packs=False).check(path).mistakes)


def test_what_a_flaw_leaves(write):
    ragged = loaded(record(rows=[[F32] * 3, [F16] * 2]))["Blend"]
    assert rows(ragged.impls[0]) == ["float32 float32 float32"]
    renumbered = loaded(write("a.ini", AICPU_INI + "output0.name=z\noutput0.type=DT_BOOL\n"))["Pick"]
    assert (names(renumbered.outputs), rows(renumbered.impls[0])[0]) == (["y", "z"], "float32 int32 float32 bool")


def test_other_files_are_passed_over(reg, write):
    others = {
        "pytest.ini": "[pytest]\naddopts = -q\n",
        "adjustments.json": '{"Blend": {"ksize": "kernel_size"}}',
        "fused.json": '{"composite": true, "op": "F", "op_desc": [], "input_desc": [], "output_desc": []}',
        "compose.yaml": "services:\n  a:\n    args: [1]\n",
        "template.yaml": "{{ if x }}\n  a: [",
        "README.md": 'Each has an "op_name".',
    }
    paths = {name: write(name, text) for name, text in others.items()}
    del others["fused.json"]  # which is some other plugin's, if any's
    assert "Blend" in loaded(write("blend.ini", INI).parent)
    assert {str(paths[name]) for name in others} <= set(loaded(paths["README.md"].parent).passed_over)
    assert "F" not in [op.name for op in loaded(paths["README.md"].parent).find(backend="tbe")]
    with pytest.raises(opreg.DefinitionError, match="no op definitions"):
        reg.load(paths["adjustments.json"])


_SCRAPS = st.sampled_from(
    [*'[]{}:,="\n .-0', "null", "true", "[]", "{}", '""', "1e999", "\\ud800", "\0", "DT_", "[A]\n"]
)
_VALUES = st.sampled_from([None, True, 0, 1.5, "", "x", "optional", [], [None], [[]], [["", 1]], {}, {"a": 1}])


def survives(data, name):
    """The reader is called directly, since the core would report its crash as a flaw."""
    source = opreg.Source(name, Path(), name, named=True, data=data.encode())
    for document in opreg_read(source) or ():
        reg = opreg.Registry(packs=False)
        try:
            reg.load(document.data)
        except opreg.DefinitionError:
            continue
        for format in ("yaml", "op-info", "ini", "msopgen"):
            assert reg.convert(format).text


@given(st.sampled_from(sorted(ALL_FILES)), st.data())
def test_damaged_text_never_crashes_a_reader(name, data):
    text = ALL_FILES[name]
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(_SCRAPS) + text[at + data.draw(st.integers(0, 8)) :]
    survives(text, name)


@given(st.sampled_from(sorted(name for name in FILES if name.endswith(".json"))), st.data())
def test_a_wrong_value_anywhere_never_crashes_a_reader(name, data):
    root = holder = json.loads(FILES[name])
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 4))):
            break
        holder = holder[key]
    holder[key] = data.draw(_VALUES)
    survives(json.dumps(root), name)
