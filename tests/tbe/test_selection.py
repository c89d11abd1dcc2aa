import json

import pytest

import opreg
from format_support import loaded, record
from opreg_tbe import check_supported, op_select_format
from support import corpus, floats, needs_compiler

HOOKS = """
import json

def op_select_format(x, y, first=7, second=0, kernel_name=""):
    assert (x["format"], first, second) == ("NCHW", 7, 2), "wrong arguments"
    slot = {"name": "x", "dtype": "float16, float, float, int8", "format": "ND, NC1HWC0, FRACTAL_NZ, ND"}
    return json.dumps({"input0": slot, "output0": slot})

def check_supported(x, y, first=7, second=0, kernel_name=""):
    assert x["shape"][0] != 7, "unlucky"
    return x["shape"][0] < 9, "too many rows"

def hooked(x, y, first=7, second=0, kernel_name=""):
    pass
"""


def described(reg, inputs=1, formats=("",), **keys):
    """An op that has only a TBE record, with a row of float16 for each format."""
    rows = [[["float16", format]] * (inputs + 1) for format in formats]
    reg.load(record("Op", inputs=[f"x{at}" for at in range(inputs)], rows=rows, **keys))
    return reg["Op"].using(target="ascend")


def formats(op, *specs, **attrs):
    return [spec.format for spec in op.select(*specs, **attrs).inputs]


def test_format_agnostic_keeps_the_inputs_format(reg):
    assert formats(described(reg, op_pattern="formatAgnostic"), "float16[2,3,4,5]@FRACTAL_Z") == ["FRACTAL_Z"]


@pytest.mark.parametrize(
    ("first", "second", "chosen"),
    [
        ("[2,3,4,5]", "[2,3,4,5]", ["ND", "ND"]),
        ("[2,3,4,5]@NC1HWC0", "[1,3,1,1]@NC1HWC0", ["NC1HWC0", "NC1HWC0"]),
        ("[2,3,4,5]@NC1HWC0", "[2,1,4,5]@NC1HWC0", ["ND", "ND"]),
        ("[2,16,4,5]@NC1HWC0", "[1]", ["NC1HWC0", "ND"]),
        ("[2,15,4,5]@NC1HWC0", "[1]", ["ND", "ND"]),
        ("[16,16,4,5]@FRACTAL_Z", "[1,16,4,5]@FRACTAL_Z", ["ND", "ND"]),
        ("[7,4,5]@FRACTAL_NZ", "[4,5]@FRACTAL_NZ", ["FRACTAL_NZ", "FRACTAL_NZ"]),
    ],
)
def test_broadcast(reg, first, second, chosen):
    assert formats(described(reg, 2, op_pattern="broadcast"), f"float16{first}", f"float16{second}") == chosen


@pytest.mark.parametrize(("axis", "keep", "chosen"), [([-1], True, "NC1HWC0"), ([1], True, "ND"), ([2], False, "ND")])
def test_reduce(reg, axis, keep, chosen):
    types = {"axis": "listInt", "keep_dims": "bool"}
    attrs = [{"name": name, "type": kind, "param_type": "required", "value": "all"} for name, kind in types.items()]
    op = described(reg, op_pattern="reduce", attr=attrs)
    assert formats(op, "float16[2,3,4,5]@NC1HWC0", axis=axis, keep_dims=keep) == [chosen]


def test_the_ranking_decides_between_rows_of_equal_cost(reg):
    assert formats(described(reg, formats=("NHWC", "NC1HWC0")), "float16[2,3,4,5]") == ["NC1HWC0"]


def test_what_tbe_refuses_goes_to_the_next_backend():
    class Second:
        @opreg.hookimpl
        def opreg_backend(self):
            return opreg.Backend("second", "ascend", rank=20)

        @opreg.hookimpl
        def opreg_build(self, request):
            return opreg.Kernel(abs)

    reg = opreg.Registry(packs=False, backends=[Second()])
    reg.load({"op": "Op", "types": {"T": "floating"}, "inputs": {"x": "T[*S]"}, "outputs": {"y": "T[*S]"}})
    reg.add_impl("Op", backend="second")
    op = described(reg)
    assert [op.select(f"{dtype}[4]").backend for dtype in ("float16", "float32")] == ["tbe", "second"]
    with pytest.raises(opreg.KernelError, match="only describes a kernel"):
        op(floats(4, dtype="float16"))
    assert "only describes a kernel" in op.build("float16[4]").cannot_run


def test_a_format_that_tbe_never_selects_and_an_open_size_are_refused(reg):
    op = described(reg, formats=("NC1HWC0_C04",))
    with pytest.raises(opreg.SelectionError, match="TBE never selects"):
        op.select("float16[2,3,4,5]")
    with pytest.raises(opreg.SelectionError, match="for static shapes"):
        described(opreg.Registry(packs=False)).select("float16[?,3]")


@pytest.fixture
def hooked(define, write):
    write("hooked.py", HOOKS)
    return define("""
        op: Hooked
        types: {T: [float16, float32]}
        inputs: {x: "T[*S]"}
        attrs: {first: {type: int, default: null}, second: {type: int, default: 2}}
        outputs: {y: "T[*S]"}
        impls: [{backend: tbe, func: "hooked.py:hooked"}]
    """).using(target="ascend")


@needs_compiler
def test_an_operators_hooks_decide(hooked):
    assert formats(hooked, "float32[2,3,4,5]") == ["NC1HWC0"]
    with pytest.raises(opreg.SelectionError, match="too many rows"):
        hooked.select("float16[9,3]")
    with pytest.raises(opreg.SelectionError, match=r"check_supported failed: .*hooked.py:9: AssertionError: unlucky"):
        hooked.select("float16[7,3]")


@needs_compiler
@pytest.mark.parametrize("key", ["real_input_index", "input_to_attr_index"])
def test_inputs_that_would_reach_the_wrong_parameters_are_refused(reg, write, tmp_path, monkeypatch, key):
    write("impl/op.py", "def op(x0, x1, y, kernel_name): pass")
    monkeypatch.setenv("TBE_IMPL_PATH", str(tmp_path))
    with pytest.raises(opreg.SelectionError, match=f"{key} .*are not applied"):
        described(reg, 2, **{key: [1, 0]}).select("float16[4]", "float16[4]")


@needs_compiler
def test_the_kernel_json_and_the_text_entry_points(hooked):
    (text,) = hooked.build("float32[batch,3,4,5]").artifacts.values()
    job = json.loads(text)
    ((x,),) = job["op_info"]["inputs"]
    assert (x["name"], x["shape"], x["ori_shape"], x["format"]) == ("x_0", [-1, 1, 4, 5, 16], [-1, 3, 4, 5], "NC1HWC0")
    assert job["op_info"]["attrs"] == [{"name": "first", "valid": False}, {"name": "second", "valid": True, "value": 2}]
    assert check_supported(json.dumps(job)) is True
    reply = op_select_format(json.dumps(job))
    assert reply.startswith("TBEException: ") and "hooked.py:4: AssertionError: wrong arguments" in reply


@pytest.mark.parametrize("text", ["{", "[]", '{"op_info": {"name": "a"}}'])
def test_what_is_no_kernel_json_is_raised(text):
    with pytest.raises(ValueError, match=r"Expecting|has no"):
        op_select_format(text)


def test_every_record_gets_a_choice_or_reasons():
    samples = {"int": 1, "float": 1.0, "bool": True, "str": "a", "list[int]": [1], "list[float]": [1.0]}
    chosen = []
    for op in loaded(corpus("op_info") / "v1.10.1" / "op_info.config").find(backend="tbe"):
        attrs = {attr.name: samples.get(attr.type, [[1]]) for attr in op.attrs if attr.required}
        for impl in (impl for impl in op.impls if impl.backend == "tbe"):
            row = next(iter(impl.rows), [("", "")] * len(impl.signature.ports))
            specs = [f"{dtype or 'float16'}[2,16,4,4]" for dtype, _ in row[: len(impl.signature.inputs)]]
            try:
                chosen.append(op.using(target="ascend", backend="tbe").select(*specs, **attrs).emulated)
            except opreg.SelectionError as error:
                assert error.rejected and all(rejection.code != "error" for rejection in error.rejected)
            except opreg.ArgumentError as error:
                assert op.name in str(error)
    assert len(chosen) > 350 and all(chosen)
