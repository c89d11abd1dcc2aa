"""Ctrl-C and `kill -9` while a compiler, a kernel or a TBE operator would run for ever."""

import os
import signal
import subprocess
import sys

import pytest

from fault_support import PATIENCE, eventually, processes_with, write_ops
from support import needs_compiler

pytestmark = needs_compiler

NAMES = [f"Op{number}" for number in range(6)]  # more than run at once
# As gcc does, it works through a child and leaves a temporary file. The child is deaf to Ctrl-C.
COMPILER = "#!/bin/sh\nmktemp\nsleep 600 &\ntouch started\nwait\n"
STUCK = """
import subprocess
def stuck(*tensors, kernel_name=""):
    subprocess.run("sleep 600 & touch started; wait", shell=True)
def spin(x):
    open("started", "w")
    while True: pass
"""
OTHERS = """
op: Tbe
inputs: {x: "float32[N]"}
outputs: {y: "float32[N]"}
impls: [{backend: tbe, func: "stuck.py:stuck"}]
---
op: Spin
inputs: {x: "float32[N]"}
outputs: {y: "float32[N]"}
impls: [{backend: pyfunc, func: "stuck.py:spin"}]
"""
ON_A_POOL = """
import multiprocessing, opreg
from concurrent.futures import ProcessPoolExecutor
reg = opreg.Registry(packs=False)
names = reg.load("ops.yaml")
with ProcessPoolExecutor(2, multiprocessing.get_context(%r)) as executor:
    reg.build([(name, "float32[4]") for name in names], executor=executor)
"""
TBE_POOL = """
import json, os, opreg_tbe
tensor = {"shape": [4], "ori_shape": [4], "format": "ND", "ori_format": "ND", "dtype": "float32"}
tensor |= {"valid": True, "param_type": "required"}
compiler = opreg_tbe.ParallelCompiler(2)
for name in "abc":
    info = {"name": "stuck", "kernel_name": name, "inputs": [[tensor]], "outputs": [[tensor]], "attrs": []}
    compiler.start_compile_op(json.dumps({"impl_path": os.path.abspath("stuck.py"), "op_info": info}))
print(compiler.wait_one())
"""
TBE = ["-f", "others.yaml", "Tbe", "--target", "ascend"]
COMMANDS = {
    "a call": ["-m", "opreg", "run", "-f", "ops.yaml", "Op0", "float32[4]"],
    "a batch": ["-m", "opreg", "build", "-f", "ops.yaml", "Op*", "float32[4]", "-j", "2"],
    "a batch on forked workers": ["-c", ON_A_POOL % "fork"],
    "a batch on spawned workers": ["-c", ON_A_POOL % "spawn"],
    "a test that compiles": ["-m", "opreg", "test", "-f", "ops.yaml", "Op0", "Op1"],
    "a test that hangs": ["-m", "opreg", "test", "-f", "others.yaml", "Spin", "--timeout", "600"],
    "a TBE build": ["-m", "opreg", "build", *TBE, "float32[4]"],
    "a TBE batch": ["-m", "opreg", "build", *TBE, "float32[n]", "--size", "n=1,2,3", "-j", "2"],
    "the TBE compiler": ["-c", TBE_POOL],
}
SIGNALS = {
    "Ctrl-C": lambda process: os.killpg(process.pid, signal.SIGINT),
    "SIGINT to it alone": lambda process: process.send_signal(signal.SIGINT),
    "SIGKILL to it alone": lambda process: process.kill(),
}
# The workers of a ProcessPoolExecutor are its owner's, and outlive an owner who is killed.
CASES = [(what, how) for what in COMMANDS for how in SIGNALS if not ("workers" in what and "KILL" in how)]


@pytest.fixture
def start(cache, write, tmp_path):
    """Starts Python as a shell would, and gives the process."""
    write_ops(tmp_path, 1, NAMES)
    write("others.yaml", OTHERS)
    write("stuck.py", STUCK.replace("started", str(tmp_path / "started")))
    write("cc", COMPILER.replace("started", str(tmp_path / "started"))).chmod(0o755)
    (tmp_path / "tmp").mkdir()

    def start(arguments):
        with open(tmp_path / "output", "a") as output:
            return subprocess.Popen(
                [sys.executable, *arguments],
                cwd=tmp_path,
                env=os.environ | {"CC": str(tmp_path / "cc"), "TMPDIR": str(tmp_path / "tmp")},
                stdout=output,
                stderr=output,
                process_group=0,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job in the background ignores it
            )

    yield start
    for left in processes_with(cache):
        os.kill(left, signal.SIGKILL)


@pytest.mark.parametrize(("what", "how"), CASES)
def test_no_compiler_or_worker_is_left(start, cache, tmp_path, what, how):
    process = start(COMMANDS[what])
    eventually(lambda: process.poll() is not None or has_started(tmp_path))
    assert has_started(tmp_path), (tmp_path / "output").read_text()
    assert len(processes_with(cache)) > 1
    SIGNALS[how](process)
    assert process.wait(PATIENCE) != 0
    assert eventually(lambda: not processes_with(cache)), processes_with(cache)
    if "KILL" not in how and "-m" in COMMANDS[what]:
        assert "Traceback" not in (tmp_path / "output").read_text()
        assert os.listdir(tmp_path / "tmp") == []


def has_started(folder):
    return (folder / "started").exists()


def test_a_batch_that_waits_for_another_process_can_be_stopped(start, cache, tmp_path):
    builder = start(COMMANDS["a call"])
    assert eventually(lambda: has_started(tmp_path))
    waiter = start(["-m", "opreg", "build", "-f", "ops.yaml", "Op[01]", "float32[4]", "-j", "2"])
    assert eventually(lambda: len(list(cache.root.glob("builds/*/staging*"))) == 2)
    waiter.send_signal(signal.SIGINT)
    assert waiter.wait(PATIENCE) != 0 and builder.poll() is None
    builder.kill()
    builder.wait()
