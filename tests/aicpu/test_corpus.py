"""Real AICPU records."""

from contextlib import suppress

import pytest

import opreg
from format_support import loaded
from opreg_aicpu.node_def_pb2 import NodeDef
from support import corpus

SAMPLES = {"int": 1, "float": 0.5, "bool": True, "str": "a", "dtype": "float32", "number": 1, "any": 1}


@pytest.mark.parametrize(("folder", "share"), [("op_info/master", 0.8), ("cann_ini/mindspore_aicpu", 0.7)])
def test_every_record_gets_a_node_def_or_reasons(folder, share):
    ops, built = loaded(corpus(folder)).find(backend="aicpu"), 0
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
            assert "DTYPE[...]" in str(error)
            continue
        assert len(NodeDef.FromString(kernel.artifacts["node_def"]).inputs) == len(inputs)
        built += 1
    assert built > share * len(ops) > 0


def test_the_dtypes_of_sections_agree_with_the_rows_of_the_same_kernels():
    """Sections have only a set for each tensor; MindSpore's records of the same ops spell each row out."""
    sections, reg = loaded(corpus("cann_ini/mindspore_aicpu")), loaded(corpus("op_info/master"))
    agreeing, others = 0, set()
    for op in (op for op in reg.find(backend="aicpu") if op.name in sections):
        impl = next(impl for impl in op.impls if impl.backend == "aicpu")
        count = len(impl.signature.inputs)
        for row in impl.rows:
            with suppress(opreg.OpregError):
                outputs = sections[op.name].using(target="ascend").infer(*(f"{dtype}[2]" for dtype, _ in row[:count]))
                if all(spec.dtype == cell.dtype for spec, cell in zip(outputs, row[count:], strict=False)):
                    agreeing += 1
                else:
                    others.add(op.name)
    assert agreeing > 1000
    assert others == {"ReverseSequence"}  # one of its rows makes int32 of int64
