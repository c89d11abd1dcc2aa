"""The DSL operators that MindSpore ships, unchanged, against their formulas in NumPy."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml

import opreg
from support import floats, needs_compiler, opreg_cli

pytestmark = [needs_compiler, pytest.mark.skipif(not find_spec("mindspore"), reason="needs mindspore")]

N, C, H, W = 2, 20, 3, 4
COUNT, OTHERS = N * H * W, (0, 2, 3)
X, DY = floats(N, C, H, W), floats(N, C, H, W, seed=1)
A, B, D = (floats(C, seed=seed) for seed in (2, 3, 4))
P, Q = (np.abs(floats(C, seed=seed)) + 0.5 for seed in (5, 6))
LEVELS = np.float32([127])
QUANT = {"symmetric": False, "narrow_range": False, "num_bits": 8}
EMA = {"ema": True, "ema_decay": 0.75}
CHANNEL = {"channel_axis": 1}


def wheel_file(name):
    return Path(find_spec("mindspore").origin).parent / "ops" / "_op_impl" / "_custom_op" / f"{name}.py"


def c(vector):
    return vector.reshape(1, -1, 1, 1)


def fold():
    mean, variance = X.mean(OTHERS), X.var(OTHERS)
    updated = 0.1 * mean + 0.9 * A, 0.1 * X.var(OTHERS, ddof=1) + 0.9 * P
    return X, mean, np.sqrt(variance + 1e-5), A, np.sqrt(P + 1e-5), *updated


def nudged(low, high):
    scale = (high - low) / 255
    zero = np.floor(np.clip(-low / scale, 0, 255) + 0.5)
    return c(-zero * scale), c((255 - zero) * scale), c(scale)


def quant(low, high):
    low, high, scale = nudged(low, high)
    return [np.floor((np.clip(X, low, high) - low) / scale + 0.5) * scale + low]


def quant_grad(low, high):
    low, high, _ = nudged(low, high)
    return [DY * ((low < X) & (high > X))]


def learned(alpha):
    return np.floor(np.clip(X / c(alpha), -1, 1) * LEVELS + 0.5) / LEVELS


def learned_grad(alpha):
    ratio = X / c(alpha)
    inside = np.abs(ratio) <= 1
    return DY * inside, DY * np.where(inside, learned(alpha) - ratio, np.sign(ratio))


def minmax(low, high, axes):
    return np.minimum(0.75 * low + 0.25 * X.min(axes), 0), np.maximum(0.75 * high + 0.25 * X.max(axes), 0)


LEARNED, SIGNED, FIRST = "fake_learned_scale_quant", {"neg_trunc": False}, np.s_[:1]
# A file, or file:op where it has several; then the inputs, the attributes and the results.
CASES = {
    "batchnorm_fold": ([X, X.sum(OTHERS), (X * X).sum(OTHERS), A, P], {}, fold()),
    "batchnorm_fold2": ([X, A, B, P, D, Q], {}, [X * c(Q / P) + c(A - B * D / P)]),
    "batchnorm_fold2_grad": (
        [DY, A, B, D, P, B, Q],
        {},
        [(A * B * D - B * Q) / P**2, -A * D / P, -A * B / P, DY * c(Q / P)],
    ),
    "batchnorm_fold2_grad_reduce": ([DY, X], {}, [DY.sum(OTHERS), (DY * X).sum(OTHERS)]),
    "batchnorm_fold_grad": ([A, B, X, D, P], {}, [(c(A) + c(B) * (X - c(D)) / c(P)) / COUNT]),
    "correction_mul": ([X, P, Q], CHANNEL, [X * c(P / Q)]),
    "correction_mul_grad:CorrectionMulGrad": ([DY, X, P, Q], CHANNEL, [DY * c(P / Q), DY * X / c(Q)]),
    "correction_mul_grad:CorrectionMulGradReduce": ([X[FIRST]], CHANNEL, [X[FIRST].sum(OTHERS)]),
    f"{LEARNED}_perchannel": ([X, P, LEVELS], SIGNED | CHANNEL, [learned(P) * c(P)]),
    f"{LEARNED}_perchannel_grad": ([DY, X, P, LEVELS], SIGNED | CHANNEL, learned_grad(P)),
    f"{LEARNED}_perchannel_grad_reduce": ([X], CHANNEL, [X.sum(OTHERS)]),
    f"{LEARNED}_perlayer": ([X, P[FIRST], LEVELS], SIGNED, [learned(P[FIRST]) * P[0]]),
    f"{LEARNED}_perlayer_grad": ([DY, X, P[FIRST], LEVELS], SIGNED, learned_grad(P[FIRST])),
    f"{LEARNED}_perlayer_grad_reduce": ([X], {}, [X.sum().reshape(1)]),
    "fake_quant_perchannel": ([X, -P, Q], QUANT | CHANNEL, quant(-P, Q)),
    "fake_quant_perchannel_grad": ([DY, X, -P, Q], QUANT | CHANNEL, quant_grad(-P, Q)),
    "fake_quant_perlayer": ([X, -P[FIRST], Q[FIRST]], QUANT, quant(-P[FIRST], Q[FIRST])),
    "fake_quant_perlayer_grad": ([DY, X, -P[FIRST], Q[FIRST]], QUANT, quant_grad(-P[FIRST], Q[FIRST])),
    "minmax_update_perchannel": ([X, -P, Q], EMA | CHANNEL, minmax(-P, Q, OTHERS)),
    "minmax_update_perlayer": ([X, -P[FIRST], Q[FIRST]], EMA, minmax(-P[FIRST], Q[FIRST], None)),
}


def converted(case):
    """The document that `opreg convert` writes."""
    file, _, name = case.partition(":")
    result = opreg_cli("convert", "--run", wheel_file(file), "--to", "yaml")
    return next(own for own in yaml.safe_load_all(result.stdout) if name in ("", own["op"]))


def call_in_row(document, row, inputs, attrs, shapes):
    """Calls the op with no other row, and with a rule that gives its outputs these shapes."""
    reg, (impl,) = opreg.Registry(packs=False), document["impls"]
    record = reg[reg.load(document | {"impls": [impl | {"formats": [row]}]})[0]]
    (cells,) = record.impls[0].rows
    outputs = zip(record.outputs, cells[len(inputs) :], shapes, strict=True)
    rule = {
        "inputs": {port.name: f"{cell.dtype}[...]" for port, cell in zip(record.inputs, cells, strict=False)},
        "outputs": {port.name: f"{cell.dtype}{list(shape)}" for port, cell, shape in outputs},
    }
    reg.load({"op": record.name, **rule})
    arrays = [array.astype(cell.dtype) for array, cell in zip(inputs, cells, strict=False)]
    results = reg[record.name].using(target="ascend")(*arrays, **attrs)
    return results if isinstance(results, tuple) else [results]


# What the rows have that the file contradicts.
FAULTS = {"batchnorm_fold_grad": "float16", f"{LEARNED}_perchannel_grad_reduce": "NC1HWC0"}


@pytest.mark.parametrize("case", CASES)
def test_every_row_matches_its_formula(case):
    inputs, attrs, expected = CASES[case]
    document, shapes = converted(case), [array.shape for array in expected]
    for row in document["impls"][0]["formats"]:
        if case in FAULTS and FAULTS[case] in str(row):
            with pytest.raises(opreg.BuildError, match="but the kernel writes"):
                call_in_row(document, row, inputs, attrs, shapes)
            continue
        for result, wanted in zip(call_in_row(document, row, inputs, attrs, shapes), expected, strict=True):
            step = np.abs(wanted).max() / 100  # float16 may land on the next level of a quantisation
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1.5 * step if "float16" in str(row) else 1e-5)


def test_a_kernel_that_would_write_past_its_output_is_refused():
    document = converted("correction_mul_grad:CorrectionMulGradReduce")
    with pytest.raises(opreg.BuildError, match=r"d_batch_std is .* writes float32\[2, 2, 1, 1, 16\]"):
        call_in_row(document, document["impls"][0]["formats"][0], [X], CHANNEL, [(C,)])


def test_padding_takes_part_in_a_minimum(reg):
    op = reg[reg.load(converted("minmax_update_perlayer"))[0]].using(target="ascend")
    low, _ = op(np.ones_like(X), -P[FIRST], Q[FIRST], **EMA)
    np.testing.assert_allclose(low, 0.75 * -P[FIRST] + 0.25 * 0, rtol=1e-6)


def test_a_converted_file_runs_with_no_rule(reg):
    inputs, attrs, expected = CASES["batchnorm_fold"]
    op = reg[reg.load(converted("batchnorm_fold"))[0]].using(target="ascend")
    for result, wanted in zip(op(*inputs, **attrs), expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)


def test_python_is_run_only_on_request():
    assert "--run" in opreg_cli("convert", wheel_file("correction_mul"), "--to", "yaml", status=1).output


def test_tik_and_cube_operators_are_refused(reg):
    files = sorted(wheel_file("any").parent.glob("*_impl.py"))
    ports = {"inputs": {"x": "float32[N]"}, "outputs": {"y": "float32[N]"}}
    reg.load({"op": "Op", **ports, "impls": [{"backend": "tbe", "func": f"{file}:build"} for file in files]})
    with pytest.raises(opreg.SelectionError, match="TIK and cube operators need CANN") as caught:
        reg["Op"].using(target="ascend").select("float32[4]")
    assert [rejection.code for rejection in caught.value.rejected] == ["needs-cann"] * len(files)
