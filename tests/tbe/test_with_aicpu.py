"""Selection for `ascend` with both backends' records on one op."""

import pytest

import opreg
from format_support import record


def unary(imply_type, *rows):
    return record("Op", imply_type, inputs=["x"], rows=[[[dtype, "DefaultFormat"] for dtype in row] for row in rows])


@pytest.fixture
def op(reg):
    reg.load(
        [
            unary("TBE", ("float16", "float16"), ("int8", "int32")),
            unary("AiCPU", ("float16", "float16"), ("float32", "float32"), ("int8", "int64")),
        ]
    )
    return reg["Op"].using(target="ascend")


def test_tbe_comes_first_and_aicpu_takes_the_rest(op):
    assert op.select("float16[4]").backend == "tbe"
    fallback = op.select("float32[4]")
    assert fallback.backend == "aicpu"
    assert "runs on aicpu, target ascend in host emulation" in str(fallback)
    assert [(rejection.backend, rejection.code) for rejection in fallback.rejected] == [("tbe", "dtype")]


def test_failure_has_both_reasons(op):
    with pytest.raises(opreg.SelectionError) as caught:
        op.select("bool[4]")
    assert {rejection.backend for rejection in caught.value.rejected} == {"tbe", "aicpu"}


@pytest.mark.parametrize(("backend", "chosen", "dtype"), [(None, "tbe", "int32"), ("aicpu", "aicpu", "int64")])
def test_each_record_has_its_own_output_dtype(op, backend, chosen, dtype):
    choice = op.using(backend=backend).select("int8[4]")
    assert (choice.backend, choice.outputs[0].dtype, choice.conversions) == (chosen, dtype, ())


def test_only_the_chosen_record_is_asked_for_outputs(op):
    assert [spec.dtype for spec in op.using(backend="aicpu").infer("int8[4]")] == ["int64"]
    with pytest.raises(opreg.InferError, match="can give it a rule"):
        op.infer("int8[4]")
