"""The composite files under OPREG_CORPUS, against the AKG that ships in MindSpore's wheel.

Each file gets a process, since some crash or hang that compiler; both sides are timed in it, by turns.
The peer writes into outputs that are allocated ahead, while opreg's time includes allocating them.
tests/akg/test_composite.py checks opreg's results on these files.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import opreg
from measure import best_times, print_table


def our_call(file):
    registry, random = opreg.Registry(packs=False), np.random.default_rng(0)
    tensors = [tensor for group in json.loads(file.read_bytes())["input_desc"] or [] for tensor in group]
    return registry[registry.load(file)[0]], [(random.random(t["shape"]) + 0.1).astype(t["data_type"]) for t in tensors]


def time_one(file):
    import akg.composite

    document = json.loads(file.read_bytes())
    document |= {"process": "cpu", "target_info": {"arch": "x86_64", "system": "linux", "feature": "avx"}}
    for hint in ("parallel_fusion", "buffer_stitch"):
        document.pop(hint, None)
    module = akg.composite.build(json.dumps(document), {})
    op, inputs = our_call(file)
    outputs = [np.zeros(tensor["shape"], tensor["data_type"]) for tensor in document["output_desc"]]
    contenders = {"opreg": partial(op, *inputs), "akg": partial(module, *map(akg.tvm.nd.array, inputs + outputs))}
    print(json.dumps(best_times(contenders, rounds=5, seconds=0.01, pause=0.01)))


def main():
    wheel = Path(find_spec("mindspore").origin).parent
    environment = os.environ | {"PYTHONPATH": str(wheel / "_akg"), "LD_LIBRARY_PATH": str(wheel / "lib/plugin/cpu")}
    files = sorted(Path(os.environ["OPREG_CORPUS"], "akg_composite").resolve().glob("*.[ij]*"))
    times = {}
    for file in files:
        op, inputs = our_call(file)
        op(*inputs)  # only the peer's failures leave a file out
        with tempfile.TemporaryDirectory() as scratch:
            command = ["timeout", "15", sys.executable, Path(__file__).resolve(), file]
            done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        if done.returncode == 0:
            times[file.stem] = json.loads(done.stdout.splitlines()[-1])
    ratios = {name: own["akg"] / own["opreg"] for name, own in times.items()}
    slowest = sorted(ratios, key=ratios.get)[:8]
    rows = [
        (name[:50], *(f"{times[name][side] * 1e6:,.1f}" for side in ("opreg", "akg")), f"{ratios[name]:.2f}")
        for name in slowest
    ]
    print_table(("The least speed-ups", "opreg, µs", "MindSpore's AKG, µs", "Speed-up"), rows)
    print(f"Geometric mean over {len(ratios)} of {len(files)} files: {geometric_mean(ratios.values()):.2f} (bar: 2)")


if __name__ == "__main__":
    time_one(Path(sys.argv[1])) if sys.argv[1:] else main()
