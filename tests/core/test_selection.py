import numpy as np
import pytest

import opreg
from support import UNARY, floats


def op_with(reg, *impls, dtypes=("float16", "float32", "float64")):
    """Each implementation adds its position, so a result shows which one ran."""
    op = reg.op("Op", **UNARY | {"types": {"T": dtypes}}, backend="pyfunc")(print)
    reg.remove("Op", backend="pyfunc")
    for at, impl in enumerate(impls):
        reg.add_impl("Op", **{"backend": "pyfunc", "func": lambda x, at=at: x + x.dtype.type(at)} | impl)
    return op


def test_the_explanation_names_the_one_that_runs(reg):
    op = op_with(reg, {}, {"priority": 2}, {"priority": 1})
    choice = op.select("float32[]")
    assert op(np.float32(0)) == 1 and choice.impl is op.impls[1]
    assert [(r.code, r.reason) for r in choice.rejected] == [
        ("outranked", f"its priority is {priority}, and that of pyfunc is 2") for priority in (0, 1)
    ]


def test_the_explanation_follows_an_override(reg, install):
    op = reg.op("Op", **UNARY, backend="pyfunc", priority=1)(lambda x: x * 0)
    for number, name in enumerate(["one", "two"], 1):
        hooks = f"""
            opreg_backend = opreg.hookimpl(specname="opreg_backend")(lambda: opreg.Backend({name!r}))
            opreg_build = opreg.hookimpl(specname="opreg_build")(lambda: opreg.Kernel(lambda x: x * {number}))
        """
        install(name, hooks)
        reg.add_impl("Op", backend=name)
    for number, (override, name) in enumerate([(None, "pyfunc"), ("one", "one"), ("two", "two")]):
        choice = (narrowed := op.using(backend=override)).select("float32[]")
        assert (narrowed(np.float32(1)), choice.backend, len(choice.rejected)) == (number, name, 2)
        assert name in str(choice).splitlines()[0]


def test_each_rejection_has_its_own_reason(reg, write, no_compiler):
    no_compiler()
    op = op_with(
        reg,
        {"types": {"T": "float64"}},
        {"formats": [{"x": "NHWC"}]},
        {"backend": "aot", "func": f"{write('k.cc', '')}:K"},
        {"backend": "aott"},
        {"target": "gpu"},
        {},
        {"fnuc": 1},
    )
    rejected = op.select("float32[1,2,3,4,5]").rejected
    assert [r.code for r in rejected] == ["dtype", "layout", "unavailable", "not-installed", "target", "options"]
    assert "cannot convert x (float32) from ND to NHWC" in rejected[1].reason
    assert "no C++ compiler" in rejected[2].reason
    assert "did you mean 'aot'" in rejected[3].reason
    assert op.using(backend="pyfunc").select("float32[1]").rejected[1].code == "excluded"
    assert op(np.zeros((1,) * 5, "float32")).item() == 5


def test_bad_options_of_the_best_candidate_are_raised(reg):
    with pytest.raises(opreg.DefinitionError, match="no option 'priorty'; did you mean 'priority'"):
        op_with(reg, {"priorty": 1}, {})(floats(1))


@pytest.mark.parametrize("dtypes", [("float16", "float32", "float64"), ("float32", "float64")])
def test_a_failure_shows_the_nearest_row_and_the_cast(reg, dtypes):
    op = op_with(reg, {"types": {"T": ["float64", "float32"]}}, dtypes=dtypes)
    words = r'nearest is \(x: float32, y: float32\); casting x from float16 to float32.* would do, with casts="widen"'
    with pytest.raises(opreg.SelectionError, match=words) as caught:
        op(floats(2, dtype="float16"))
    assert [r.code for r in caught.value.rejected] == ["dtype"]
    widened, x = op.using(casts="widen"), floats(2, dtype="float16")
    assert widened.select(x).inputs[0].dtype == "float32"
    assert widened(x).dtype == widened.infer(x)[0].dtype == dtypes[0]
    np.testing.assert_array_equal(widened(x), x)


def test_narrowing_takes_casts_any(reg):
    op, x = op_with(reg, {"types": {"T": "float32"}}), np.float64(0.1)
    with pytest.raises(opreg.SelectionError, match='casts="any"'):
        op.using(casts="widen")(x)
    y = op.using(casts="any")(x)
    assert (y.dtype, y.item()) == (np.float64, float(np.float32(0.1)))


def test_an_exact_row_beats_a_cast_of_higher_priority(reg):
    op = op_with(reg, {"types": {"T": "float64"}, "priority": 9}, {}).using(casts="any")
    assert op(np.float32(0)) == 1
    assert "would cast x" in op.select("float32[]").rejected[0].reason


def test_inputs_that_share_a_variable_share_a_dtype(reg):
    op = reg.op("Add", **UNARY | {"inputs": {"a": "T[*S]", "b": "T[*S]"}}, backend="pyfunc")(np.add)
    with pytest.raises(opreg.DtypeError, match="a is float32 and b is float64"):
        op.infer("float32[2]", "float64[2]")
    assert op.using(casts="widen")(floats(2), floats(2, dtype="float64")).dtype == "float64"


def test_the_row_with_the_fewest_conversions_wins(reg):
    op = op_with(reg, {"formats": [{"x": "NHWC", "y": "NHWC"}, {"x": "NCHW", "y": "NCHW"}]})
    assert op.select("float32[1,2,3,4]").conversions == ()
    op = op_with(opreg.Registry(), {"formats": [{"x": "NC1HWC0"}]})
    assert op.select("float32[1,2,3,4]@NC1HWC0").conversions == ()


def test_a_kernel_gets_its_layout_and_the_caller_the_hosts(reg):
    keys = {"inputs": {"x": "float32[N, C, H, W]", "b": "float32[C]"}, "outputs": {"y": "float32[N, C, H, W]"}}
    op = reg.op("BiasAdd", **keys, backend="pyfunc", formats=[{"x": "NHWC", "y": "NHWC"}])(np.add)
    x, b = floats(2, 3, 4, 5), floats(3)
    np.testing.assert_array_equal(op(x, b), x + b[:, None, None])
    assert str(op.select(x, b).inputs[0]) == "float32[2,3,4,5]@NHWC"
    assert "converts y from float32@NHWC to float32" in str(op.select(x, b))


@pytest.mark.parametrize(
    ("shape", "format", "stored"),
    [((17, 33), "FRACTAL_NZ", (3, 2, 16, 16)), ((2, 3, 4, 5), "NC1HWC0", (2, 1, 4, 5, 16))],
)
def test_a_kernel_gets_the_layout_that_it_declares_and_no_other(reg, shape, format, stored):
    seen, x = [], floats(*shape, dtype="float16")
    keys = UNARY | {"types": {"T": ["float16"]}, "backend": "pyfunc"}
    blocked = reg.op("Blocked", **keys, formats=[{"x": format, "y": format}])(lambda x: seen.append(x.shape) or -x)
    np.testing.assert_array_equal(blocked(x), -x, strict=True)
    assert seen == [stored]
    choice = reg.op("Plain", **keys)(np.negative).select(opreg.TensorSpec("float16", shape, format))
    assert choice.inputs[0].format == "ND"
    assert f"converts x from float16@{format} to float16" in str(choice)


def test_many_type_variables_are_never_multiplied_out(reg):
    keys = {"types": {f"T{at}": "number" for at in range(12)}, "inputs": {f"x{at}": f"T{at}[]" for at in range(12)}}
    op = reg.op("First", **keys, outputs={"y": "T0[]"}, backend="pyfunc")(lambda x, *_: x)
    assert op(*range(5, 17)) == 5
    assert reg.find(dtype="int8") == [op]


def test_a_misspelt_narrowing(reg):
    op = op_with(reg, {})
    with pytest.raises(opreg.SelectionError, match="did you mean 'pyfunc'"):
        op.using(backend="pyfnuc")(floats(1))
    with pytest.raises(opreg.ArgumentError, match="did you mean 'widen'"):
        op.using(casts="wide")
