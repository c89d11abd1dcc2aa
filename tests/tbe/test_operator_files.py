"""Operator files as their authors write them: what they import, how they are called, and what they return."""

import json

import numpy as np
import pytest

import opreg
from opreg_tbe import check_supported
from opreg_tbe.calling import call
from opreg_tbe.dsl.builders import TBERegOp
from opreg_tbe.dsl.checks import CHECKS
from opreg_tbe.inference import logical_shape
from opreg_tbe.source import contents, snake_case
from support import floats, needs_compiler, opreg_cli

X = floats(2, 3, 4, 5)
REDUCE = """
    import te.lang.cce as tbe
    import te.platform as tbe_platform
    from impl.util.platform_adapter import para_check, shape_util, tvm
    from impl.util.util_select_op_base import gen_param, get_dynamic_param_in_json
    from mindspore.ops import DataType, TBERegOp, custom_info_register
    from te.utils.error_manager import error_manager_vector

    info = (
        TBERegOp("Mean").is_dynamic_format(True).attr("axis", "required", "listInt", "all")
        .input(0, "x", False, "required", "all").output(0, "y", False, "required", "all")
        .dtype_format(DataType.F16_None, DataType.F16_None).get_op_info()
    )

    def op_select_format(x, y, axis, kernel_name):
        slots = [gen_param(key, key, datatype="float16,float", format="ND,ND") for key in ("input0", "output0")]
        return get_dynamic_param_in_json(slots)

    @custom_info_register(info)
    @para_check.check_op_params(para_check.REQUIRED_INPUT, para_check.REQUIRED_OUTPUT,
                                para_check.REQUIRED_ATTR_LIST_INT, para_check.KERNEL_NAME)
    def mean(x, y, axis, kernel_name):
        assert tbe_platform.cce_conf.get_soc_spec("SOC_VERSION") == "Ascend910"
        assert not tbe_platform.api_check_support("te.lang.cce.vexp", "int32")
        if 0 in axis:
            error_manager_vector.raise_err_input_value_invalid(kernel_name, "axis", "not 0", axis)
        shape, axis = shape_util.shape_refine(list(x["shape"]), shape_util.axis_check(len(x["shape"]), axis))
        shape, axis = shape_util.simplify_axis_shape(shape, axis)
        data = tvm.placeholder(shape, dtype=x["dtype"])
        assert "format" not in data.op.attrs
        result = tbe.vmuls(tbe.sum(data, axis), 1 / shape_util.get_shape_size([shape[at] for at in axis]))
        tbe.cce_build_code(tbe.auto_schedule(result), {"name": kernel_name, "tensor_list": [data, result]})
"""


@needs_compiler
def test_from_an_unchanged_file_to_a_result(reg, write, tmp_path):
    definition = tmp_path / "mean.yaml"
    opreg_cli("convert", "--run", write("reduce.py", REDUCE), "-o", definition)
    op = reg[reg.load(definition)[0]].using(target="ascend")
    np.testing.assert_allclose(op(X, axis=[-1, 1]), X.mean((1, 3)), rtol=1e-5)  # float32 is only in the reply
    with pytest.raises(opreg.BuildError, match=r"reduce.py:25: RuntimeError: input value invalid: .*not 0, \[0\]"):
        op(X, axis=0)


@needs_compiler
def test_a_row_gives_the_dtype_that_a_rule_leaves_open(reg, write):
    impl = {"backend": "tbe", "func": f"{write('op.py', 'def op(): pass')}:op", "formats": [["float32", "int32"]]}
    ports = {"inputs": {"x": "float32[N]"}, "outputs": {"y": "U[N, 1]"}}
    reg.load({"op": "Op", "types": {"U": ["int8", "int32"]}, **ports, "impls": [impl]})
    assert list(map(str, reg["Op"].using(target="ascend").infer("float32[4]"))) == ["int32[4,1]"]


@pytest.mark.parametrize(
    ("inputs", "placeholders", "result", "format", "shape"),
    [
        (["[2,3,4]", "[1]"], [(24,), (1,)], (24,), "ND", (2, 3, 4)),
        (["[2,1]", "[3]"], [(2, 1), (1, 3)], (2, 3), "ND", (2, 3)),
        (["[1,3]"], [(1, 3)], (3,), "ND", (3,)),
        (["[]"], [(1,)], (1,), "ND", ()),
        (["[2,3,4,5]", "[3]"], [(2, 3, 4, 5), (1, 3, 1, 1)], (1, 3, 1, 1), "ND", (3,)),
        (["[2,3,4,5]"], [(2, 1, 4, 5, 16)], (2, 1, 4, 5, 16), "NC1HWC0", (2, 3, 4, 5)),
        (["[2,3,4,5]"], [(2, 1, 4, 5, 16)], (1, 1, 1, 1, 16), "NC1HWC0", None),  # C could be anything up to 16
        (["[2,3,4]"], [(6, 4)], (6,), "ND", None),  # it merged axes before it reduced
        (["[6]", "[2,3]"], [(6,), (6,)], (6,), "ND", None),
    ],
)
def test_shapes_without_a_rule(inputs, placeholders, result, format, shape):
    specs = [opreg.TensorSpec.parse(f"float32{text}@{format}") for text in inputs]
    assert logical_shape(result, opreg.TensorSpec("float32", None, format), specs, placeholders) == shape


@needs_compiler
def test_an_operator_in_a_package_that_imports_cann(reg, write, tmp_path, monkeypatch):
    write("my_operators/__init__.py", "import te")
    write("my_operators/factors.py", "FACTOR = 3")
    write("my_operators/asyncio.py", "raise SystemExit('an operator, not the standard module')")
    source = """
        from tbe import dsl, tvm
        from .factors import FACTOR

        def triple(x, y, kernel_name):
            data = tvm.placeholder(x["shape"], x["dtype"])
            result = dsl.vmuls(data, FACTOR)
            name = kernel_name if x["shape"] != [1] else "triple"
            dsl.build(dsl.auto_schedule(result), {"name": name, "tensor_list": [data, result]})
    """
    write("my_operators/queue.py", source)
    monkeypatch.syspath_prepend(tmp_path)
    impl = {"backend": "tbe", "func": "my_operators.queue:triple"}
    reg.load({"op": "Op", "inputs": {"x": "float32[*S]"}, "outputs": {"y": "float32[*S]"}, "impls": [impl]})
    op = reg["Op"].using(target="ascend")
    np.testing.assert_array_equal(op(X), 3 * X)
    with pytest.raises(opreg.BuildError, match="builds 'triple', and a device would look for its kernel_name"):
        op(floats(1))


def test_a_hook_may_answer_with_a_numpy_bool(write):
    file = write("op.py", "import numpy\ndef check_supported(kernel_name): return numpy.all([1])")
    assert check_supported(json.dumps({"impl_path": str(file), "op_info": {"name": "op", "kernel_name": "k"}})) is True


@pytest.mark.parametrize(
    ("function", "values", "arguments"),
    [
        (lambda a=1, b=2, kernel_name="": (a, b), [None, 5], (1, 5)),
        (lambda a, b, kernel_name: (a, b), [None, None], (None, None)),
        (lambda a, kernel_name="": (a,), [4, None], (4,)),
        (CHECKS["check_input_type"](float, str)(lambda a=1, kernel_name="": (a,)), [None], (1,)),
    ],
)
def test_attributes_with_no_value(function, values, arguments):
    attrs = [{"name": "a", "valid": value is not None, "value": value} for value in values]
    assert call(function, {"attrs": attrs, "kernel_name": "k"}) == arguments


def test_the_limit_of_a_shape_rule_is_for_each_size():
    CHECKS["check_shape_rule"]([8, 8], max_shape_num=8)
    with pytest.raises(RuntimeError, match="sizes of 1 to 8"):
        CHECKS["check_shape_rule"]([9], max_shape_num=8)


def test_a_setter_without_a_value():
    record = TBERegOp("Op").dynamic_shape().is_dynamic_format().partial_flag().compute_cost().get_op_info()
    keys = ("dynamic_shape", "is_dynamic_format", "partial_flag", "compute_cost")
    assert [record[key] for key in keys] == [False, False, True, 10]


@pytest.mark.parametrize(
    ("source", "used"),
    [
        ("import te.lang.cce as tbe\ntbe.matmul", "te.lang.cce.matmul"),
        ("from tbe import dsl\ndsl.gemm", "tbe.dsl.gemm"),
        ("from tbe.dsl import conv", "tbe.dsl.conv"),
        ("from impl.util.platform_adapter import tik", "TIK"),
        ("import numpy as np\nnp.matmul", None),
    ],
)
def test_what_needs_a_device_is_seen_under_any_name(write, source, used):
    assert contents(write("op.py", source)).device_only == used


def test_a_function_is_named_after_its_op():
    assert list(map(snake_case, ["Conv2DBackpropInput", "ReLUGrad"])) == ["conv2d_backprop_input", "re_lu_grad"]
