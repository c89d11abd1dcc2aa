"""A kernel whose answer shows which source it was built from, and ways to watch processes."""

import json
import os
import signal
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np

import opreg

IS_FULL = bool(os.environ.get("OPREG_FULL"))
PATIENCE = 60  # seconds, after which something counts as hanging

KERNEL = """
#include "value.h"
int Value(int count, void **params, int *ranks, long **shapes, const char **dtypes, void *stream, void *extra) {
  for (long i = 0; i < shapes[0][0]; ++i) ((float *)params[1])[i] = ((float *)params[0])[i] + VALUE;
  return 0;
}
"""
OP = """
op: {name}
doc: Adds {value}.
inputs: {{x: "float32[N]"}}
outputs: {{y: "float32[N]"}}
impls: [{{backend: aot, func: "value.c:Value", flags: [-D{name}_]}}]
"""


def write_ops(folder, value, names=("Value",)):
    """Each of these ops adds the value, and has a library of its own."""
    folder.mkdir(exist_ok=True)
    (folder / "value.h").write_text(f"#define VALUE {value}\n")
    (folder / "value.c").write_text(KERNEL)
    (folder / "ops.yaml").write_text("---".join(OP.format(name=name, value=value) for name in names))
    return folder / "ops.yaml"


def added(path, name="Value"):
    """What the kernel adds, which must be what its definition says."""
    reg = opreg.Registry(packs=False, index=True)
    reg.load(path)
    value = int(reg[name](np.zeros(1, "float32"))[0])
    assert reg[name].definition.doc == f"Adds {value}."
    return value


def fork(function, *arguments):
    """Gives the child's id. Its exit status says whether the function returned something true, and in time."""
    if child := os.fork():
        return child
    status = 1
    try:
        signal.alarm(PATIENCE)
        status = int(not function(*arguments))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def program(name, *arguments, before=()):
    """Runs one of faults/programs, and gives its counts. They fork, which is quick, and unsafe in pytest's process."""
    tests = Path(__file__).parent
    done = subprocess.run(
        [*before, sys.executable, tests / "faults" / "programs" / f"{name}.py", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(tests), "OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout, done.stderr)
    return json.loads(done.stdout)


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result


def has_ended(pid):
    """A zombie has: it only waits for someone to ask."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def processes_with(cache):
    """The command lines, by id, of the processes that were started with this OPREG_CACHE_DIR, and of all theirs."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"OPREG_CACHE_DIR={cache.root}\0".encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_bytes()
    return found
