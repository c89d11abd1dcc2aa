"""Real AICPU records."""

import warnings

import pytest

import opreg
from opreg_aicpu.node_def_pb2 import NodeDef
from support import corpus

SAMPLES = {"int": 1, "float": 0.5, "bool": True, "str": "a", "dtype": "float32", "number": 1, "any": 1}


# An .ini file does not say which dtypes go together, so most of its outputs have none to build with.
@pytest.mark.parametrize(("folder", "share"), [("op_info/master", 0.6), ("cann_ini/mindspore_aicpu", 0.05)])
def test_every_record_gets_a_node_def_or_reasons(reg, folder, share):
    with warnings.catch_warnings(action="ignore", category=opreg.FlawWarning):
        reg.load(corpus(folder))
    ops, built = reg.find(backend="aicpu"), 0
    for op in ops:
        impl = next(impl for impl in op.impls if impl.backend == "aicpu")
        count = len(impl.signature.inputs)
        row = next(iter(impl.patterns[0])) if impl.patterns else [("", "")] * count
        dtypes = [dtype or "float32" for dtype, _ in row[:count]]
        inputs = ["text" if dtype == "string" else f"{dtype}[2,3]" for dtype in dtypes]
        attrs = {attr.name: SAMPLES[attr.type.replace("list[", "").rstrip("]")] for attr in op.attrs}
        try:
            kernel = op.using(target="ascend", backend="aicpu").build(*inputs, **attrs)
        except opreg.SelectionError as error:
            assert "aicpu [" in str(error)
            continue
        except opreg.InferError as error:
            assert "nothing gives the dtype" in str(error)
            continue
        assert len(NodeDef.FromString(kernel.artifacts["node_def"]).inputs) == len(inputs)
        built += 1
    assert built > share * len(ops) > 0
