"""The pack against ONNX's own cases and schemas. OPREG_FULL=1 runs every case on every backend, which takes minutes."""

import os
import re
from pathlib import Path

import pytest

from support import needs_compiler

onnx = pytest.importorskip("onnx")

from onnx_cases import cases_by_op, check  # noqa: E402

FULL = bool(os.environ.get("OPREG_FULL"))
MANUAL = Path(__file__).parents[2] / "docs" / "std.md"
LACKING = {"Attention": ["qk_matmul_output"]}


def test_the_reference_passes_the_cases_that_the_manual_counts(std, name):
    results = [check(std[name], case, ["pyfunc"]) for case in cases_by_op()[name]]
    passed, refused = re.search(rf"\b{name} (\d+)(?: \+(\d+))?", MANUAL.read_text().partition("## The ops")[2]).groups()
    assert (sum(map(bool, results)), results.count([])) == (int(passed), int(refused or 0))


@needs_compiler
def test_every_backend_gives_the_answer(std, name):
    op = std[name]
    cases = [case for case in cases_by_op()[name] if check(op, case, ["pyfunc"])]
    ran = {backend for case in (cases if FULL else [_typical(cases)]) for backend in check(op, case)}
    assert ran == {impl.backend for impl in op.impls}


def _typical(cases):
    """The last case in float32, which every backend takes; those with attributes tend to come late."""
    return next((case for case in cases[::-1] if all(x.dtype == "float32" for x in case.inputs[:1])), cases[0])


def test_ports_and_attributes_are_onnx_s(std, name):
    op, schema = std[name], onnx.defs.get_schema(name)
    for ours, theirs in ((op.inputs, schema.inputs), (op.outputs, schema.outputs)):
        assert [(port.name, port.optional, port.variadic) for port in ours] == [
            (port.name, port.option.name == "Optional", port.option.name == "Variadic")
            for port in theirs
            if port.name not in LACKING.get(name, ())
        ]
    assert {attr.name: attr.required for attr in op.attrs} == {key: a.required for key, a in schema.attributes.items()}
    for attr in op.attrs:
        if (default := schema.attributes[attr.name].default_value).name:
            assert attr.default == pytest.approx(attr.accept(onnx.helper.get_attribute_value(default))), attr.name
        else:
            assert attr.default in (None, 0), attr.name
