"""A sample of the standard pack under MindSpore, on ONNX's own cases."""

import numpy as np
import pytest

import opreg
from support import needs_compiler

ms = pytest.importorskip("mindspore")
pytest.importorskip("onnx")

from onnx_cases import assert_matches, cases_for_a_bridge, for_a_bridge  # noqa: E402

STD = opreg.Registry().find(name="std::*")


class Node(ms.nn.Cell):
    """`order` picks the op's inputs from the graph's, followed by the constants."""

    def __init__(self, function, order, constants, attrs):
        super().__init__()
        self.function, self.order, self.constants, self.keywords = function, order, constants, attrs

    @ms.jit
    def construct(self, *tensors):
        inputs = tensors + self.constants
        return self.function(*[inputs[at] for at in self.order], **self.keywords)


def as_array(tensor):
    is_bfloat16 = tensor.dtype == ms.bfloat16
    return tensor.float().asnumpy().astype(opreg.numpy_dtype("bfloat16")) if is_bfloat16 else tensor.asnumpy()


def check(op, case):
    """Both modes must get the case's answer."""
    op, is_static, given = for_a_bridge(op, case)
    function = op.export("mindspore")
    call = opreg.bridging.bind(op, case.inputs, case.attrs)
    tensors = [None if x is None else ms.from_numpy(np.array(x)) for x in case.inputs]
    answers = [function(*tensors, **case.attrs)]
    if is_static:
        fixed = [at for at in range(len(tensors)) if at not in given]
        order = tuple(map((given + fixed).index, range(len(tensors))))
        node = Node(function, order, tuple(tensors[at] for at in fixed), dict(call.attrs))
        answers.append(node(*(tensors[at] for at in given)))
    for answer in answers:
        for y, expected in zip(opreg.bridging.as_outputs(answer), case.outputs, strict=True):
            assert_matches(as_array(y), expected, case.rtol, case.atol, case.name)


@needs_compiler
@pytest.mark.parametrize("op", STD[3::9], ids=lambda op: op.name)
def test_the_pack(op):
    for case in cases_for_a_bridge(op):
        check(op, case)
