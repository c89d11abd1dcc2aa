"""NodeDef messages, against bytes that real kernels have run and against CANN's own descriptors."""

import json

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

import opreg
from format_support import record
from opreg_aicpu import node_def_pb2
from opreg_aicpu.node_def_pb2 import NodeDef
from support import opreg_cli

X, Y = {"x": "float32[*S]"}, {"y": "float32[*S]"}
MUL = "12034d756c220d0a04120208031a0348424d300c220d0a04120208031a0348424d300c2a0d0a04120208031a0348424d300c"
TRIL = (
    "12045472696c1a170a08646961676f6e616c120b18ffffffffffffffffff0122130a08120208021202080210031a0348424d3010"
    "2a130a08120208021202080210031a0348424d3010"
)
ATTRS = [
    ("int", 0, "i: 0"),
    ("int", -(2**63), f"i: {-(2**63)}"),
    ("float", 0.5, "f: 0.5"),
    ("bool", False, "b: false"),
    ("str", "é", r's: "\303\251"'),
    ("dtype", "float32", "type: 0"),
    ("list[int]", 3, "array { i: 3 }"),
    ("list[int]", [], "array { }"),
    ("list[float]", [1, 2.5], "array { f: [1, 2.5] }"),
    ("list[bool]", [True, False], "array { b: [true, false] }"),
    ("list[str]", ["a", ""], 'array { s: ["a", ""] }'),
    ("list[dtype]", ["int64", "bfloat16"], "array { type: [9, 27] }"),
    ("list[list[int]]", [[1, 2], []], "list_list_int { list_list_i { list_i: [1, 2] } list_list_i { } }"),
    ("number", 2, "i: 2"),
    ("any", [1, 2.5], "array { f: [1, 2.5] }"),
]


def node_of(op, *inputs, **attrs):
    return NodeDef.FromString(op.build(*inputs, **attrs).artifacts["node_def"])


def dims(tensor):
    return [dim.size for dim in tensor.tensor_shape.dim]


@pytest.fixture(scope="module")
def cann(real_library):
    """`aicpuops.NodeDef`, from the descriptors inside the library."""
    image, pool, ending = real_library.read_bytes(), descriptor_pool.DescriptorPool(), b"\x62\x06proto3"
    for name in (b"cpu_tensor_shape.proto", b"cpu_tensor.proto", b"cpu_attr.proto", b"cpu_node_def.proto"):
        start = image.index(bytes([0x0A, len(name)]) + name)
        pool.Add(descriptor_pb2.FileDescriptorProto.FromString(image[start : image.index(ending, start)] + ending))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("aicpuops.NodeDef"))


def test_known_good_bytes(aicpu):
    mul = aicpu("Mul", X | {"x2": "float32[*S]"}, Y).build("float32[3]", "float32[3]")
    assert (mul.artifacts["node_def"].hex(), mul.input_sizes, mul.output_sizes) == (MUL, [12, 12], [12])
    tril = aicpu("Tril", {"x": "int32[*S]"}, {"y": "int32[*S]"}, {"diagonal": "int"})
    assert tril.build("int32[2,2]", diagonal=-1).artifacts["node_def"].hex() == TRIL


def test_our_schema_is_that_of_cann(cann):
    def schema(message):
        proto = descriptor_pb2.DescriptorProto()
        message.CopyToProto(proto)
        return {
            own.name: (own.number, own.type, own.label, own.HasField("oneof_index"), inner and schema(inner))
            for own in proto.field
            for inner in [message.fields_by_name[own.name].message_type]
        }

    assert schema(node_def_pb2.NodeDef.DESCRIPTOR) == schema(cann.DESCRIPTOR)


@pytest.mark.parametrize("decoder", ["ours", "cann"])
@pytest.mark.parametrize(("type_", "value", "text"), ATTRS)
def test_attribute_types(aicpu, request, decoder, type_, value, text):
    message = NodeDef if decoder == "ours" else request.getfixturevalue("cann")
    kernel = aicpu("F", X, Y, {"a": type_}).build("float32[1]", a=value)
    written = message.FromString(kernel.artifacts["node_def"]).attrs["a"]
    assert written == text_format.Parse(text, type(written)())


@pytest.mark.parametrize(
    ("generation", "name", "attrs", "dtype", "data_size"),
    [
        ("current", "Pack", ["channel_name", "data_format", "seed", "seed2"], 0, 24),
        ("middle", "Stack", ["channel_name", "format", "seed", "seed2"], 11, 0),
        ("early", "Stack", ["channel_name", "format", "seed", "seed2"], 11, 0),
    ],
)
def test_generations(aicpu, generation, name, attrs, dtype, data_size):
    declared = {"queue_name": "str", "format": "str", "Seed0": "int", "Seed1": "int"}
    op = aicpu("Stack", X, Y, declared | {"unset": {"type": "int", "default": None}}, generation=generation)
    node = node_of(op, "float32[2,3]", queue_name="q", format="NCHW", Seed0=1, Seed1=2)
    (x,) = node.inputs
    assert (node.op, sorted(node.attrs), x.tensor_type, x.data_size) == (name, attrs, dtype, data_size)


@pytest.mark.parametrize(
    ("name", "attrs", "options", "library", "symbol"),
    [
        ("Mine", {}, {}, "libaicpu_kernels.so", "Mine"),
        ("Stack", {}, {}, "libaicpu_kernels.so", "Pack"),
        ("Gather", {}, {}, "libcpu_kernels.so", "RunCpuKernel"),
        ("TopK", {}, {}, "libcpu_kernels.so", "RunCpuKernel"),
        ("TopK", {}, {"generation": "middle"}, "libaicpu_kernels.so", "TopKV2"),
        ("InitDataSetQueue", {}, {}, "libaicpu_kernels.so", "RunCpuKernel"),
        ("InitDataSetQueue", {}, {"generation": "early"}, "libaicpu_kernels.so", "InitData"),
        ("TransData", {"groups": 2}, {}, "libcpu_kernels.so", "RunCpuKernel"),
        ("Gather", {"cust_aicpu": "mine"}, {}, "libmine.so", "RunCpuKernel"),
        ("EnvironGet", {"cust_aicpu": "mine"}, {}, "libmine.so", "EnvironGet"),
        ("Gather", {}, {"facts": {"kernel_so": "libx.so", "function_name": "Run"}}, "libx.so", "Run"),
    ],
)
def test_what_a_device_would_call(aicpu, name, attrs, options, library, symbol):
    kernel = aicpu(name, X, Y, dict.fromkeys(attrs, "any"), **options).build("float32[1]", **attrs)
    assert (kernel.library, kernel.symbol) == (library, symbol)


def test_an_open_output_of_a_described_kernel_has_an_unknown_rank(aicpu):
    (y,) = node_of(aicpu("F", X, {"y": "int64[...]"}), "float32[3]").outputs
    assert (y.tensor_type, y.tensor_shape.unknown_rank) == (9, True)


def test_print_goes_by_the_name_that_is_written(aicpu):
    assert not node_of(aicpu("Log", X, Y, {"a": "int"}, op_name="Print"), "float32[]", a=1).attrs


def test_op_name_replaces_the_rename(aicpu):
    assert node_of(aicpu("Stack", X, Y, op_name="CustStack"), "float32[]").op == "CustStack"


@pytest.mark.parametrize("text", ["né", np.array("né")])
@pytest.mark.parametrize(("generation", "dtype"), [("current", 13), ("early", 0)])
def test_print_has_string_constants_and_no_attributes(aicpu, generation, dtype, text):
    op = aicpu("Print", {"text": "string[]"} | X, Y, {"a": "int"}, generation=generation)
    node = node_of(op, text, "float32[2]", a=1)
    assert (len(node.attrs), dims(node.inputs[0]), node.inputs[0].tensor_type) == (0, [1, 3], dtype)
    assert op.build(text, "float32[2]", a=1).input_sizes == [3, 8]
    assert op.build("string[]", "float32[2]", a=1).input_sizes == [-1, 8]


@pytest.mark.parametrize(
    ("shape", "wire", "size"),
    [("", "0a00", 4), ("0", "0a021200", 0), ("n", "0a0d120b08" + "ff" * 9 + "01", -1), ("...", "0a021801", -1)],
)
def test_unusual_shapes(aicpu, shape, wire, size):
    kernel = aicpu("F", X, Y).build(f"float32[{shape}]")
    assert wire + "1a0348424d" in kernel.artifacts["node_def"].hex()
    assert kernel.input_sizes == kernel.output_sizes == [size]


@pytest.mark.parametrize(("name", "number"), [("TransData", 3), ("Other", 0)])
def test_a_layout_gives_its_stored_shape(aicpu, name, number):
    (x,) = node_of(aicpu(name, X, Y, formats=[{"x": "NC1HWC0", "y": "NC1HWC0"}]), "float32[2,3,4,5]").inputs
    assert (dims(x), x.data_size, x.tensor_shape.data_format) == ([2, 1, 4, 5, 16], 2560, number)


@pytest.mark.parametrize(("generation", "bits"), [("early", 32), ("current", 64)])
def test_sizes_do_not_overflow(aicpu, generation, bits):
    op, too_many = aicpu("F", X, Y, generation=generation), 2 ** (bits - 3)
    assert op.build(f"float32[{too_many - 1}]").input_sizes == [2 ** (bits - 1) - 4]
    with pytest.raises(opreg.SelectionError, match=f"x is float32.*overflows int{bits}"):
        op.build(f"float32[2,{too_many // 2}]")


@pytest.mark.parametrize(
    ("generation", "attrs", "values", "reason"),
    [
        ("early", {"a": "int"}, {"a": 2**31}, "attribute a: 2147483648 does not fit in int32"),
        ("early", {"a": "list[float]"}, {"a": [1]}, "early generation has no attributes of type list"),
        ("current", {"a": "float"}, {"a": 1e300}, "does not fit in float32"),
        ("current", {"a": "dtype"}, {"a": "float128"}, "no dtype float128"),
        ("current", {"a": "any"}, {"a": [[2**70]]}, "does not fit in int64"),
        ("current", {"a": "any"}, {"a": [1, "b"]}, "no attributes of type"),
        ("current", {"a": "str"}, {"a": "\ud800"}, "UTF-8"),
        ("current", {"seed": "int", "Seed0": "int"}, {"seed": 1, "Seed0": 2}, "also written as seed"),
        ("late", {}, {}, "expected current or middle or early"),
    ],
)
def test_what_the_protocol_cannot_say_is_refused(aicpu, generation, attrs, values, reason):
    with pytest.raises(opreg.OpregError, match=reason):
        aicpu("F", X, Y, attrs, generation=generation).build("float32[1]", **values)


def test_an_absent_input_shifts_no_other(aicpu):
    optional = {"type": "float32[]", "optional": True}
    op = aicpu("F", X | {"a": optional, "b": optional}, Y)
    assert op.build("float32[2]", "float32[]").input_sizes == [8, 4]
    with pytest.raises(opreg.SelectionError, match="a is absent, so a kernel would take b for it"):
        op.build("float32[2]", None, "float32[]")


def test_a_record_builds_its_node_def_but_cannot_be_called(reg, define):
    rows = [[[dtype, "DefaultFormat"] for dtype in row] for row in [("int8", "float32"), ("float64", "float64")]]
    reg.load(record("Sinc", "AiCPU", inputs=["x"], rows=rows))
    (y,) = node_of(reg["Sinc"].using(target="ascend"), "float64[3]").outputs
    assert (y.tensor_type, y.tensor_shape.unknown_rank) == (11, True)
    op = define("{op: Sinc, inputs: {x: 'int8[*S]'}, outputs: {y: 'float32[*S]'}}").using(target="ascend")
    assert op.build("int8[3]").output_sizes == [12]
    with pytest.raises(opreg.KernelError, match="only describes a kernel; host emulation needs a `func`"):
        op(np.zeros(3, "int8"))


def test_decoding_to_text():
    text = opreg_cli("decode", "-", input=bytes.fromhex(TRIL)).output
    assert "# input 0: int32[2,2]\n" in text
    assert text_format.Parse(text, NodeDef()).SerializeToString().hex() == TRIL


def test_decoding_gives_both_readings_where_the_generation_is_open(aicpu):
    early = aicpu("F", X, Y, generation="early").build("float32[3]").artifacts["node_def"]
    answer = json.loads(opreg_cli("decode", "--json", "-", input=early + b"\x4a\x03new").stdout)
    assert answer["backend"] == "aicpu"
    assert "# input 0: float64[3] (float32)" in answer["text"]
    assert '9: "new"' in answer["text"]


def test_decoding_with_a_backend_that_cannot():
    result = opreg_cli("decode", "--backend", "pyfunc", "-", input=bytes.fromhex(MUL), status=1)
    assert "no backend 'pyfunc' can decode files" in result.output


def test_build_emits_the_text_and_not_the_bytes(write):
    file = write("f.yaml", "{op: F, inputs: {x: 'int8[3]'}, outputs: {y: 'int8[3]'}, impls: [{backend: aicpu}]}")
    arguments = ["build", "-f", file, "F", "int8[3]", "--target", "ascend", "--emit", "--json"]
    emitted = json.loads(opreg_cli(*arguments).stdout)["emitted"]
    assert list(emitted) == ["node_def.txt", "launch.json"]
    entry = {"library": "libaicpu_kernels.so", "symbol": "F"}
    assert json.loads(emitted["launch.json"]) == entry | {"input_sizes": [3], "output_sizes": [3]}


@pytest.mark.parametrize("content", [b"", b"\x12\x09Mul", b"\x12\x01\xff"])
def test_decoding_refuses_other_bytes(tmp_path, content):
    (file := tmp_path / "other").write_bytes(content)
    result = opreg_cli("decode", file, status=1)
    assert "other\n  aicpu: it is not a NodeDef" in result.output
