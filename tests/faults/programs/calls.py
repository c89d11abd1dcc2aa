"""Many calls, on each backend that runs here: FOLDER threads|shapes COUNT."""

import ctypes
import gc
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np

import opreg
from fault_support import write_ops
from support import RMS_NORM

folder, mode, count = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
reg = opreg.Registry(packs=False)
reg.load(write_ops(folder, 7), RMS_NORM)
KEYS = {
    "types": {"T": ["float32", "float64"]},
    "inputs": {"x": "T[N]"},
    "attrs": {"k": {"type": "float", "default": 1}},
    "outputs": {"y": "T[N]"},
}


def scale(x, k):
    return x * k + 7


python = reg.op("Python", **KEYS, backend="pyfunc")(scale)
generated = reg.op("Generated", **KEYS, backend="akg")(scale)
native, rms_norm = reg["Value"], reg["RmsNorm"].using(backend="aot")


def calls_of(thread):
    """Each with its answer. The data differ between threads, so a buffer that they shared would show."""
    for size in range(40, 60):
        x = np.arange(2 * size, dtype="float32") + 1000 * thread
        dense, stepped, wide, out = x[:size].copy(), x[::2], x[:size].astype("float64"), np.empty(size, "float32")
        for op in (python, generated):
            yield op, (dense,), {}, scale(dense, 1)
            yield op, (wide,), {"k": thread % 3}, scale(wide, thread % 3)
            yield op, (stepped,), {"k": 2.0, "out": out}, scale(stepped, 2)
        yield native, (dense,), {}, dense + 7
        yield native, (stepped,), {"out": out}, stepped + 7
        yield rms_norm, (np.full((2, size), 2, "float32"), dense), {"eps": 12.0}, np.stack([dense / 2] * 2)
        yield native, (wide,), {}, None  # refused


def wrong_among(thread, count):
    random, calls, wrong = Random(thread), list(calls_of(thread)), 0
    for turn in range(count):
        op, inputs, keywords, expected = random.choice(calls)
        if expected is None and turn % 20:
            op, inputs, keywords, expected = calls[0]
        if turn % 100 == 0:  # a new plan; there are enough of them to push old ones out
            op, inputs, keywords = python, calls[0][1], {"k": turn + thread}
            expected = scale(inputs[0], turn + thread)
        try:
            result = op(*inputs, **keywords)
            wrong += expected is None or (result.shape, result.tobytes()) != (expected.shape, expected.tobytes())
        except opreg.OpregError:
            wrong += expected is not None
    return wrong


def memory():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {"bytes": pages * resource.getpagesize(), "objects": sys.getallocatedblocks()}


def growth(use, warm):
    """Over `count` sizes, after enough of them to fill the caches."""
    for size in range(100, 100 + warm + count):
        if size == 100 + warm:
            before = memory()
        assert use(size)
    return {key: after - before[key] for key, after in memory().items()}


if mode == "threads":
    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(8) as pool:
        print(json.dumps({"calls": count, "wrong": sum(pool.map(wrong_among, range(8), [count // 8] * 8))}))
else:
    x = np.ones(count + 5000, "float32")
    grown = {"infer": growth(lambda size: python.infer(f"float32[{size}]")[0].shape == (size,), 9000)}
    for op in (python, native, generated):
        grown[op.impls[0].backend] = growth(lambda size, op=op: op(x[:size])[size - 1] == 8, 1300)
    print(json.dumps(grown))
