"""What is written reads back equal, or the difference is listed."""

import json
from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opreg
from format_support import AICPU_INI, INI, MSOPGEN, OP_DEF, attr, lines, loaded, record, rows
from support import RMS_NORM, python

SUFFIXES = {"yaml": "yaml", "op-info": "config", "ini": "ini", "cann-json": "json", "msopgen": "json"}


def definitions(reg):
    return [op.definition for op in reg]


@pytest.mark.parametrize(
    ("name", "text", "own"),
    [("a.ini", INI, "ini"), ("a.ini", INI, "cann-json"), ("a.json", MSOPGEN, "msopgen"), ("a.yaml", OP_DEF, "yaml")],
    ids=range(4),
)
def test_a_format_and_our_yaml_hold_all_of_its_files(write, name, text, own):
    reg = loaded(write(name, text))
    for format in (own, "yaml"):
        text, losses = reg.convert(format)
        assert losses == []
        assert definitions(loaded(write(f"out.{SUFFIXES[format]}", text))) == definitions(reg)


def test_our_yaml_keeps_rules_and_finds_its_kernels_from_elsewhere(tmp_path, write):
    extra = """
        op: vendor::Split
        doc: "Two lines:\\n  1e-6"
        aliases: [Cut]
        types: {T: floating}
        inputs: {x: {type: "T[N]", doc: "no"}}
        attrs: {parts: {type: int, default: 2, choices: [2, 4]}, tag: {type: str, default: "1e-6"}, kind: dtype}
        outputs: {ys: {type: "kind[N // parts]", variadic: true, count: parts}}
        impls:
          - {backend: x, types: {T: [float16, float32]}, formats: [{x: NHWC}, {x: float16, ys: int8}], priority: 2}
    """
    reg = loaded(RMS_NORM, write("extra.yaml", extra))
    text, losses = reg.convert("yaml", folder=tmp_path)
    again = loaded(write("out.yaml", text))
    assert (losses, definitions(again)) == ([], definitions(reg))
    assert again.check(tmp_path / "out.yaml").mistakes == ()


def test_what_a_format_cannot_hold_is_listed(write):
    lost = "\n".join(map(str, loaded(RMS_NORM).convert("ini").losses))
    for words in (
        "doc is removed",
        "x changes shape",
        "D > 0 is removed",
        "func is removed",
        "implementation is removed",
    ):
        assert words in lost
    exact = record(
        imply_type="AiCPU", inputs=["x"], rows=[[[dtype, "DefaultFormat"]] * 2 for dtype in ("int8", "bool")]
    )
    assert "2 rows added" in str(loaded(exact).convert("ini").losses)
    text, losses = loaded(record(attr=[attr("tag", "str", "a\n[Other]")])).convert("ini")
    assert "Other" not in text
    assert "changes its default" in str(losses)


def test_a_python_function_has_no_text(reg):
    reg.op("Same", inputs={"x": "int8[N]"}, outputs={"y": "int8[N]"}, backend="pyfunc")(lambda x: x)
    assert [loss.what[:15] for loss in reg.convert("yaml").losses] == ["func is removed"]


def test_an_op_with_no_implementation_is_a_prototype(write):
    reg = loaded(write("a.yaml", "op: A\ntypes: {T: [int8, float16]}\ninputs: {x: 'T[N]'}\noutputs: {y: 'T[N]'}"))
    assert json.loads(reg.convert("msopgen").text)[0]["output_desc"][0]["type"] == ["int8", "fp16"]
    with pytest.raises(opreg.ArgumentError, match="did you mean 'msopgen'"):
        reg.convert("msopgn")


def test_aicpu_sections_stay_such(write):
    reg = loaded(write("a.ini", AICPU_INI))
    text, losses = reg.convert("ini")
    assert set(AICPU_INI.splitlines()) <= set(text.splitlines())
    assert losses == []


_CELLS = st.tuples(st.sampled_from(["float16", "float32", "int64", "bfloat16"]), st.sampled_from(["ND", "FRACTAL_NZ"]))
_DEFAULTS = {
    "int": st.integers(-9, 9),
    "float": st.floats(allow_nan=False),
    "bool": st.booleans(),
    "str": st.text("ab1e-", min_size=1),
    "listInt": st.lists(st.integers(-9, 9)),
    "listListInt": st.lists(st.lists(st.integers(0, 3))),
    "listStr": st.lists(st.sampled_from(["a", "1"])),
    "Type": st.sampled_from(["int8", "float32"]),
}


@settings(max_examples=40)
@given(st.data())
def test_any_ai_core_record_survives_every_format(tmp_path_factory, data):
    inputs = [f"x{at}" for at in range(data.draw(st.integers(0, 3)))]
    table = data.draw(st.lists(st.lists(_CELLS, min_size=len(inputs) + 1, max_size=len(inputs) + 1), max_size=4))
    types = data.draw(st.lists(st.sampled_from(list(_DEFAULTS)), unique=True, max_size=4))
    attrs = [attr(type_.lower(), type_, "?") | {"defaultValue": data.draw(_DEFAULTS[type_])} for type_ in types]
    reg = loaded(record(inputs=inputs, rows=table, attr=attrs))
    op, folder = reg["Blend"], tmp_path_factory.mktemp("out")
    assert reg.flaws == []
    for format, suffix in SUFFIXES.items():
        text, losses = reg.convert(format)
        (folder / f"a.{suffix}").write_text(text)
        again = loaded(folder / f"a.{suffix}")["Blend"]
        assert (str(again.definition.signature), rows(again.impls[0])) == (
            str(op.definition.signature),
            rows(op.impls[0]),
        )
        assert {loss.subject for loss in losses} <= {"setting"}


@pytest.mark.skipif(not find_spec("mindspore"), reason="needs mindspore")
def test_op_info_is_what_mindspore_s_builders_make(write):
    code = """
        import importlib, json
        r = importlib.import_module("mindspore.ops.op_info_register")
        D = r.DataType
        tbe = r.TBERegOp("Blend").kernel_name("blend").dynamic_shape(True).op_pattern("broadcast")
        tbe.attr("weight", "required", "float", "all").attr("axes", "optional", "listInt", "all", "0,1")
        tbe.input(0, "a", None, "required", reshape_type="NC").input(1, "b", None, "optional")
        tbe.output(0, "y", None, "required").dtype_format(*[D.F16_5HD] * 3).dtype_format(*[D.F32_Default] * 3)
        full = r.TBERegOp("Full").fusion_type("ELEMWISE").binfile_name("f.so").partial_flag().compute_cost(0)
        full.input(0, "x", False, "dynamic", "all", "optional").output(0, "y", True, "required", "all")
        full.attr("eps", "optional", "float", "all", "0.00001").is_dynamic_format(True).real_input_index([0])
        full.dtype_format(D.None_None, D.F16_None)
        builders = [tbe, full]
        for builder in (r.AiCPURegOp("A"), r.CpuRegOp("B"), r.AkgGpuRegOp("C"), r.CustomRegOp("D").target("CPU")):
            builder.input(0, "x", "required").output(0, "x").dtype_format(D.I64_Default_Tuple, D.I64_Default)
            builders.append(builder.attr("k", *["optional"] * (builder.op_name in "CD"), "int"))
        for builder in builders:
            print(json.dumps(builder.get_op_info()))
    """
    made = list(map(json.loads, python(code).splitlines()))
    by_way_of_yaml = loaded(write("a.yaml", loaded(write("a.config", lines(*made))).convert("yaml").text))
    assert list(map(json.loads, by_way_of_yaml.convert("op-info").text.splitlines())) == made
    assert json.loads(loaded(write("blend.ini", INI)).convert("op-info").text) == made[0]
