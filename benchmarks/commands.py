"""Each command as a whole process, beside its Python twin, on a small and a large library.

No peer has these commands, so the yardstick is a process that only imports NumPy.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import opreg
from measure import best_times, print_table
from queries import COMMAND, best_runs, write_library

RMS_NORM = Path(__file__).parents[1] / "examples" / "rms_norm"
SPECS = ("float32[8,128]", "float32[128]")
SIZES = (20, 2000)


def loaded(path):
    reg = opreg.Registry(packs=False)
    reg.load(path)
    return reg


def on_one_op():
    op, std = loaded(RMS_NORM)["RmsNorm"], opreg.Registry()["Softmax"]
    yield "`--help`", ["--help"], None
    yield "`list`, the standard pack", ["list"], lambda: opreg.Registry().summaries()
    yield "`infer`, a standard op", ["infer", "Softmax", SPECS[0]], lambda: std.infer(SPECS[0])
    yield "`run`, a standard op", ["run", "Softmax", SPECS[0]], None
    for name, twin in {"infer": op.infer, "select": op.select, "build": op.build, "run": None}.items():
        yield f"`{name}`", [name, "-f", RMS_NORM, "RmsNorm", *SPECS], twin and (lambda twin=twin: twin(*SPECS))
    yield "`test`, 3 kernels and a gradient", ["test", "-f", RMS_NORM], lambda: opreg.testing.check(op)


def on_a_library(folder, count, scratch):
    (folder / "kernels.py").write_text("".join(f"def op{n}(x, gamma, **_): return x\n" for n in range(count)))
    reg, other = loaded(folder), loaded(folder)
    lines = {
        "list": (["list", "-f", folder, "--dtype", "float16"], lambda: reg.summaries(dtype="float16")),
        "check": (["check", folder], lambda: opreg.Registry(packs=False).check(folder)),
        "convert --to yaml": (["convert", folder, "--to", "yaml"], lambda: reg.convert("yaml")),
        "convert --to op-info": (["convert", folder, "--to", "op-info"], lambda: reg.convert("op-info")),
        "diff": (["diff", folder, folder], lambda: reg.diff(other)),
        "docs": (["docs", folder, "-o", scratch / "site"], None),
    }
    for name, (words, twin) in lines.items():
        yield f"`{name}`, {count:,} ops", words, twin


def main(scratch):
    os.environ["OPREG_CACHE_DIR"] = str(scratch / "cache")
    work = list(on_one_op())
    for count in SIZES:
        work += on_a_library(write_library(scratch / str(count), count, 20), count, scratch)
    yardstick = {"numpy": (sys.executable, "-c", "import numpy")}
    runs = best_runs({name: (COMMAND, *words) for name, words, _ in work} | yardstick, rounds=2)
    twins = best_times({name: twin for name, _, twin in work if twin}, rounds=2)
    rows = [
        (
            name,
            f"{runs[name][0]:.2f}",
            f"{runs[name][0] / runs['numpy'][0]:.1f}",
            f"{twins[name] * 1e3:,.3f}" if twin else "",
        )
        for name, _, twin in work
    ]
    print_table(("Command", "Seconds", "Ratio to `import numpy`", "From Python, ms"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        main(Path(name))
