"""Processes that share a cache: FOLDER PROCESSES KERNELS CLEARS. Each wants every kernel, and all start at once."""

import json
import os
import sys
import time
from pathlib import Path

import opreg
from fault_support import added, fork, status_of, write_ops

folder, (processes, kernels, clears) = Path(sys.argv[1]), map(int, sys.argv[2:])
names, cache = [f"Op{number}" for number in range(kernels)], opreg.BuildCache()
added(write_ops(folder, 0))  # for its imports
cache.clear()
path = write_ops(folder, 7, names)
log, compiler = folder / "compiles", folder / "cc"
compiler.write_text(f'#!/bin/sh\ncase " $* " in *" -c "*) echo >> "{log}";; esac\nexec cc "$@"\n')
compiler.chmod(0o755)
os.environ["CC"] = str(compiler)
gate, opener = os.pipe()


def work(first):
    os.close(opener)
    os.read(gate, 1)
    return all(added(path, names[(first + turn) % kernels]) == 7 for turn in range(kernels))


children = [fork(work, number) for number in range(processes)]
os.close(opener)
removed = 0
while clears and not all(os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) for child in children):
    removed += len(cache.clear()) + len(cache.prune_files(0))
    time.sleep(0.005)
failures = sum(map(bool, map(status_of, children)))
print(json.dumps({"failures": failures, "compiles": len(log.read_text()), "removed": removed}))
