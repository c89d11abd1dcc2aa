"""Compiling, caching, threads and processes."""

import ctypes
import gc
import itertools
import platform
import re
import shutil
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.special import erf

import opreg
import opreg_akg
from akg_support import akg_op, as_tuple, assert_same, check, source
from opreg_akg.runtime import job_for
from support import floats, needs_clang, needs_compiler, python

pytestmark = needs_compiler


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def mixed(x):
    return (
        softmax(x),
        x.T + np.sin(x.T),
        erf(x).mean(0),
        x.astype("float16").argmax(),
        np.log(abs(x).astype("float64")).mean(),
    )


@pytest.mark.parametrize(
    "function",
    [
        softmax,
        lambda x: x * x[0] + 1,
        lambda x: (x - x.mean(0)) / len(x),
        lambda x: np.log(np.exp(x).sum(1)).mean(),
        lambda x: x.T * 2,
        lambda x: np.concatenate([x[:, 32:], -x[:, :32]], 1).reshape(len(x), 4, 16).max(-1),
        lambda x: np.tanh(x @ floats(64, 64)),
    ],
)
def test_a_hundred_batch_sizes_cause_at_most_three_compiles(function, cache):
    op = akg_op(function)
    for batch in [*range(1, 91), *range(128, 4000, 400)]:
        assert_same(op(floats(batch, 64)), function(floats(batch, 64)), 1e-4)
    assert len(cache.entries()) <= 3


def test_a_hundred_learning_rates_cause_one(cache):
    def step(p, lr):
        return p - lr * (1 - lr) * 0.5 * p

    op = akg_op(step, attrs={"lr": "float"})
    for lr in np.linspace(0, 1, 101).tolist():
        assert_same(op(floats(50), lr=lr), step(floats(50), lr), 0)
    assert len(cache.entries()) == 1


def test_plans_share_a_captured_array():
    weights = floats(512, 512)
    op = akg_op(lambda x: x @ weights)
    op(floats(2, 512))
    tracemalloc.start()
    try:
        for batch in range(3, 30):
            op(floats(batch, 512))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 5 * weights.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(not shutil.which("gcc") or platform.machine() != "x86_64", reason="reads the report of gcc for x86")
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_elementwise_loops_vectorise(tmp_path, dtype):
    functions = [
        *(np.exp, np.log, np.log1p, np.tanh, erf, np.sin, np.sqrt, np.sign, np.floor, np.isinf),
        lambda x: x**2.5,
        lambda x: (x > 0) * x,
        lambda x: np.where((x > 0) & ~np.isnan(x), x, 0.1 * x).clip(-1, 1),
        lambda x: (x > 0).astype("int32") + x.astype("int32"),
        lambda x: np.logaddexp(x, 0),
    ]
    xs = [floats(100 + at).astype(opreg.numpy_dtype(dtype)) for at in range(len(functions))]
    op = akg_op(lambda *xs: [function(x) for function, x in zip(functions, xs, strict=True)], len(xs), len(xs))
    (tmp_path / "kernel.c").write_text(text := source(op, *xs))
    flags = [
        *job_for("", b"").flags,
        *job_for("", b"").alternatives[0],
        "-O3",
        "-march=haswell",
        "-fopt-info-vec-optimized",
    ]
    report = subprocess.run(
        ["gcc", *flags, "-c", "kernel.c"], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    stage_of = list(itertools.accumulate(line.startswith("static int stage") for line in text.splitlines()))
    vectorised = {stage_of[int(line) - 1] - 1 for line in re.findall(r"kernel.c:(\d+):.*loop vectorized", report)}
    assert [at for at in range(len(functions)) if at not in vectorised] == []


SCRIPT = """
    import numpy as np, opreg
    keys = {"inputs": {"x": "float32[N]"}, "outputs": {"y": "float32[N]"}, "backend": "akg"}
    op, x = opreg.Registry(packs=False).op("Op", **keys)(lambda x: np.tanh(x) + %s), np.zeros(2**20, "float32")
"""


def test_with_a_warm_cache_no_compiler_runs_and_an_edit_is_seen(cache, write, monkeypatch):
    log = write("log", "")
    wrapper = write("cc", f'#!/bin/sh\necho ran >> {log}\ncase "$*" in *-fopenmp*) exit 1;; esac\nexec cc "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CC", str(wrapper))  # which also has no OpenMP
    assert python(SCRIPT % "1" + "    print(op(x)[-1])") == "1.0\n"
    cold = log.read_text()
    assert python(SCRIPT % "2" + "    print(op(x)[-1])") == "2.0\n"
    assert log.read_text() == cold != ""
    assert python(SCRIPT % "np.cos(x) * 3" + "    print(op(x)[-1])") == "3.0\n"


@pytest.mark.parametrize("compiler", ["cc -mno-avx -mno-fma", pytest.param("clang", marks=needs_clang)])
def test_other_compilers_and_cpus(monkeypatch, compiler):
    if "-mno" in compiler and "x86" not in platform.machine():
        pytest.skip("needs x86")
    monkeypatch.setenv("CC", compiler)
    check(mixed, floats(700, 900))


def test_the_result_does_not_depend_on_the_threads():
    op, x = akg_op(mixed, outputs=5), floats(700, 900)
    try:
        opreg_akg.set_num_threads(1)
        alone = op(x)
        opreg_akg.set_num_threads(5)
        with ThreadPoolExecutor(3) as pool:
            for results in pool.map(op, [x] * 9):
                for actual, expected in zip(as_tuple(results), alone, strict=True):
                    assert_same(actual, expected, 0)
    finally:
        opreg_akg.set_num_threads(None)


@pytest.mark.parametrize("count", [1, 3])
def test_the_number_of_threads_can_be_set(monkeypatch, count):
    monkeypatch.setenv("OPREG_NUM_THREADS", str(count))
    threads = "len(__import__('os').listdir('/proc/self/task'))"
    assert python(SCRIPT % "1" + f"    before = {threads}; op(x); print({threads} - before)") == f"{count - 1}\n"


FORK = """
    import os, signal
    if (child := os.fork()) == 0:
        signal.alarm(100)
        os._exit(int(op(x).sum() != x.size))
    print(os.waitpid(child, 0)[1], op(x)[0])
"""


def test_it_survives_a_fork_after_use(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert python(SCRIPT % "1" + "    op(x)" + FORK) == "0 1.0\n"


@pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
@pytest.mark.parametrize("uses", ["torch.ones(2**22).exp()", "op(x), torch.ones(2**22).exp(), op(x)"])
def test_it_lives_beside_torch_and_survives_a_fork_after_either(monkeypatch, uses):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert python(SCRIPT % "1" + f"    import torch; {uses}" + FORK) == "0 1.0\n"


def test_the_library_has_the_aot_abi(tmp_path):
    x = floats(3, 50)
    artifacts = akg_op(softmax).build(x).artifacts
    (tmp_path / "kernel.so").write_bytes(artifacts["kernel.so"])
    arrays = [x, np.frombuffer(artifacts["slots.bin"], "int64").copy(), np.empty_like(x)]
    params = (ctypes.c_void_p * 3)(*(array.ctypes.data for array in arrays))
    assert ctypes.CDLL(tmp_path / "kernel.so").Kernel(3, params, None, None, None, None, None) == 0
    assert_same(arrays[2], softmax(x))


def test_building_with_open_sizes(reg):
    op = reg.op("Op", inputs={"x": "float32[*S]"}, outputs={"y": "float32[*S]"}, backend="akg")(softmax)
    assert source(op, "float32[batch,50]") == source(op, floats(3, 50))
    assert_same(op.build("float32[...]")(floats(3, 50)), softmax(floats(3, 50)))
