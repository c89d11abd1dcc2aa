"""`reg.find` against a plain scan of the rows."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opreg
from format_support import BLOCKED, F16, F32, I32, attr, lines, loaded, names, record
from support import RMS_NORM

RECORDS = [
    record("Conv2D", rows=[[BLOCKED] * 3, [F32] * 3], attr=[attr("strides", "listInt")], kernel="conv_cube"),
    record("Conv2D", "AiCPU", rows=[[I32] * 3]),
    record("ConvGrad", rows=[[F16, F16, F32]], attr=[attr("stride", "int")]),
    record("PoolGrad", "CPU", rows=[[F32, I32, F32]]),
    record("Empty", "AiCPU", rows=[]),
]
LIBRARY = loaded(RECORDS)


@given(
    st.text("convgrad2*?[]!", max_size=5).filter(bool) | st.sampled_from([None, "conv*", "*grad", "conv2d", "*o*d"]),
    st.sampled_from([None, "tbe", "aicpu", "cpu"]),
    st.sampled_from([None, "ascend", "cpu"]),
    st.sampled_from([None, "float16", "float32", "int32"]),
    st.sampled_from([None, "ND", "NC1HWC0"]),
)
def test_filters_hold_for_one_row(name, backend, target, dtype, format):
    def passes(impl):
        rows = [
            row
            for row in impl.rows
            if dtype in (None, *(c.dtype for c in row)) and format in (None, *(c.format for c in row))
        ]
        return backend in (None, impl.backend) and target in (None, impl.target) and (rows or not (dtype or format))

    expected = [op for op in LIBRARY if fnmatchcase(op.name.lower(), name or "*") and any(map(passes, op.impls))]
    assert LIBRARY.find(name, backend=backend, target=target, dtype=dtype, format=format) == expected


def test_text_attribute_and_origin(write):
    reg = loaded(RMS_NORM, write("vendor/ops.config", lines(*RECORDS)))
    assert names(reg.find(text="ROOT row")) == names(reg.find(attr="eps", target="cpu")) == ["RmsNorm"]
    assert names(reg.find(text="conv_cube")) == names(reg.find(attribute="Strides")) == ["Conv2D"]
    assert names(reg.find(attr="stride*", origin="vendor")) == names(reg.find("user::conv*")) == ["Conv2D", "ConvGrad"]
    assert names(reg.find(origin="*.yaml")) == names(reg.find(origin=RMS_NORM)) == ["RmsNorm"]


def test_answers_follow_changes():
    reg = loaded(RECORDS)
    assert names(reg.find(backend="aicpu")) == ["Conv2D", "Empty"]
    reg.remove("Conv2D", backend="aicpu")
    reg.remove("Empty")
    reg.load(record("PoolGrad", "AiCPU"))
    reg.check(record("Unloaded", "AiCPU"))
    assert (names(reg.find(backend="aicpu")), len(reg.find())) == (["PoolGrad"], 3)
    reg.load(RECORDS[-1])
    assert reg["Empty"] in reg.find(backend="aicpu")


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({"dtype": "flaot16"}, "'float16'"),
        ({"format": "NC1HWCO"}, "'NC1HWC0'"),
        ({"bakend": "x"}, "'backend'"),
        ({"text": 1}, "text"),
    ],
)
def test_a_bad_filter(filters, words):
    with pytest.raises(opreg.ArgumentError, match=words):
        LIBRARY.find(**filters)
