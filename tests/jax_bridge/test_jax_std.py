"""A sample of the standard pack under JAX, on ONNX's own cases."""

import numpy as np
import pytest

import opreg
from support import needs_compiler

jax = pytest.importorskip("jax")
pytest.importorskip("onnx")

from onnx_cases import assert_matches, cases_for_a_bridge, for_a_bridge  # noqa: E402

STD = opreg.Registry().find(name="std::*")


def check(op, case):
    """JAX must get the case's answer, and its gradient if there is one."""
    op, is_static, places = for_a_bridge(op, case)
    function = op.export("jax")

    def call(*arrays):
        inputs = dict(enumerate(case.inputs)) | dict(zip(places, arrays, strict=True))
        return opreg.bridging.as_outputs(function(*inputs.values(), **case.attrs))

    # JAX's default is 32 bits, which is enough for indices but not for float64.
    with jax.enable_x64(
        any(x is not None and x.dtype.name in ("float64", "uint64") for x in case.inputs + case.outputs)
    ):
        arrays = [jax.numpy.asarray(case.inputs[at]) for at in places]
        answers = [call(*arrays)]
        if is_static and places:
            twice = jax.jit(jax.vmap(call))(*(np.stack([x, x]) for x in arrays))
            answers.append([np.asarray(y)[1] for y in twice])
            check_gradient(op, case, call, places, arrays)
        for answer in answers:
            for y, expected in zip(answer, case.outputs, strict=True):
                narrow = expected.astype(jax.dtypes.canonicalize_dtype(expected.dtype))
                assert_matches(np.asarray(y), narrow, case.rtol, case.atol, case.name)


def check_gradient(op, case, call, places, arrays):
    if op.inputs and places[0] == 0 and case.inputs[0].dtype == case.outputs[0].dtype == "float32":
        cotangents = [np.ones_like(case.outputs[0]), *[None] * (len(case.outputs) - 1)]
        try:
            (expected,) = op.backward((0,))(case.inputs, case.outputs, cotangents, case.attrs)
        except opreg.GradientError:  # the op has none
            return
        found = jax.grad(lambda *xs: call(*xs)[0].sum())(*arrays)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, err_msg=case.name)


@needs_compiler
@pytest.mark.parametrize("op", STD[::6], ids=lambda op: op.name)
def test_the_pack(op):
    for case in cases_for_a_bridge(op):
        check(op, case)
