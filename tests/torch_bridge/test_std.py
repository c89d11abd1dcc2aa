"""The standard pack in torch, on ONNX's own cases."""

import pytest

import opreg
from support import needs_compiler
from torch_support import compiled, leaves, torch

onnx_cases = pytest.importorskip("onnx_cases", exc_type=ImportError)

from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.fx.experimental.symbolic_shapes import ShapeEnv  # noqa: E402

from opreg_torch.schema import flatten  # noqa: E402
from opreg_torch.tensors import to_array, to_tensor  # noqa: E402

STD = opreg.Registry()


def cases_of(name):
    """Each case that both the op and torch can hold: the op, its tensors, and the case."""
    for case in onnx_cases.cases_by_op()[name]:
        op = STD[f"std::{name}"].using(backend="pyfunc", outputs=case.count)
        try:
            op.infer(*case.inputs, **case.attrs)
            tensors = [None if x is None else to_tensor(x.copy()) for x in case.inputs]
        except onnx_cases.REFUSALS:
            continue
        yield op, tensors, case


def traced_shapes(function, inputs, attrs):
    """For symbolic sizes, each as its number here; None for one that depends on data."""
    with FakeTensorMode(shape_env=ShapeEnv(), static_shapes=False) as mode:
        outputs = flatten(function(*[mode.from_tensor(x) if torch.is_tensor(x) else x for x in inputs], **attrs))
    return [(y.dtype, [size if type(size) is int else size.node.hint for size in y.shape]) for y in outputs]


def as_listed(op, tensors, attrs):
    call, read = opreg.bridging.bind(op, tensors, attrs), op.definition.signature.value_inputs
    pairs = zip(call.tensors, call.ports, strict=True)
    return [x.tolist() if port.name in read and x is not None and x.dtype == torch.int64 else x for x, port in pairs]


@pytest.mark.parametrize("name", [op.name for op in STD.find(name="std::*")])
def test_values_and_traced_shapes(name):
    for at, (op, tensors, case) in enumerate(cases_of(name)):
        f = op.export("torch")
        for function in (op, f):
            results = flatten(function(*tensors, **case.attrs))
            for y, expected in zip(results, case.outputs, strict=True):
                onnx_cases.assert_matches(to_array(y), expected, case.rtol, case.atol, case.name)
        if at < 2:
            forms = [tensors, as_listed(op, tensors, case.attrs)] if op.definition.signature.value_inputs else [tensors]
            for inputs in forms:
                for y, (dtype, shape) in zip(results, traced_shapes(f, inputs, case.attrs), strict=True):
                    assert dtype == y.dtype
                    assert all(own in (None, real) for own, real in zip(shape, y.shape, strict=True))


@needs_compiler
def test_a_code_reaches_the_backward_pass_through_the_dispatcher():
    (x,) = leaves(3)
    (gradient,) = torch.autograd.grad(STD["Cast"].export("torch")(x, to=1).sum(), x, create_graph=True)
    assert gradient.tolist() == [1, 1, 1]


F = torch.nn.functional
TWINS = {  # the inputs' shapes, what follows them, the attributes, and the same in torch
    "Mul": ([(2, 3), (3,)], [], {}, torch.mul),
    "Softmax": ([(2, 3)], [], {"axis": 0}, lambda x: x.softmax(0)),
    "Concat": ([(2, 3), (4, 3)], [], {"axis": 0}, lambda *xs: torch.cat(xs)),
    "ReduceSum": ([(2, 3, 4)], [[1]], {"keepdims": 0}, lambda x: x.sum(1)),
    "Reshape": ([(2, 3, 4)], [[0, -1]], {}, lambda x: x.flatten(1)),
    "Clip": ([(2, 3)], [-0.5, 0.5], {}, lambda x: x.clamp(-0.5, 0.5)),
    "LayerNormalization": ([(2, 3), (3,), (3,)], [], {}, lambda x, *ws: F.layer_norm(x, [3], *ws)),
}


@needs_compiler
@pytest.mark.parametrize("name", TWINS)
def test_compiled_gradients_are_those_of_torchs_own_op(name):
    shapes, rest, attrs, twin = TWINS[name]
    f, inputs = STD[name].using(outputs=1).export("torch"), leaves(*shapes)
    ours, theirs = compiled(lambda *xs: f(*xs, *rest, **attrs))(*inputs), twin(*inputs)
    torch.testing.assert_close(*([y, *torch.autograd.grad(y.sin().sum(), inputs)] for y in (ours, theirs)))
