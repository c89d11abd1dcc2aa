"""200 distinct kernels from an empty cache: one after another, and as a batch."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path

import opreg
from measure import headline, print_table

KERNELS = 200
STEPS = ("np.tanh({})", "np.exp({})", "np.abs({})", "({} * x)", "({} + 1)", "np.maximum({}, x)")
OP = """
op: K{0}
inputs: {{x: "float32[*S]"}}
outputs: {{y: "float32[*S]"}}
impls: [{{backend: akg, func: "k.py:k{0}"}}]
"""
SPEC = "float32[64,128]"


def write_library(folder):
    functions = ["import numpy as np"]
    for number, (a, b, c) in enumerate(islice(product(STEPS, repeat=3), KERNELS)):
        functions.append(f"def k{number}(x): return {a.format(b.format(c.format('x')))}")
    (folder / "k.py").write_text("\n".join(functions))
    (folder / "ops.yaml").write_text("---".join(map(OP.format, range(KERNELS))))


def serially(reg, folder, _executor):
    for op in reg:
        op.build(SPEC)


def as_batch(reg, folder, executor):
    assert reg.build([(op, SPEC) for op in reg], executor=executor).ok


def by_command(reg, folder, _executor):
    command = [sys.executable, "-m", "opreg", "build", "-f", folder, "user::*", SPEC]
    subprocess.run(command, check=True, capture_output=True)


def seconds(build, folder, cache, executor=None):
    os.environ["OPREG_CACHE_DIR"] = str(folder.parent / cache)
    reg = opreg.Registry(packs=False)
    reg.load(folder)
    start = time.perf_counter()
    build(reg, folder, executor)
    return time.perf_counter() - start


def main():
    from distributed import Client

    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "ops")).mkdir()
        write_library(folder)
        times = {
            "`op.build`, one after another": seconds(serially, folder, "serial"),
            "`reg.build`": seconds(as_batch, folder, "batch"),
            "`opreg build`": seconds(by_command, folder, "command"),
            "`reg.build` again, from the cache": seconds(as_batch, folder, "batch"),
        }
        with Client(n_workers=os.cpu_count(), threads_per_worker=1, dashboard_address=None) as client:
            times["`reg.build` on local Dask workers"] = seconds(as_batch, folder, "dask", client.get_executor())
        libraries = len(opreg.BuildCache().entries())
    serial = next(iter(times.values()))
    rows = [(way, f"{taken:.1f}", f"{serial / taken:.2f}") for way, taken in times.items()]
    headline("200 builds as a batch, against one after another", serial / times["`reg.build`"])
    print_table((f"{KERNELS} kernels, {libraries} distinct libraries", "Seconds", "Speed-up"), rows)


if __name__ == "__main__":
    main()
