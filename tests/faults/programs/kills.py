"""Kills builds and index writes at random moments, and runs again after each: FOLDER COUNT."""

import json
import os
import signal
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

import opreg
from fault_support import added, fork, status_of, write_ops

folder, wanted = Path(sys.argv[1]), int(sys.argv[2])
cache, random, counts = opreg.BuildCache(), Random(0), Counter()
# Most of the time passes in the compiler, so a kill by the clock would hardly ever land between two of these.
STEPS = {"mkdir", "replace", "rename", "unlink", "rmdir", "write", "flock", "fork_exec", "utime"}


def in_steps(path, last=None):
    """Dies just before or after the step of that number. Gives how many there were."""
    steps = count()

    def watch(_frame, event, function):
        if event.startswith("c_") and function.__name__ in STEPS and next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    added(path)
    sys.setprofile(None)
    return next(steps)


def leftovers():
    patterns = {"a lock": "locks/*", "half a build": "builds/*/staging*", "half an index": "index/*.index?*"}
    return {(kind, path) for kind, pattern in patterns.items() for path in cache.root.glob(pattern)}


for value in (-3, -2):
    added(write_ops(folder, value))
start = time.monotonic()
steps = in_steps(write_ops(folder, -1))
seconds = time.monotonic() - start

for value in count():
    if counts["kills"] == wanted:
        break
    path, before = write_ops(folder, value), leftovers()
    if value % 3:
        victim = fork(in_steps, path, random.randrange(steps))
    else:
        victim = fork(added, path)
        time.sleep(random.uniform(0, seconds))
        os.kill(victim, signal.SIGKILL)
    counts["kills"] += status_of(victim) == -signal.SIGKILL
    counts.update({f"left {kind}" for kind, _ in leftovers() - before})
    if random.random() < 0.3:  # what the victim left must not be taken for this one
        write_ops(folder, value := value + 10_000)
    counts["failures"] += bool(status_of(fork(lambda path, value: added(path) == value, path, value)))

cache.clear()
cache.prune_files(0)
print(json.dumps({**counts, "left after a clear": len(leftovers()) + len(cache.entries())}))
