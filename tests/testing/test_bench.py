"""`opreg bench`, and what a recorded winner does to selection. The slow kernels sleep, so noise decides nothing."""

import json

import numpy as np
import pytest

import opreg
from support import opreg_cli

OP = """
op: Twice
inputs: {x: "float32[*S]"}
outputs: {y: "float32[*S]"}
impls:
  - {backend: pyfunc, func: "k.py:slow"}
  - {backend: pyfunc, func: "k.py:quick"}
  - {backend: absent}
"""


@pytest.fixture
def op(define, write, cache):
    write("k.py", "import time\ndef quick(x): return x + x\ndef slow(x):\n    time.sleep(0.02)\n    return x + x")
    return define(OP)


def chosen(op, spec):
    return op.select(spec).impl.options["func"]


def test_a_recorded_winner_serves_its_shape_class_alone_until_it_is_forgotten(op):
    result = opreg.testing.bench(op, "float32[64,128]", seconds=0.01)
    assert [(timing.impl, bool(timing.seconds)) for timing in result.timings] == [
        (op.impls[at], at < 2) for at in (1, 0, 2)
    ]
    assert result.winner.bytes == 2 * 64 * 128 * 4
    assert chosen(op, "float32[64,128]") == "k.py:slow"

    opreg.testing.bench(op, "float32[64,128]", seconds=0.01, record=True)
    choice = op.select("float32[60,130]")
    assert choice.impl is op.impls[1]
    assert "recorded benchmark winner for float32 of rank 2; 2,897 to 11,585 elements" in str(choice)
    assert "recorded benchmark winner" in choice.rejected[0].reason
    assert {chosen(op, spec) for spec in ("float32[8192]", "float32[640,128]", "float32[n,128]")} == {"k.py:slow"}

    assert opreg.testing.forget_winners(op) == 1
    assert chosen(op, "float32[64,128]") == "k.py:slow"


def test_a_record_yields_to_priority_and_ends_with_the_implementations_that_were_timed(op, reg, cache):
    opreg.testing.bench(op, "float32[4]", seconds=0.01, record=True)
    reg.add_impl("Twice", backend="pyfunc", func="time:sleep", priority=-1)
    assert chosen(op, "float32[4]") == "k.py:slow"
    reg.add_impl("Twice", backend="pyfunc", func=lambda x: np.sum([x] * 20_000, 0) * 0 + 2 * x, priority=1)
    result = opreg.testing.bench(op, "float32[4]", seconds=0.01, record=True)
    assert result.winner.impl is op.impls[1]
    assert op.select("float32[4]").impl.priority == 1


def test_a_wrong_kernel_never_wins(op, reg):
    reg.remove("Twice", backend="absent")
    reg.add_impl("Twice", backend="pyfunc", func=lambda x: x + 1)
    result = opreg.testing.bench(op, np.arange(3, dtype="float32"), seconds=0.01, record=True)
    (wrong,) = [timing for timing in result.timings if timing.failed]
    assert (wrong.impl, result.winner.impl) == (op.impls[2], op.impls[1])
    assert "differs in 2 of 3 elements" in wrong.note


def test_the_command_sweeps_sizes_and_a_damaged_record_is_none(op, cache):
    def run(*words):
        return opreg_cli("-f", op.location.file, *words).stdout

    text = run("bench", "Twice", "float32[2*n]", "--size", "n=1,500", "--seconds", "0.01", "--record")
    assert all(part in text for part in ("float32[2]", "float32[1000]", "GB/s", "█" * 30, "absent skipped"))
    assert "elements" in json.loads(run("select", "Twice", "float32[1000]", "--json"))["recorded_winner"]
    for file in cache.root.glob("winners/*/*"):
        file.write_text('{"class": 1')
    assert "winner" not in run("select", "Twice", "float32[1000]")
