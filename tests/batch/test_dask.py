"""A batch on a real Dask scheduler, with worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from support import needs_compiler

pytest.importorskip("distributed")
pytestmark = needs_compiler
KERNELS = 16
SOURCE = """
#include "step.h"
int Add(int count, void **params, int *ndims, long **shapes, const char **dtypes, void *stream, void *extra) {
  *(float *)params[1] = *(float *)params[0] + NUMBER * STEP;
  return 0;
}
"""
OP = """
op: Add{0}
inputs: {{x: "float32[]"}}
outputs: {{y: "float32[]"}}
impls: [{{backend: aot, func: "add.c:Add", flags: -DNUMBER={0}}}]
"""


@pytest.fixture
def start():
    """Starts `python -m ...`, and kills it when the test ends."""
    processes = []

    def start(*words, env=None, **keys):
        command = [sys.executable, "-m", *map(str, words)]
        processes.append(subprocess.Popen(command, env=os.environ | (env or {}), **keys))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def script(write, name, text):
    path = write(name, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def test_a_batch_survives_a_killed_worker(start, write, tmp_path, reg, cache, monkeypatch):
    write("ops/add.c", SOURCE)
    write("ops/step.h", "#define STEP 10")
    ops = write("ops/ops.yaml", "---".join(OP.format(number) for number in range(KERNELS)))
    address, stuck = free_address(), tmp_path / "stuck"
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    start("dask", "scheduler", "--port", address.rpartition(":")[2], *local)
    worker = ["dask", "worker", address, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path / "dask", *local]
    # The first worker's compiler never ends while that worker lives, so it is killed with a job in hand.
    hangs = script(write, "hangs", f"touch {stuck}; while kill -0 $PPID; do sleep 0.1; done; exit 1")
    doomed = start(*worker, env={"CC": hangs, "OPREG_CACHE_DIR": "/nonexistent"})
    healthy = {"CC": "cc", "OPREG_CACHE_DIR": "/nonexistent"}
    monkeypatch.setenv("CC", script(write, "refuses", "exit 1"))  # nothing can be built on the client

    client = start("opreg", "build", "-f", ops, "--scheduler", address, "--json", stdout=subprocess.PIPE)
    while not stuck.exists():
        assert client.poll() is None, client.stdout.read()
        time.sleep(0.05)
    start(*worker, env=healthy)
    doomed.kill()
    doomed.wait()
    results = json.loads(client.communicate(timeout=200)[0])["results"]
    assert [result["status"] for result in results] == ["built"] * KERNELS, results

    reg.load(ops)
    assert [reg[f"Add{n}"](np.float32(1)) for n in range(KERNELS)] == [1 + 10 * n for n in range(KERNELS)]
