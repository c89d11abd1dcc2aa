"""Cuts, alters and deletes the index and each file of a build in turn, with a new process after each: FOLDER ROUNDS."""

import json
import sys
from pathlib import Path
from random import Random

import opreg
from fault_support import added, fork, status_of, write_ops

folder, rounds = Path(sys.argv[1]), int(sys.argv[2])
cache, random = opreg.BuildCache(), Random(0)
added(write_ops(folder, 0))  # for its imports
cache.clear()
path = write_ops(folder, 7)


def fails():
    return bool(status_of(fork(lambda: added(path) == 7)))


def files():
    return [*cache.root.glob("index/*"), *sorted(cache.entries()[0].path.iterdir())]


failures, damages, count = fails(), 0, len(files())
for number in range(count):
    for kind in ["delete", *["cut", "flip"] * rounds]:
        file = files()[number]
        data = bytearray(file.read_bytes() or b" ")
        at = random.randrange(len(data))
        data[at] ^= 1 << random.randrange(8)
        if kind == "delete":
            file.unlink()
        else:
            file.write_bytes(data[:at] if kind == "cut" else data)
        failures, damages = failures + fails(), damages + 1
print(json.dumps({"files": count, "damages": damages, "failures": failures}))
