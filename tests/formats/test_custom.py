import json
from importlib.util import find_spec

import numpy as np
import pytest

import opreg
from support import ROOT, floats, python

ADD = {
    "func": np.add,
    "func_type": "pyfunc",
    "inputs": ["a", "b"],
    "outputs": ["y"],
    "out_shape": lambda a, b: a,
    "out_dtype": "float32",
}
F32, F16 = ("float32", "DefaultFormat"), ("float16", "NHWC")


def test_fixed_values_and_functions(reg):
    op = reg.register_custom("MyAdd", **ADD)
    assert reg.register_custom("MyAdd", **ADD) is op is reg["MyAdd"]
    assert str(op.infer("float32[n,2]", "float32[n,2]")[0]) == "float32[n,2]"
    np.testing.assert_array_equal(op(floats(3), floats(3)), floats(3) * 2)
    several = {
        "func": lambda x, k: (x.sum(), x * k),
        "inputs": ["x"],
        "outputs": ["total", "scaled"],
        "attrs": {"k": 2},
    }
    op = reg.register_custom("Two", **several, out_shape=((), (3,)), out_dtype=lambda x: (x, x))
    assert [y.tolist() for y in op(np.arange(3))] == [3, [0, 2, 4]]


def test_scalars_list_shapes_and_attribute_forms(reg):
    keys = {"func": lambda a, b, k, v: (a * b * k * v[1])[None], "out_shape": lambda a, b: [1] + a[:1]}  # noqa: RUF005
    op = reg.register_custom("Scale", **ADD | keys, attrs={"k": "float", "v": [1, 2.5]})
    assert op(np.float32([1, 2]), 2.0, k=2).tolist() == [[10, 20]]


def test_rows_limit_the_dtypes(reg):
    op = reg.register_custom("MyAdd", **ADD | {"out_dtype": lambda a, b: a}, dtype_format=[[F32] * 3, [F16] * 3])
    assert op.impls[0].rows == ((("float32", "ND"),) * 3, (F16,) * 3)
    assert op(floats(1, 2, 3, 4, dtype="float16"), floats(1, 2, 3, 4, dtype="float16")).shape == (1, 2, 3, 4)
    with pytest.raises(opreg.SelectionError, match="nearest"):
        op(floats(2), floats(2, dtype="float16"))


def test_an_output_named_as_an_input_updates_it(reg):
    a = np.ones(2, "float32")
    reg.register_custom("AssignAdd", **ADD | {"outputs": ["a"]})(a, a.copy())
    assert a.tolist() == [2, 2]


@pytest.mark.parametrize("out_dtype", ["float32", lambda x: x, lambda x: [x] * 3])
def test_a_dynamic_output_has_a_tensor_per_shape(reg, out_dtype):
    keys = {"inputs": ["x"], "outputs": [("rows", "dynamic")], "out_shape": lambda x: [x[1:]] * x[0]}
    op, x = reg.register_custom("Unstack", func=lambda x: tuple(x), out_dtype=out_dtype, **keys), floats(3, 2)
    np.testing.assert_array_equal(op.using(outputs=3)(x), x)
    with pytest.raises(opreg.InferError, match=r"has 2 outputs, but .* gave 3"):
        op.using(outputs=2)(x)


def test_a_cuda_source_is_for_the_gpu(reg):
    op = reg.register_custom("MyAdd", **ADD | {"func": f"{ROOT}/examples/cuda/center.cu:Center", "func_type": "aot"})
    assert op.impls[0].target == "gpu"


def test_an_aicpu_func_may_be_the_name_that_the_device_knows(reg):
    op = reg.register_custom("MyAdd", **ADD | {"func": "AddV2", "func_type": "aicpu"})
    assert op.using(target="ascend").build("float32[2]", "float32[2]").symbol == "AddV2"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"func_type": "pyfnuc"}, "did you mean 'pyfunc'"),
        ({"func": None}, "func is missing"),
        ({"func": 3}, "must be a function"),
        ({"func_type": "aot"}, "of the form file:Name"),
        ({"func_type": "julia", "func": "add.jl:add"}, "file.jl:Module:func"),
        ({"target": "TPU"}, "unknown target"),
        ({"func_type": "tbe", "target": "CPU"}, "Ascend only"),
        ({"inputs": "ab"}, "list of names"),
        ({"inputs": ["a", "a"]}, "twice"),
        ({"outputs": []}, "at least one"),
        ({"out_shape": None}, "out_shape is missing"),
        ({"out_dtype": None, "func_type": "aot", "func": "add.so:Add"}, "unless the library has InferType"),
        ({"infer_dtype": print}, "exactly one of out_dtype and infer_dtype"),
        ({"out_shape": ((1,), (2,))}, "gives 2 shapes"),
        ({"out_dtype": "flaot32"}, "did you mean 'float32'"),
        ({"dtype_format": [[F32] * 2]}, "row 1 of dtype_format needs 3 cells"),
        ({"dtype_format": [[F16] * 3]}, "no row of dtype_format has"),
        ({"dtype_format": [[F32, F32, ("float32", "NHCW")]]}, "unknown format"),
        ({"attrs": [("k", "int")]}, "an attribute is"),
        ({"options": 3}, "options must be a mapping"),
        ({"out_shpae": 1}, "did you mean 'out_shape'"),
    ],
)
def test_one_message_per_broken_rule(reg, change, words):
    with pytest.raises(opreg.DefinitionError, match=words) as caught:
        reg.register_custom("MyAdd", **ADD | change)
    assert [mistake.location.file for mistake in caught.value.mistakes] == [__file__]
    assert len(reg) == 0


def test_all_broken_rules_come_at_once(reg):
    with pytest.raises(opreg.DefinitionError) as caught:
        reg.register_custom("MyAdd", **ADD | {"func": None, "target": "TPU", "out_dtype": None})
    assert len(caught.value.mistakes) == 3


@pytest.mark.parametrize(
    ("func_type", "target", "backend", "imply_type"),
    [
        ("hybrid", "GPU", "akg", "AKG"),
        ("akg", None, "akg", "AKG"),
        ("tbe", None, "tbe", "TBE"),
        ("aicpu", None, "aicpu", "AiCPU"),
        ("pyfunc", None, "pyfunc", "CPU"),
        ("julia", None, "julia", "CPU"),
        ("aot", "GPU", "aot", "GPU"),
        ("aot", "Ascend", "aot", "BiSheng"),
    ],
)
def test_imply_type_follows_func_type(reg, func_type, target, backend, imply_type):
    op = reg.register_custom("MyAdd", **ADD | {"func": "add.py:M:add", "func_type": func_type, "target": target})
    assert (op.impls[0].backend, json.loads(op.render("op-info"))["imply_type"]) == (backend, imply_type)


@pytest.mark.skipif(not find_spec("mindspore"), reason="needs mindspore")
def test_the_record_is_the_one_that_mindspore_makes(reg):
    code = """
        import json, types
        from mindspore.ops import Custom, CustomRegOp, DataType as D
        for func_type, target in [("pyfunc", "CPU"), ("tbe", "Ascend"), ("hybrid", "GPU"), ("aicpu", "Ascend")]:
            info = CustomRegOp("Op").input(0, "a").input(1, "b", "optional").output(0, "y").target(target)
            info.attr("axis", "optional", "listInt", "1,2").attr("keep", "optional", "bool", "true")
            info.attr("k", "required", "float")
            info.dtype_format(*[D.F32_Default] * 3).dtype_format(*[D.F16_NHWC] * 3)
            custom = types.SimpleNamespace(uniq_name="Op", func_name="add", func_type=func_type)
            custom._get_imply_type = types.MethodType(Custom._get_imply_type, custom)
            print(json.dumps([func_type, Custom._reformat_reg_info(custom, info.get_op_info(), target)]))
    """
    records = [json.loads(line) for line in python(code).splitlines()]
    assert len(records) == 4
    attrs = [("axis", "optional", "listInt", [1, 2]), ("keep", "optional", "bool", True), ("k", "required", "float")]
    keys = {
        "inputs": ["a", ("b", "optional")],
        "attrs": attrs,
        "dtype_format": [[F32] * 3, [F16] * 3],
        "out_dtype": lambda a, b: a,
    }
    for func_type, record in records:
        op = opreg.Registry().register_custom("Op", **ADD | keys | {"func_type": func_type, "target": record["target"]})
        assert json.loads(op.render("op-info")) == record
