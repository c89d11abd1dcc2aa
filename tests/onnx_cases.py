"""ONNX's own single-node cases, run on the standard pack. As a script, it prints the count by op for docs/std.md.

python tests/onnx_cases.py [OP...]
"""

import os
import sys
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import opreg

REFUSALS = (opreg.ArgumentError, opreg.DtypeError, opreg.InferError)


class Case(NamedTuple):
    name: str
    inputs: list
    attrs: dict
    outputs: list
    count: int  # of the node's outputs, with those that it leaves unnamed
    rtol: float
    atol: float


@cache
def cases_by_op():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        collected = collect_testcases(None)
    found = defaultdict(list)
    for case in collected:
        graph = case.model.graph
        declared = [*graph.input, *graph.output]
        if len(graph.node) == 1 and not graph.node[0].domain and all(v.type.HasField("tensor_type") for v in declared):
            node, (inputs, outputs) = graph.node[0], case.data_sets[0]
            given = {value.name: _array(data) for value, data in zip(graph.input, inputs, strict=True)}
            attrs = {attr.name: helper.get_attribute_value(attr) for attr in node.attribute}
            arrays = [given.get(name) for name in node.input], attrs, list(map(_array, outputs))
            found[node.op_type].append(Case(case.name, *arrays, len(node.output), case.rtol, case.atol))
    return found


def _array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else np.asarray(data)


def for_a_bridge(op, case):
    """None if the op refuses the case. Else the op for it, whether all sizes are known ahead, and the positions of the
    inputs that a graph may take as arguments: the rule reads the value of none of them."""
    op = op.using(outputs=case.count)
    try:
        is_static = all(spec.is_static for spec in op.infer(*case.inputs, **case.attrs))
    except REFUSALS:
        return None
    ports, reads = opreg.bridging.bind(op, case.inputs, case.attrs).ports, op.definition.signature.value_inputs
    return op, is_static, [at for at, x in enumerate(case.inputs) if x is not None and ports[at].name not in reads]


def cases_for_a_bridge(op):
    """The first case that the op takes; or with OPREG_FULL=1, which is slow, all that it takes."""
    taken = [case for case in cases_by_op()[op.name] if for_a_bridge(op, case)]
    assert taken, f"{op.name} takes no case"
    return taken if os.environ.get("OPREG_FULL") else taken[:1]


def check(op, case, backends=None):
    """The backends that gave the case's answer; none if the op refuses it. A wrong answer is an AssertionError."""
    op = op.using(outputs=case.count)
    try:
        specs = op.infer(*case.inputs, **case.attrs)
    except REFUSALS:
        return []
    for spec, expected in zip(specs, case.outputs, strict=True):
        assert spec.dtype == expected.dtype.name, f"{case.name}: inferred {spec}"
        assert spec.shape == expected.shape or (_depends_on_data(op) and spec.admits(expected.shape)), case.name
    passed = []
    for backend in backends or [impl.backend for impl in op.impls]:
        narrowed = op.using(backend=backend, target="ascend" if backend in ("tbe", "aicpu") else "cpu")
        try:
            results = narrowed(*case.inputs, **case.attrs)
        except opreg.SelectionError as error:
            assert {why.code for why in error.rejected} <= {"dtype", "excluded", "target"}, f"{case.name}: {error}"
            continue
        for result, expected in zip(results if type(results) is tuple else [results], case.outputs, strict=True):
            assert_matches(result, expected, case.rtol, case.atol, f"{case.name} on {backend}")
        passed.append(backend)
    assert "pyfunc" in passed, f"{case.name} has no reference"
    return passed


def _depends_on_data(op):
    return any("?" in str(port.type) for port in op.outputs)


def assert_matches(result, expected, rtol, atol, label):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind in "biuc":
        np.testing.assert_array_equal(result, expected, err_msg=label)
    else:
        np.testing.assert_allclose(result.astype(float), expected.astype(float), rtol, atol, err_msg=label)


def main(names):
    registry, families, totals = opreg.Registry(), defaultdict(list), np.zeros(3, int)
    for op in [registry[f"std::{name}"] for name in names] or registry.find(name="std::*"):
        results = [check(op, case) for case in cases_by_op()[op.name]]
        passed, refused = sum(map(bool, results)), results.count([])
        totals += 1, passed, refused
        entry = f"{op.name} {passed} +{refused}" if refused else f"{op.name} {passed}"
        families[Path(op.definition.location.file).stem].append(entry)
    print("| Family | Cases passed, and +refused |\n| --- | --- |")
    for family, entries in families.items():
        print(f"| `{family}` | {', '.join(sorted(entries))} |")
    print("\n{} ops: {} cases passed, {} refused".format(*totals))


if __name__ == "__main__":
    main(sys.argv[1:])
