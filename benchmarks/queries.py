"""Queries on a large library against `import mindspore`, and how loading grows with the library."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import opreg
from measure import best_times, print_table

OPS, MANY_OPS = 5_000, 50_000
PEER = "`import mindspore`"
COMMAND = Path(sys.executable).with_name("opreg")
DEFINITION = """\
op: {family}{n}
doc: Variant {n} of {family}, for tensors in rows of D{n}.
types:
  T: [{dtype}, float32]
inputs:
  x: T[*B, D{n}]
  gamma: T[D{n}]
attrs:
  {attr}: {{type: float, default: 1e-6}}
outputs:
  y: T[*B, D{n}]
impls:
  - backend: pyfunc
    func: kernels.py:op{n}
  - backend: {backend}
    target: ascend
    formats:
      - {{x: {format}, y: {format}}}
      - {{x: float32, y: float32}}
"""
QUERIES = [
    {"name": "Conv*"},
    {"name": "*o*l*6"},
    {"text": "variant norm"},
    {"backend": "pyfunc"},
    {"backend": "tbe", "dtype": "float16", "format": "NC1HWC0"},
    {"name": "Conv*", "target": "ascend", "dtype": "float32", "attr": "eps", "origin": "ops"},
]


def write_library(folder, count, per_file):
    folder.mkdir()
    for start in range(0, count, per_file):
        texts = [
            DEFINITION.format(
                n=n,
                family=("Conv", "Pool", "Norm", "Reduce", "Gather")[n % 5],
                dtype=("float16", "int32", "bfloat16")[n % 3],
                attr=("eps", "alpha")[n % 2],
                backend=("tbe", "aicpu")[n // 7 % 2],
                format=("NC1HWC0", "FRACTAL_NZ", "NHWC")[n // 11 % 3],
            )
            for n in range(start, start + per_file)
        ]
        (folder / f"ops{start}.yaml").write_text("---\n".join(texts))
    return folder


def process(*command):
    """Seconds and peak bytes. A small process starts it, since a child counts its parent's memory at the fork."""
    launcher = (
        "import os, sys, time; start = time.perf_counter();"
        "quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)];"
        "_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0);"
        "print(time.perf_counter() - start, usage.ru_maxrss * 1024); sys.exit(bool(status))"
    )
    seconds, peak = subprocess.check_output([sys.executable, "-Sc", launcher, *map(str, command)]).split()
    return float(seconds), int(peak)


def best_runs(commands, rounds):
    """The least time and memory of each. They take turns, and a first round warms the index and the disk's cache."""
    runs = [{name: process(*command) for name, command in commands.items()} for _ in range(rounds + 1)][1:]
    return {name: tuple(map(min, zip(*(run[name] for run in runs), strict=True))) for name in commands}


def verdict(ratio, bar):
    return f"{ratio:.3g} (at most {bar}, {'met' if ratio <= bar else 'MISSED'})"


def show_table(libraries):
    commands = {work: (COMMAND, "show", "-f", folder, "Norm2502") for work, folder in libraries.items()}
    best = best_runs(commands | {PEER: (sys.executable, "-c", "import mindspore")}, rounds=7)
    peer_seconds, peer_peak = best.pop(PEER)
    rows = [
        (
            work,
            f"{seconds:.3f}",
            verdict(seconds / peer_seconds, 0.2),
            f"{peak / 1e6:.0f}",
            verdict(peak / peer_peak, 0.15),
        )
        for work, (seconds, peak) in best.items()
    ]
    rows.append((PEER, f"{peer_seconds:.3f}", "", f"{peer_peak / 1e6:.0f}", ""))
    print_table(("Whole process, warm index", "Seconds", "Ratio", "MB", "Ratio"), rows)
    return peer_seconds


def find_table(folder, peer_seconds):
    registry = opreg.Registry(packs=False)
    registry.load(folder)
    start = time.perf_counter()
    registry.find()
    first = time.perf_counter() - start
    rows = [("the first, which makes the tables", f"{OPS:,}", f"{first * 1e6:,.0f}", f"{first / peer_seconds:.2g}")]
    times = best_times({at: lambda query=query: registry.find(**query) for at, query in enumerate(QUERIES)})
    for at, query in enumerate(QUERIES):
        work = f"`{', '.join(f'{key}={value!r}' for key, value in query.items())}`"
        found = len(registry.find(**query))
        rows.append((work, f"{found:,}", f"{times[at] * 1e6:,.0f}", verdict(times[at] / peer_seconds, 0.001)))
    print_table(("`reg.find` among 5,000 ops", "Found", "µs", f"Ratio to {PEER}"), rows)


def growth_table(small, large):
    load = "import opreg, sys; opreg.Registry(packs=False, index=len(sys.argv) > 2).load(sys.argv[1])"
    few_bytes, many_bytes = (sum(file.stat().st_size for file in path.iterdir()) for path in (small, large))
    growth = round(many_bytes / few_bytes, 1)
    rows = [("the files, MB", f"{few_bytes / 1e6:.2f}", f"{many_bytes / 1e6:.2f}", growth)]
    for work, flags in (("`reg.load`", ()), ("`reg.load`, warm index", ("index",))):
        best = best_runs({path: (sys.executable, "-c", load, path, *flags) for path in (small, large)}, rounds=2)
        for at, (unit, scale) in enumerate((("seconds", 1), ("MB", 1e6))):
            few, many = best[small][at] / scale, best[large][at] / scale
            rows.append((f"{work}, {unit}", f"{few:,.2f}", f"{many:,.2f}", verdict(many / few, growth)))
    print_table(("Whole process", f"{OPS:,} ops", f"{MANY_OPS:,} ops", "Ratio"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["OPREG_CACHE_DIR"] = str(scratch / "cache")
        few_files, many_files = write_library(scratch / "few", OPS, 100), write_library(scratch / "many", OPS, 1)
        libraries = {"`opreg show`, 5,000 ops in 50 files": few_files, "the same, in 5,000 files": many_files}
        find_table(few_files, show_table(libraries))
        growth_table(few_files, write_library(scratch / "large", MANY_OPS, 100))
