"""The life of the Julia process."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

import opreg
from fault_support import eventually, has_ended
from support import floats, python

PRELUDE = f"""
import os, numpy as np, opreg, opreg_julia
reg = opreg.Registry(packs=False, backends=[opreg_julia])
reg.load({str(Path(__file__).with_name("kernels.yaml"))!r})
act = reg["Act"]
"""


def ends(pid):
    """Whether it is gone within a while. If not, it is killed."""
    if eventually(lambda: has_ended(pid), seconds=10):
        return True
    os.kill(pid, signal.SIGKILL)
    return False


@contextmanager
def running(code):
    command = [sys.executable, "-u", "-c", PRELUDE + dedent(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_what_a_kernel_prints_reaches_pythons_streams_before_the_call_returns(reg, capsys):
    reg["Act"](how="print")
    assert capsys.readouterr() == ("é" * 50_000 + "\nfrom C\n", "careful\n")


@pytest.mark.parametrize(
    ("how", "message"), [("crash", r"(?s)signal 11 \(Segmentation fault\).*kernels\.jl:\d+"), ("exit", "exit status 3")]
)
def test_a_kernel_that_ends_julia_fails_alone(reg, how, message):
    pid = reg["Act"]()
    with pytest.raises(opreg.KernelError, match=message):
        reg["Act"](how=how)
    assert reg["Act"]() != pid


def test_a_worker_that_was_killed_between_calls_is_replaced(reg):
    pid = int(reg["Act"]())
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert reg["Act"]() != pid


def test_threads_get_their_own_results(reg):
    def work(seed):
        x = floats(seed + 1, 3, seed=seed)
        return all(np.array_equal(reg["Copy"](x), x) for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_a_forked_child_has_a_worker_of_its_own_and_none_is_left(reg):
    printed = python(
        PRELUDE
        + dedent("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as pool:  # the worker must outlive the thread that starts it
            print(pool.submit(act).result(), flush=True)
        if os.fork() == 0:
            print(act())
            raise SystemExit
        os.wait()
        print(act())
        """)
    )
    before, childs, after = map(int, printed.split())
    assert before == after != childs
    assert not any(Path(f"/proc/{pid}").exists() for pid in (before, childs))


def test_a_busy_worker_dies_with_a_killed_parent_whose_child_lives_on(reg):
    with running("""
        act()
        if os.fork() == 0:
            import time; time.sleep(300)
        act(how="spin")
    """) as process:
        pid = int(process.stdout.readline())
        process.kill()
        assert ends(pid)


def test_ctrl_c_stops_a_kernel_and_the_next_call_works(reg):
    with running("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        try:
            act(how="spin")
        except KeyboardInterrupt:
            print(reg["Copy"](np.arange(3)))
    """) as process:
        pid = int(process.stdout.readline())
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read().strip() == "[0 1 2]"
        assert ends(pid)


def test_the_memory_of_a_large_call_is_given_back(reg, monkeypatch):
    from opreg_julia import memory
    from opreg_julia.worker import WORKER

    def held():
        return os.fstat(WORKER.julia().memory.file.fileno()).st_blocks * 512

    monkeypatch.setattr(memory, "_KEPT_BYTES", 2**22)
    large = floats(2**22)
    for _ in range(2):
        np.testing.assert_array_equal(reg["Copy"](large), large)
        assert held() >= 2 * large.nbytes
        reg["Copy"](floats(3))
        assert held() <= 2**22
