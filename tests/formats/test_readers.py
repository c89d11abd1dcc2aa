"""Each format loads whole, however it is spelt and saved."""

import pytest

import opreg
from format_support import (
    AICPU_INI,
    ALL_FILES,
    BLEND,
    FILES,
    INI,
    OLD_SPELLING,
    OP_DEF,
    loaded,
    names,
    record,
    rows,
)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_op(write, name):
    reg = loaded(write(name, FILES[name]).parent)
    op, (impl,) = reg["Blend"], reg["Blend"].impls
    assert [(port.name, port.optional) for port in op.inputs + op.outputs] == [("a", False), ("b", True), ("y", False)]
    assert list(map(str, op.attrs)) == ["weight: float", "axes: list[int] = (0, 1)"]
    assert (impl.backend, impl.target) == ("tbe", "ascend")
    assert rows(impl) == [" ".join(["float16@NC1HWC0"] * 3), "float32 float32 float32"]
    assert reg.flaws == []


@pytest.mark.parametrize("given", [BLEND, [BLEND], OLD_SPELLING], ids=["dict", "list", "text"])
def test_a_record_loads_from_python(reg, given):
    assert reg.load(given) == reg.load(given) == ["Blend"]
    assert len(reg["Blend"].impls) == 1


@pytest.mark.parametrize("given", [3, {"op_name": object()}])
def test_what_is_neither_path_nor_data(reg, given):
    with pytest.raises(opreg.ArgumentError, match="expected a path"):
        reg.load(given)


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n").rstrip()).encode(),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", ALL_FILES)
def test_files_as_people_save_them(write, name, how):
    path = write(name, ALL_FILES[name])
    (clean,) = loaded(path)
    path.write_bytes(SAVED[how](ALL_FILES[name]))
    reg = loaded(path.rename(path.with_name(name.upper())).parent)
    assert ([op.definition for op in reg], reg.flaws) == ([clean.definition], [])


def test_an_ini_as_people_type_it(write):
    pairs = (line.partition("=") for line in INI.splitlines()[1:])
    styles = ['{}="{}" ; why', "  {} = {}  # why", "; why\n{}={}"]
    typed = [styles[at % 3].format(key.upper(), value) for at, (key, _, value) in enumerate(pairs)]
    reg = loaded(write("typed.ini", "\n".join(["[ Blend ] ; why", *typed])))
    assert (reg["Blend"].definition, reg.flaws) == (loaded(write("a.ini", INI))["Blend"].definition, [])


def test_facts_have_one_name_in_every_spelling(write):
    base = record(op_pattern="broadcast")
    base["inputs"][0]["reshape_type"] = "NC"
    for source in (
        base | {"dynamic_shape": True},
        base | {"dynamicShapeSupport": True},
        write("a.ini", INI.replace("dtype=", " DTYPE = ")),
    ):
        (impl,) = loaded(source)["Blend"].impls
        assert (impl.pattern, impl.facts["dynamic_shape"]) == ("broadcast", True)
        assert impl.signature.inputs[0].facts["reshape_type"] == "NC"


def test_backends_keep_their_names():
    reg = loaded([record(imply_type=name) for name in ("AICPU", "AiCPU", "CPU", "AutoDiff")])
    assert [impl.backend for impl in reg["Blend"].impls] == ["aicpu", "aicpu", "cpu", "autodiff"]
    assert reg.find(backend="AutoDiff") == reg.find(backend="CPU", target="cpu") == [reg["Blend"]]


def test_columns_open_cells_and_references():
    by_columns = record("A", inputs=["x"], outputs=["x"], rows=[])
    for slot in by_columns["inputs"] + by_columns["outputs"]:
        slot |= {"dtype": ["float16", "float"], "format": ["FracZ", "DefaultFormat"]}
    reg = loaded([by_columns, record("B", inputs=["x"], rows=[[["float16", ""]] * 2, [["", ""]] * 2])])
    assert rows(reg["A"].impls[0]) == ["float16@FRACTAL_Z float16@FRACTAL_Z", "float32 float32"]
    assert reg["A"].outputs[0].inplace == "x"
    assert reg["B"].impls[0].rows == ((("float16", ""),) * 2, (("", ""),) * 2)


def test_aicpu_sections_list_sets(write):
    op = loaded(write("pick.ini", AICPU_INI))["Pick"]
    assert (op.impls[0].backend, op.inputs[0].variadic, op.impls[0].facts["kernel_so"]) == ("aicpu", True, "libpick.so")
    assert rows(op.impls[0]) == [f"{x} {index} float32" for x in ("float32", "qint8") for index in ("int32", "int64")]


def test_sets_with_too_many_rows_to_list(write):
    types = "DT_INT8,DT_INT16,DT_INT32,DT_INT64"
    text = "[Wide]\n" + "".join(f"input{at}.name=x{at}\ninput{at}.type={types}\n" for at in range(20))
    (impl,) = loaded(write("wide.ini", text))["Wide"].impls
    with pytest.warns(UserWarning, match="too many to list"):
        assert len(impl.rows) == 4
    assert len(impl.patterns[0].types) == 20


def test_msopgen_variants(write):
    def load(*tensors):
        slots = [{"name": f"x{at}", **keys} for at, keys in enumerate(tensors)]
        return rows(loaded({"op": "A", "input_desc": slots[:1], "output_desc": slots[1:]})["A"].impls[0])

    assert load({"type": ["I8_NHWC", "F16_5HD"]}) == ["int8@NHWC", "float16@NC1HWC0"]
    assert load({"type": ["fp16", "bf16"], "format": "ND"}) == ["float16", "bfloat16"]
    assert load({"type": "IndexNumberType", "format": ["ND"]}) == ["int32", "int64"]
    sets = {"data_type_list": ["fp16", "fp32"], "format_list": ["ND", "ND"]}
    assert load(sets, {"type": ["int8"], "format": ["NHWC"]}) == ["float16 int8@NHWC", "float32 int8@NHWC"]


def test_op_def_yaml(write):
    write("deprecated/soft_clip_method.yaml", OP_DEF.replace("eps", "epsilon"))
    write("doc/soft_clip_doc.yaml", "soft_clip:\n  description: |\n    Args:\n    Returns:\n")
    reg = loaded(write("yaml/soft_clip_op.yaml", OP_DEF).parents[1])
    op = reg["soft_clip"]
    assert (names(reg), op.name, len(reg.passed_over)) == (["DeprecatedSoftClip", "SoftClip"], "SoftClip", 1)
    assert [(p.name, p.variadic, p.optional) for p in op.inputs] == [("input", False, False), ("limits", True, True)]
    assert {attr.name: attr.default for attr in op.attrs} == {
        "eps": 1e-5, "window": (2, 3), "mode": "soft", "kind": "int32", "op": None,
    }  # fmt: skip
    assert (op.outputs[0].inplace, op.impls[0].facts["op_def"]) == ("input", {"dispatch": {"enable": True}})
