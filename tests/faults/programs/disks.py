"""Builds on real file systems that are full or read-only: FOLDER. It needs a mount namespace of its own."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import opreg
from fault_support import added, write_ops

folder = Path(sys.argv[1])
disk, roomy = folder / "disk", folder / "roomy"
disk.mkdir()
roomy.mkdir()
os.environ["OPREG_CACHE_DIR"] = str(disk / "cache")


def mount(options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"mode=700,{options}", "none", disk], check=True)


def outcome(function, temporary):
    tempfile.tempdir = str(temporary)
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            return [function(), *(str(warning.message) for warning in warned)]
        except opreg.OpregError as error:
            return [str(error)]


def generated():
    """Whether it is right, and has the threads that a first set of flags gives."""
    keys, x = {"inputs": {"x": "float32[N]"}, "outputs": {"y": "float32[N]"}}, np.ones(10**6, "float32")
    kernel = opreg.Registry(packs=False).op("Twice", **keys, backend="akg")(lambda x: x + x).build(x)
    return [bool((kernel(x) == 2).all()), b"GOMP_parallel" in kernel.artifacts["kernel.so"]]


results = {"roomy": outcome(generated, roomy), "full": [], "all full": [], "generated": []}
for value, options in enumerate([*(f"size={size}k" for size in (4, 8, 12, 20)), "nr_inodes=2", "nr_inodes=8"]):
    mount(options)
    path = write_ops(folder / "ops", value)
    results["all full"].append(outcome(lambda: added(path), disk))  # noqa: B023
    results["full"].append(outcome(lambda: added(path) == value, roomy))  # noqa: B023
for size in (24, 40, 52):
    mount(f"size={size}k")
    results["generated"].append(outcome(generated, roomy))

mount("size=1m")
added(path)
subprocess.run(["mount", "-o", "remount,bind,ro", disk], check=True)
results["read-only, cached"] = outcome(lambda: added(path) == value, disk)
write_ops(folder / "ops", 99)
results["all read-only"] = outcome(lambda: added(path), disk)
results["read-only"] = outcome(lambda: added(path) == 99, roomy)
print(json.dumps(results))
