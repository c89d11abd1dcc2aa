import math
import random

import numpy as np
import pytest
import scipy.special

import opreg
from akg_support import akg_op, check
from support import UNARY, floats, needs_compiler

pytestmark = needs_compiler


def swallows(x):
    try:
        return x if x.sum() > 0 else -x
    except Exception:
        return x


def writes_through_a_reshape(x):
    y = x * 2
    y.reshape(-1)[0] = 1
    return y + 0


@pytest.mark.parametrize(
    ("function", "code", "line"),
    [
        (lambda x: x if x.sum() > 0 else -x, "data-dependent", 0),
        (lambda x: x * math.exp(x[0]), "data-dependent", 0),
        (lambda x: x + x[x > 0].sum(), "data-dependent", 0),
        (swallows, "data-dependent", 2),
        (lambda x: np.sort(x), "unknown-call", 0),
        (lambda x: scipy.special.gamma(x), "unknown-call", 0),
        (lambda x: scipy.special.softmax(x), "unknown-call", 0),
        (lambda x: x + x.sum(where=x > 0), "unknown-call", 0),
        (lambda x: x.view("int32").view("float32"), "unknown-call", 0),
        (lambda x: x + (x.astype("int64") < 2**63), "unknown-call", 0),
        (writes_through_a_reshape, "aliasing", 3),
        (lambda x: x.astype("longdouble").astype("float32"), "dtype", 0),
        (lambda x: x + 0 * random.random(), None, 0),
        (lambda x: x + np.float32(1e-30) * np.random.rand(4).astype("float32"), "impure", 0),
    ],
)
def test_it_is_refused_with_code_and_line_and_the_next_one_runs(reg, function, code, line):
    op = reg.op("Op", **UNARY, backend="akg")(function)
    reg.add_impl("Op", backend="pyfunc", func=function)
    choice = op.select("float32[4]")
    if code:
        (rejection,) = choice.rejected
        assert (choice.backend, rejection.code) == ("pyfunc", code)
        assert rejection.reason.startswith(f"{__file__}:{function.__code__.co_firstlineno + line}: ")
    else:
        assert choice.backend == "akg"
    np.testing.assert_array_equal(op(floats(4)), function(floats(4)))


def test_a_test_of_the_type_takes_the_same_branch():
    check(lambda x: x + 1 if isinstance(x, np.ndarray) else x, floats(3))


def test_the_functions_own_error_is_raised(reg):
    op = reg.op("Op", **UNARY, backend="akg")(lambda x: x.reshape(7))
    with pytest.raises(opreg.PluginError, match="cannot reshape"):
        op(floats(4))


def test_accumulate_does_not_flatten():
    with pytest.raises(opreg.OpregError, match="accumulate needs an axis"):
        akg_op(lambda x: np.add.accumulate(x, None))(floats(2, 3))


def test_a_record_with_no_function_is_passed_over(reg):
    slots = {"inputs": [{"index": 0, "name": "x"}], "outputs": [{"index": 0, "name": "y"}]}
    reg.load(
        {
            "op_name": "Abs",
            "imply_type": "AKG",
            "processor": "CPU",
            "dtype_format": [[["float32", "DefaultFormat"]] * 2],
            **slots,
        }
    )
    with pytest.raises(opreg.SelectionError, match="no-kernel"):
        reg["Abs"].select("float32[2]")


def test_with_no_compiler_it_is_unavailable(reg, no_compiler):
    no_compiler()
    with pytest.raises(opreg.SelectionError, match=r"\[unavailable\]: no C compiler"):
        reg.op("Op", **UNARY, backend="akg")(np.negative)(floats(4))
