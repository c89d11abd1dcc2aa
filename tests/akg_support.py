"""Compiles a function with the akg backend, and compares it with the same function run by NumPy."""

import numpy as np

import opreg

TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-12, "complex64": 2e-5}


def akg_op(function, inputs=1, outputs=1, reg=None, name="Op", **keys):
    """An op that takes anything, and leaves its outputs to the function."""
    ports = {
        "inputs": {f"x{at}": f"X{at}[...]" for at in range(inputs)},
        "outputs": {f"y{at}": f"Y{at}[...]" for at in range(outputs)},
    }
    types = {f"{side}{at}": "any" for side, count in (("X", inputs), ("Y", outputs)) for at in range(count)}
    return (opreg.Registry(packs=False) if reg is None else reg).op(name, types=types, backend="akg", **ports | keys)(
        function
    )


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def assert_same(actual, expected, tolerance=None):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    tolerance = TOLERANCES.get(actual.dtype.name, 0) if tolerance is None else tolerance
    if not tolerance or actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    wide = "complex128" if actual.dtype.kind == "c" else "float64"
    np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol=tolerance, atol=tolerance)


def check(function, *arrays, tolerance=None):
    """The results, and whatever the function does to its inputs, must be NumPy's."""
    theirs, ours = ([np.array(array) for array in arrays] for _ in range(2))
    with np.errstate(all="ignore"):
        expected = as_tuple(function(*theirs))
    op = akg_op(function, len(arrays), len(expected))
    for actual, wanted in zip([*as_tuple(op(*ours)), *ours], [*expected, *theirs], strict=True):
        assert_same(actual, wanted, tolerance)
    return op


def source(op, *arrays, **attrs):
    return op.build(*arrays, **attrs).artifacts["kernel.c"].decode()


def stages(op, *arrays):
    return source(op, *arrays).count("static int stage")
