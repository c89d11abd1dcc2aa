"""The cases of docs/reliability.md that have no better home, and that the page names real tests."""

import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opreg
from support import ROOT, UNARY, floats, needs_compiler


def calls_made_by(op, inputs):
    op(*inputs), op(*inputs)
    events = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    op(*inputs)
    sys.setprofile(None)
    return events.count("call")


@pytest.mark.parametrize("backend", ["pyfunc", pytest.param("akg", marks=needs_compiler)])
def test_14_inputs_take_no_more_python_calls_than_2(reg, backend):
    counts = []
    for inputs in (2, 14):
        keys = UNARY | {"inputs": {f"x{at}": "T[*S]" for at in range(inputs)}}
        op = reg.op(f"Op{inputs}", **keys, backend=backend)(lambda *xs: xs[0] + xs[-1])
        counts.append(calls_made_by(op, [floats(4, seed=seed) for seed in range(inputs)]))
    assert counts[0] == counts[1] <= 3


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


@pytest.mark.parametrize(
    ("shape", "format", "stored"),
    [((17, 33), "FRACTAL_NZ", (3, 2, 16, 16)), ((2, 3, 4, 5), "NC1HWC0", (2, 1, 4, 5, 16))],
)
def test_a_kernel_gets_the_layout_that_it_declares_and_no_other(reg, shape, format, stored):
    seen, x = [], floats(*shape, dtype="float16")
    keys = UNARY | {"types": {"T": ["float16"]}, "backend": "pyfunc"}
    blocked = reg.op("Blocked", **keys, formats=[{"x": format, "y": format}])(lambda x: seen.append(x.shape) or -x)
    assert_array_equal(blocked(x), -x, strict=True)
    assert seen == [stored]
    choice = reg.op("Plain", **keys)(np.negative).select(opreg.TensorSpec("float16", shape, format))
    assert choice.inputs[0].format == "ND"
    assert f"converts x from float16@{format} to float16" in str(choice)


def test_the_page_names_real_tests():
    named = re.findall(r"`([\w/]+\.py)::(\w+)`", (ROOT / "docs" / "reliability.md").read_text("utf-8"))
    assert len(named) > 21
    assert [name for file, name in named if f"\ndef {name}(" not in (ROOT / "tests" / file).read_text("utf-8")] == []
