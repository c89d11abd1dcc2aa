"""The outputs of records, which have no rule."""

import pytest

import format_support
import opreg
from opreg_aicpu.node_def_pb2 import NodeDef

FLOATS, INDICES = "DT_FLOAT,DT_FLOAT16,DT_DOUBLE", "DT_INT32,DT_INT64"


@pytest.fixture
def section(reg, write):
    def load(name, inputs, outputs):
        lines = [f"[{name}]", "opInfo.kernelSo=libmine.so", "opInfo.functionName=RunCpuKernel"]
        for side, sets in (("input", inputs), ("output", outputs)):
            lines += [f"{side}{at}.name={side[0]}{at}\n{side}{at}.type={own}" for at, own in enumerate(sets)]
        reg.load(write("op.ini", "\n".join(lines)))
        return reg[name].using(target="ascend")

    return load


@pytest.fixture
def record(reg):
    def load(name, inputs, outputs, rows, **attrs):
        rows = [[[dtype, "DefaultFormat"] for dtype in row.split()] for row in rows]
        attrs = [{"name": key, "type": type_} for key, type_ in attrs.items()]
        reg.load(format_support.record(name, "AiCPU", inputs, outputs, rows, attrs))
        return reg[name].using(target="ascend")

    return load


def output_dtypes(op, *inputs, **attrs):
    """Selection, inference and the NodeDef must all say the same."""
    dtypes = [spec.dtype for spec in op.select(*inputs, **attrs).outputs]
    assert [spec.dtype for spec in op.infer(*inputs, **attrs)] == dtypes
    text = op.build(*inputs, **attrs).artifacts["node_def.txt"].decode()
    assert all(f"# output {at}: {dtype}[...]" in text for at, dtype in enumerate(dtypes))
    return dtypes


def test_an_output_follows_the_inputs_that_have_its_set(section):
    op = section("Pick", [FLOATS, INDICES, INDICES], [FLOATS, INDICES])
    assert output_dtypes(op, "float64[3]", "int64[2]", "int64[2]") == ["float64", "int64"]
    assert op.build("float64[3]", "int64[2]", "int64[2]").library == "libmine.so"


@pytest.mark.parametrize(
    ("name", "inputs", "output", "given"),
    [
        ("Cast", [FLOATS], FLOATS, ["float16[3]"]),
        ("ArgMin", [FLOATS, INDICES], INDICES, ["float16[3]", "int32[]"]),
        ("Mul", [FLOATS, FLOATS], FLOATS, ["float16[3]", "float32[3]"]),
        ("Eye", [], FLOATS, []),
    ],
)
def test_a_free_choice_is_not_guessed_and_the_cure_works(section, define, name, inputs, output, given):
    with pytest.raises(opreg.InferError, match=r'`outputs: \{o0: "DTYPE\[\.\.\.\]"\}`, where DTYPE is \w+32 or'):
        section(name, inputs, [output]).build(*given)
    ports, dtype = {f"i{at}": spec for at, spec in enumerate(given)}, "float64" if output == FLOATS else "int64"
    op = define(f"{{op: {name}, inputs: {ports}, outputs: {{o0: '{dtype}[...]'}}}}").using(target="ascend")
    assert output_dtypes(op, *given) == [dtype]


@pytest.mark.parametrize(("type_", "value"), [("Type", "int64"), ("str", "int64"), ("int", 9)])
def test_an_attribute_names_the_dtype(record, type_, value):
    op = record("Cast", "x", "y", ["float16 int8", "float16 int64", "float32 int8"], dst_type=type_)
    assert output_dtypes(op, "float16[3]", dst_type=value) == ["int64"]
    with pytest.raises(opreg.SelectionError, match=r"dst_type asks for int64, but .* are only int8"):
        op.build("float32[3]", dst_type=value)


def test_an_attribute_speaks_only_for_the_open_output(record):
    op = record("ListDiff", "x", "yz", ["int64 int64 int32", "int64 int64 int64"], out_idx="Type")
    assert output_dtypes(op, "int64[3]", out_idx="int32") == ["int64", "int32"]
    with pytest.raises(opreg.InferError, match="or the attribute out_idx may name the dtype"):
        op.build("int64[3]")


def test_a_record_with_no_tensors(record):
    kernel = record("InitData", "", "", [], queue_name="str").build(queue_name="q")
    node = NodeDef.FromString(kernel.artifacts["node_def"])
    assert (node.op, node.attrs["channel_name"].s, kernel.input_sizes, kernel.output_sizes) == (
        "InitData",
        b"q",
        [],
        [],
    )
