"""What `opreg test` draws, skips and reports."""

import json
import subprocess
import sys
from random import Random
from types import ModuleType

import numpy as np
import pytest

import opreg
from fault_support import eventually, has_ended
from opreg.testing.search import Search
from opreg.testing.space import Space
from support import UNARY, opreg_cli

CONV = """
op: Conv
types: {T: [float32, float16]}
inputs:
  x: T[N, C, *S]
  w: T[M, K, *W]
  b: {type: "T[M]", optional: true}
attrs:
  group: {type: int, default: 1}
  strides: list[int]
outputs:
  y: T[N, M, *[(s - w) // t + 1 for s, w, t in zip(S, W, strides)]]
requires:
  - group > 0 and C == K * group and M % group == 0
  - len(S) > 0 and len(S) == len(W) == len(strides)
  - all(t > 0 for t in strides)
  - all(0 < w <= s for s, w in zip(S, W))
"""
RULES = {
    "conv": CONV,
    "matmul": """
        op: A
        inputs: {a: "float32[*A, M, K]", b: "float32[*B, K, N]"}
        outputs: {y: "float32[*broadcast(A, B), M, N]"}""",
    "reshape": """
        op: A
        inputs: {x: "int8[*S]", to: "int64[N]"}
        outputs: {y: "int8[*reshape(S, value(to))]"}""",
    "concat": """
        op: A
        inputs: {xs: {type: "bool[...]", variadic: true}}
        attrs: {axis: int}
        outputs: {y: "bool[*concat(xs, axis)]"}""",
    "permute": """
        op: A
        inputs: {x: "float32[..., 2 * D]"}
        attrs: {order: "list[int]"}
        outputs: {y: "float32[*permute(x, order)]"}""",
}


@pytest.mark.parametrize("rule", RULES)
def test_drawn_cases_meet_the_rule_and_vary(define, rule):
    op = define(RULES[rule])
    search = Search(Space(op.definition), {}, 4096)
    cases = [case for seed in range(100) if (case := search.draw(Random(seed)))]
    shapes = {op.infer(*case.inputs, **case.attrs)[0].shape for case in cases}
    assert len(cases) > 80
    assert len(shapes) > 30
    assert len(set(map(len, shapes))) > 1
    assert any(0 in shape for shape in shapes)


@pytest.mark.parametrize(("name", "attr"), [("Conv", "pads"), ("MaxPool", "dilations"), ("Transpose", "perm")])
def test_an_attribute_that_is_hard_to_meet_is_still_drawn(name, attr):
    search = Search(Space(opreg.Registry()[name].definition), {}, 4096)
    cases = filter(None, (search.draw(Random(seed)) for seed in range(60)))
    assert len({case.attrs.get(attr) for case in cases}) > 6


def test_equal_rows_do_not_make_rounding_a_fault(reg):
    def normalised(x, mean):
        return (x - mean) / np.sqrt(np.square(x - mean).mean() + np.float32(1e-5))

    keys = {"inputs": {"x": "float32[N]"}, "outputs": {"y": "float32[N]"}, "backend": "pyfunc"}
    op = reg.op("Norm", **keys)(lambda x: normalised(x, x.mean()))
    reg.add_impl("Norm", backend="pyfunc", func=lambda x: normalised(x, x.cumsum()[-1] / len(x)))
    case = '{"inputs": ["float32[429]"], "data": "wide", "strides": "repeated", "seed": 633}'
    assert opreg.testing.check(op, case=case)


def test_the_same_seed_draws_the_same_cases(reg, tmp_path, write, monkeypatch):
    log = tmp_path / "log"

    @reg.op("Logged", **UNARY, backend="pyfunc")
    def logged(x):
        with log.open("a") as stream:
            print(x.dtype, x.shape, x.flags.c_contiguous, np.isnan(x).any(), np.isinf(x).any(), file=stream)
        return x

    runs = []
    for seed in (1, 1, 2):
        assert opreg.testing.check(logged, seed=seed)
        runs.append(log.read_text())
        log.unlink()
        module = ModuleType("numbers_of_mine")  # whatever else the process has imported
        module.__file__ = str(write("numbers_of_mine.py", f"NUMBERS = {list(range(101, 999, 7))}"))
        monkeypatch.setitem(sys.modules, module.__name__, module)
    assert runs[0] == runs[1] != runs[2]
    for kind in ("float32 ", "float64 ", "()", "(1,)", "(0,", ") False", "True False\n", "True\n"):
        assert kind in runs[0]


def test_a_definition_narrows_the_domain_and_adds_examples(reg):
    def take(x, at, shift):
        assert x.shape != (77, 3)
        assert 1 <= shift <= 2
        return x[at] + np.float32(shift)

    keys = {"inputs": {"x": "float32[N, D]", "at": "int64[K]"}, "outputs": {"y": "float32[K, D]"}, "backend": "pyfunc"}
    keys |= {"attrs": {"shift": {"type": "float", "default": 1}}}
    test = {"values": {"at": ["-N", "N - 1"], "shift": [1, 2]}, "where": ["N != 77"]}
    assert opreg.testing.check(reg.op("Narrow", **keys, test=test)(take))
    (wide,) = opreg.testing.check(reg.op("Wide", **keys)(take)).failures
    assert (wide.finding.check, "IndexError" in wide.finding.message) == ("error", True)
    assert "say so in `requires`" in str(wide)
    test["examples"] = [{"inputs": ["float32[77,3]", [0, 1]]}]
    (failure,) = opreg.testing.check(reg.op("Shown", **keys, test=test)(take)).failures
    assert failure.finding.case.specs[0].shape == (77, 3)
    test["examples"] = [{"inputs": ["float32[77,3]"]}]
    with pytest.raises(opreg.DefinitionError, match="this example is no call"):
        opreg.testing.check(reg.op("Wrong", **keys, test=test)(take))


def test_an_attribute_that_nothing_limits_is_held_to_what_the_reference_takes(reg):
    keys = {**UNARY, "inputs": {"x": "T[M, N]"}, "outputs": {"y": "T[M, N]"}}
    op = reg.op("Sums", **keys, attrs={"axis": {"type": "int", "default": 0}}, backend="pyfunc")(np.cumsum)
    (outcome,) = opreg.testing.check(op).outcomes
    assert outcome.status == "passed"
    assert "a value of axis, which no condition limits" in outcome.note


def test_a_marked_reference_wins_and_inplace_outputs_may_write(reg):
    keys = {**UNARY, "outputs": {"y": {"type": "T[*S]", "inplace": "x"}}}
    op = reg.op("Negate", **keys, backend="pyfunc")(lambda x: np.abs(x, out=x))
    reg.add_impl("Negate", backend="pyfunc", func=lambda x: np.negative(x, out=x), reference=True)
    right, wrong = opreg.testing.check(op).outcomes
    assert (right.status, wrong.finding.check, wrong.location) == ("passed", "values", str(op.impls[0].location))


def test_rows_must_agree_without_a_reference_and_a_promise_of_fresh_outputs_is_checked():
    class Backend:
        @opreg.hookimpl
        def opreg_backend(self):
            return opreg.Backend("mine")

        @opreg.hookimpl
        def opreg_build(self, request):
            return opreg.Kernel(request.options["func"], exact=True)

    reg = opreg.Registry(packs=False, backends=[Backend()])
    keys = {"inputs": {"x": "float32[N, C, H, W]"}, "outputs": {"y": "float32[N, C, H, W]"}, "backend": "mine"}
    scan = reg.op("Scan", **keys, formats=[{}, {"x": "NHWC", "y": "NHWC"}])(lambda x: x.cumsum(1))
    same, fine = reg.op("Same", **keys)(lambda x: x), reg.op("Fine", **keys)(lambda x: x + 1)
    scanned, aliased, alone = opreg.testing.check([scan, same, fine]).outcomes
    assert (scanned.finding.check, aliased.finding.check) == ("layout", "alias")
    assert (alone.status, alone.note) == ("passed", "no reference to compare values with")


def test_nothing_tested_is_no_pass(write):
    path = write("a.yaml", 'op: A\noutputs: {y: "float32[]"}\nimpls: [{backend: absent}]\n---\nop: B\noutputs: {}')
    report = json.loads(opreg_cli("test", "-f", path, "--json", status=1).stdout)
    assert report["untested"] == ["A", "B"]
    assert [entry["status"] for entry in report["results"]] == ["skipped"] * 2
    assert "no backend 'absent' is installed" in report["results"][0]["note"]
    opreg_cli("test", "Nothing*", status=1)


def test_a_kernel_that_is_only_described_is_skipped(reg):
    op = reg.op("Copy", **UNARY, impls=[{"backend": "aicpu"}], backend="pyfunc")(lambda x: x)
    report = opreg.testing.check(op, cases=10)
    assert (report.ok, [outcome.status for outcome in report.outcomes]) == (True, ["passed", "skipped"])
    timings = opreg.testing.bench(op.using(target="ascend"), "float32[2]").timings
    assert [timing.failed for timing in timings if "needs a `func`" in timing.note] == [False]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("[", "is not a case"),
        ('{"inputs": 3}', "is not a case"),
        ('{"data": "odd"}', "'odd' is unknown"),
        ('{"seed": -1}', "are whole numbers"),
        ('{"inputs": ["x[1]"]}', "unknown dtype 'x'"),
    ],
)
def test_a_mistyped_case_is_a_clear_error(reg, case, words):
    with pytest.raises(opreg.ArgumentError, match=words):
        opreg.testing.check(reg.op("Copy", **UNARY, backend="pyfunc")(lambda x: x), case=case)


def test_pytest_cases(write, tmp_path):
    suite = """
        import opreg
        reg = opreg.Registry(packs=False)
        keys = {"inputs": {"x": "float32[N]"}, "outputs": {"y": "float32[N]"}, "backend": "pyfunc"}
        reg.op("Twice", **keys, impls=[{"backend": "absent"}])(lambda x: 2 * x)
        reg.add_impl("Twice", backend="pyfunc", func=lambda x: x * x)
        test_ops = opreg.testing.pytest_cases(reg, cases=20)
    """
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", write("test_mine.py", suite)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 passed, 1 skipped" in done.stdout
    assert "smallest input:" in done.stdout


def test_no_process_outlives_a_killed_test(write, tmp_path):
    spin = f"""
        import os, pathlib
        def spin():
            pathlib.Path({str(tmp_path / "pids")!r}).write_text(f"{{os.getpid()}} {{os.getppid()}}")
            while True: pass
    """
    write("spin.py", spin)
    path = write("a.yaml", "op: A\noutputs: {}\nimpls: [{backend: pyfunc, func: 'spin.py:spin'}]")
    with subprocess.Popen([sys.executable, "-m", "opreg", "test", "-f", path, "--timeout", "100"]) as process:
        assert eventually(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text())
        process.kill()
    pids = (tmp_path / "pids").read_text().split()
    assert eventually(lambda: all(map(has_ended, pids)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("factor", "status"), [(3, "passed"), (3.3, "failed"), (np.nan, "failed")])
def test_a_named_gradient_is_held_to_finite_differences(reg, dtype, factor, status):
    keys = {**UNARY, "types": {"T": [dtype]}, "backend": "pyfunc"}
    cube = reg.op("Cube", **keys, grad="CubeGrad")(lambda x: np.maximum(x, 0) ** 3)
    keys |= {"inputs": {"x": "T[*S]", "dy": "T[*S]"}, "outputs": {"dx": "T[*S]"}}
    reg.op("CubeGrad", **keys)(lambda x, dy: factor * np.maximum(x, 0) ** 2 * dy)
    (outcome,) = opreg.testing.check(cube, backend="gradient").outcomes
    assert outcome.status == status, str(outcome)


def _refuses_large(x):
    assert (abs(x) < 1000).all()
    return x


@pytest.mark.parametrize(
    ("dtype", "reference", "kernel", "checks"),
    [
        ("int64", lambda x: x + 1, lambda x: x.astype("int32").astype("int64") + 1, ["values"]),
        ("uint64", lambda x: x + 1, lambda x: x.astype("uint32").astype("uint64") + 1, ["values"]),
        ("int64", lambda x: x**3, lambda x: (x.astype("float64") ** 3).astype("int64"), []),
        ("int64", lambda x: x, _refuses_large, []),
        ("int64", _refuses_large, lambda x: x.astype("int32").astype("int64"), []),
    ],
    ids=["int32", "uint32", "overflow", "the kernel refuses", "the reference refuses"],
)
def test_a_kernel_that_works_in_32_bits_is_caught_with_no_false_alarm(reg, dtype, reference, kernel, checks):
    op = reg.op("A", inputs={"x": f"{dtype}[N]"}, outputs={"y": f"{dtype}[N]"}, backend="pyfunc")(reference)
    reg.add_impl("A", backend="pyfunc", func=kernel)
    report = opreg.testing.check(op, cases=10)
    assert [failure.finding.check for failure in report.failures] == checks, str(report)
    assert [outcome.note for outcome in report.outcomes] == ["", ""]
    for failure in report.failures:
        assert eval(failure.command).failures[0].finding == failure.finding
