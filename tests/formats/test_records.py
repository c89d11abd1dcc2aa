"""Records make one op, whatever their ports; it can be selected without a rule, and given one."""

import numpy as np
import pytest

import opreg
from format_support import F16, F32, I32, attr, lines, loaded, names, record, rows

ON_CORE = record(inputs=["x"], rows=[[F16, F16]], attr=[attr("axis", "int", "1")], kernel="blend_d")
ON_AICPU = record(imply_type="AiCPU", inputs=["data", "axis"], rows=[[F32, I32, F32], [F16, I32, F16]])
RULE = """
    op: Blend
    types: {T: floating}
    inputs: {x: "T[*S]", where: {type: "int32[]", optional: true}}
    outputs: {y: "T[*S]"}
"""


class Device:
    """Stands in for a backend of the records: it adds its attributes and other inputs to the first."""

    def __init__(self, name, options=None):
        self.description = opreg.Backend(name, "ascend", options=options)

    @opreg.hookimpl
    def opreg_backend(self):
        return self.description

    @opreg.hookimpl
    def opreg_build(self, request):
        return opreg.Kernel(lambda x, *more: (x + sum(more) + sum(request.attrs.values())).astype(x.dtype))


def with_devices(*paths):
    return loaded(*paths, backends=[Device("tbe"), Device("aicpu")])


def test_records_whose_ports_differ_make_one_op():
    op = loaded(ON_CORE, ON_AICPU)["Blend"]
    assert [(port.name, port.optional) for port in op.inputs] == [("data", False), ("axis", True)]
    assert [names(impl.signature.inputs) for impl in op.impls] == [["x"], ["data", "axis"]]
    assert [rows(impl)[0] for impl in op.impls] == ["float16 float16", "float32 int32 float32"]


def test_selection_by_dtype_and_ports_with_no_rule():
    op = with_devices(ON_CORE, ON_AICPU)["Blend"].using(target="ascend")
    choice = op.select("float16[4]")
    assert (choice.backend, str(choice.outputs[0]), choice.impl.facts["kernel"]) == ("tbe", "float16[...]", "blend_d")
    assert (choice.request.attrs, choice.rejected[0].code) == ({"axis": 1}, "signature")
    assert op.select("float32[4]", "int32[]").backend == "aicpu"
    with pytest.raises(opreg.SelectionError) as caught:
        op.select("float32[4]")
    assert [rejection.code for rejection in caught.value.rejected] == ["dtype", "signature"]
    with pytest.raises(opreg.InferError, match="a YAML definition of the same name can give it a rule"):
        op.infer("float16[4]")


def test_records_with_more_and_fewer_outputs():
    two = record(imply_type="AiCPU", inputs=["x"], outputs=["y", "n"], rows=[[F32, F32, I32]])
    op = with_devices(ON_CORE, two)["Blend"].using(target="ascend")
    assert [len(op.select(spec).outputs) for spec in ("float16[4]", "float32[4]")] == [1, 2]


def test_a_variadic_output_needs_no_count_to_be_selected():
    split = record(inputs=["x"], rows=[[F16, F16]])
    split["outputs"][0]["paramType"] = "dynamic"
    op = with_devices(split)["Blend"].using(target="ascend")
    assert [len(view.select("float16[4]").outputs) for view in (op, op.using(outputs=3))] == [1, 3]


def test_open_cells_in_selection():
    op = with_devices(record(inputs=["x"], rows=[[["", ""]] * 2, [["float16", ""]] * 2]))["Blend"].using(
        target="ascend"
    )
    assert (op.select("float16[4]").inputs[0].format, op.impls[0].lists_formats) == ("ND", False)
    with pytest.raises(opreg.SelectionError):
        op.select("int8[4]")


def test_a_record_without_the_kernel_that_its_backend_needs(write):
    backend = Device("tbe", {"func": opreg.Option("function", required=True)})
    reg = loaded(path := write("a.config", lines(ON_CORE)), backends=[backend])
    with pytest.raises(opreg.SelectionError, match=r"tbe \[no-kernel\]"):
        reg["Blend"].using(target="ascend").select("float16[4]")
    assert reg.check(path).mistakes == ()


@pytest.mark.parametrize("order", ["together", "rule first", "rule last"])
def test_a_yaml_file_gives_the_rule(write, order):
    paths = [write("rule.yaml", RULE), write("a.config", lines(ON_CORE, ON_AICPU))][:: -1 if "last" in order else 1]
    reg = with_devices(*paths) if order == "together" else with_devices(paths[0])
    op = reg["Blend"].using(target="ascend")
    if order != "together":
        reg.load(paths[1])
    assert str(op.infer("float16[n,3]")[0]) == "float16[n,3]"
    assert op(np.zeros(2, "float16"), axis=5).tolist() == [5, 5]
    assert op(np.zeros(2, "float32"), np.int32(7)).tolist() == [7, 7]


def test_a_rule_may_use_the_name_in_an_op_def_file(write):
    write("a.yaml", "blend:\n  args: {x: {dtype: tensor}}\n  returns: {y: {dtype: tensor}}\n")
    reg = loaded(write("b.yaml", RULE.replace("Blend", "blend")).parent)
    assert (names(reg), reg["Blend"].infer("float32[2]")[0].shape) == (["Blend"], (2,))


def test_an_added_implementation_outlives_more_records(write):
    reg = loaded(ON_CORE)
    reg.add_impl("Blend", backend="pyfunc", func=lambda x, axis: x + axis)
    reg.load(ON_AICPU, write("rule.yaml", RULE))
    assert reg["Blend"](np.ones(1, "float16")).tolist() == [2]
    reg.remove("Blend", backend="tbe")
    assert sorted(impl.backend for impl in reg["Blend"].impls) == ["aicpu", "pyfunc"]


def test_loading_a_file_again_replaces_its_records(write):
    path = write("a.config", lines(ON_CORE))
    reg = loaded(path, path.parent, ON_AICPU)
    reg.load(write("a.config", lines(ON_CORE | {"kernel": "newer"})))
    assert [impl.facts.get("kernel") for impl in reg["Blend"].impls] == [None, "newer"]
