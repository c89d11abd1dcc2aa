"""A call to Julia, beside the usual way to reach another process: sending it the arrays through a pipe.

Needs Julia and `pip install ./plugins/opreg-julia`.
"""

import multiprocessing
import time
from functools import partial
from pathlib import Path

import numpy as np

import opreg
from measure import best_times, comparison, print_comparisons

KERNEL = Path(__file__).parent / "kernels" / "add.jl"
ADD = {"inputs": {"a": "float32[*S]", "b": "float32[*S]"}, "outputs": {"y": "float32[*S]"}}
CASES = [((2, 3), False), ((256, 384), False), ((2**22,), False), ((2048, 2048), False), ((2048, 2048), True)]


def serve(pipe):
    while True:
        pipe.send(np.add(*pipe.recv()))


def through_pipe(pipe, *arrays):
    pipe.send(arrays)
    return pipe.recv()


def julia_add(raw_memory):
    reg = opreg.Registry(packs=False)
    op = reg.op("Add", **ADD, backend="pyfunc")(np.add)
    reg.add_impl("Add", backend="julia", func=f"{KERNEL}:Add:add!", raw_memory=raw_memory)
    return op.using(backend="julia")


def main():
    pipe, their_pipe = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(their_pipe,), daemon=True).start()
    start = time.perf_counter()
    julia_add(False)(*np.ones((2, 2, 3), "float32"))
    print(f"The first call, which starts Julia: {time.perf_counter() - start:.2f} s\n")
    rows = []
    for shape, raw_memory in CASES:
        a, b = np.random.default_rng(0).random((2, *shape), "float32")
        add = julia_add(raw_memory)
        np.testing.assert_array_equal(add(a, b), a + b)
        calls = {"julia": add, "a pipe to NumPy": partial(through_pipe, pipe), "np.add in process": np.add}
        times = best_times({name: partial(call, a, b) for name, call in calls.items()}, rounds=7)
        work, ours = f"add, float32{list(shape)}" + ", raw_memory" * raw_memory, times.pop("julia")
        rows += [comparison(work, ours, *peer) for peer in times.items()]
    print_comparisons(rows)


if __name__ == "__main__":
    main()
