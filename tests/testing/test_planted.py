"""Kernels with one planted bug each: all must be caught, and named for what they are."""

import shlex
from pathlib import Path

import numpy as np
import pytest

import opreg
from support import RMS_NORM, needs_compiler, opreg_cli

pytestmark = needs_compiler
HERE = Path(__file__).parent / "planted"
OP = """
op: Planted
types: {{T: [{dtypes}]}}
inputs: {{x: "T[{x}]"}}
outputs: {{y: "T[{y}]"}}
attrs: {attrs}
impls:
  - {{backend: pyfunc, func: "kernels.py:{reference}", relative_to: {here}}}
  - {{backend: {backend}, func: "{func}", relative_to: {here}, {more}}}
"""


def definition(kernel, reference="twice", x="*S", y="*S", dtypes="float32", attrs="{}", more=""):
    backend, func = ("aot", f"kernels.cc:{kernel}") if kernel[0].isupper() else ("pyfunc", f"kernels.py:{kernel}")
    return OP.format(here=HERE, **locals())


BUGS = {
    "NoTail": ("unwritten", 17, {}),
    "WrongTail": ("values", 65, {}),
    "WrongAxis": ("values", 4, {"reference": "row_sums", "x": "M, N", "y": "M"}),
    "Overrun": ("overrun", 0, {}),
    "Underrun": ("overrun", 0, {}),
    "Mutates": ("mutation", 1, {}),
    "Accumulates": ("unwritten", 1, {}),
    "LosesNan": ("values", 1, {}),
    "Crashes": ("crash", 6, {}),
    "CrashesWhenEmpty": ("crash", 0, {}),
    "Hangs": ("hang", 3, {}),
    "IgnoresScale": ("values", 1, {"reference": "scaled", "attrs": "{scale: {type: float, default: 2}}"}),
    "Spills": ("error", 0, {"x": "N", "y": "N"}),
    "TrustsWorkspace": ("unwritten", 1, {}),
    "Remembers": ("values", 1, {}),
    "mutates": ("mutation", 1, {}),
    "keeps": ("leak", 0, {}),
    "skips_last": ("unwritten", 1, {}),
    "assumes_dense": ("values", 4, {}),
    "wrong_in_half": ("values", 1, {"dtypes": "float32, float64, float16"}),
    "transposed": ("rule", 0, {"x": "M, N", "y": "M, N"}),
    "channel_sums": (
        "rule",
        0,
        {
            "reference": "channel_sums",
            "x": "N, C, H, W",
            "y": "N, 1, H, W",
            "more": "formats: [{}, {x: NHWC, y: NHWC}]",
        },
    ),
}


@pytest.mark.parametrize("kernel", BUGS)
def test_a_planted_bug_is_caught_on_a_small_input(define, kernel):
    check, fewest, keys = BUGS[kernel]
    report = opreg.testing.check(define(definition(kernel, **keys)), timeout=2 if check == "hang" else 30)
    good, bad = report.outcomes
    assert (good.status, bad.status, bad.finding.check) == ("passed", "failed", check), str(report)
    assert bad.finding.case.elements <= 1.5 * fewest + 4, str(report)
    assert not report


@pytest.mark.parametrize(
    "keys", [{"kernel": "Twice"}, {"kernel": "NaiveSum", "reference": "total", "y": ""}], ids=["OpenMP", "rounding"]
)
def test_a_sound_kernel_raises_no_alarm(define, keys):
    op = define(definition(**keys))
    op(np.ones(100_000, "float32"))  # so that this process has threads which the worker lacks
    report = opreg.testing.check(op, cases=300)
    assert report, str(report)
    assert all(outcome.cases > 150 for outcome in report.outcomes)


def test_an_aicpu_kernel_must_write_its_zeros_too(reg, write):
    source = """
        #include "opreg_aicpu.h"
        uint32_t Relu(void *param) {
          float *x = aicpu_input(param, 0).data, *y = aicpu_output(param, 0).data;
          for (int64_t i = 0; i < aicpu_input(param, 0).count; i++) if (!(x[i] < 0)) y[i] = x[i];
          return 0;
        }
    """
    op = reg.op("Relu", inputs={"x": "float32[N]"}, outputs={"y": "float32[N]"}, backend="pyfunc")(lambda x: x.clip(0))
    reg.add_impl("Relu", backend="aicpu", func=f"{write('relu.c', source)}:Relu")
    assert [failure.finding.check for failure in opreg.testing.check(op, backend="aicpu").failures] == ["unwritten"]


def test_a_custom_op_gets_only_what_its_kernel_can_expect(reg):
    keys = {"inputs": ["a", "b"], "outputs": ["y"], "out_shape": lambda a, b: a, "out_dtype": "float32"}
    assert opreg.testing.check(reg.register_custom("Plus", func=np.add, **keys), cases=30)
    (failure,) = opreg.testing.check(reg.register_custom("Spoils", func=lambda a, b: np.add(a, b, a), **keys)).failures
    assert eval(failure.command).failures[0].finding == failure.finding


def test_a_failure_prints_a_command_that_repeats_it(write):
    first = opreg_cli("test", "-f", write("my ops.yaml", definition("WrongTail")), status=1)
    assert "FAILED   Planted [aot]" in first.output
    assert "x: float32[" in first.output
    again = opreg_cli(*shlex.split(first.output.partition("repeat: opreg ")[2].splitlines()[0]), status=1)
    assert again.output.splitlines()[1] in first.output.splitlines()


def test_the_example_passes():
    result = opreg_cli("test", "-f", RMS_NORM, "--cases", "30")
    assert all(f"passed   RmsNorm [{backend}]" in result.output for backend in ("pyfunc", "akg", "aot"))
