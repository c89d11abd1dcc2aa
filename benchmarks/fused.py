"""Generated kernels against torch.compile, jax.jit and NumPy, as whole calls. Arguments pick cases and sizes by name.

Run it once more with THP_MEM_ALLOC_ENABLE=1, which gives torch huge pages.
"""

import sys
from functools import partial
from statistics import geometric_mean

import jax
import numpy as np
import torch

import opreg
from fused_cases import CASES
from measure import best_times, headline, print_table

SIZES = {"small": (32, 256), "middle": (512, 1024), "large": (4096, 4096), "odd": (333, 1001)}
PEERS = ("torch.compile", "jax.jit", "NumPy")


def make_inputs(letters, shape):
    random = np.random.default_rng(0)
    makers = {
        "m": lambda: random.standard_normal(shape, np.float32),
        "p": lambda: random.random(shape, np.float32),
        "v": lambda: random.standard_normal(shape[1], np.float32),
        "i": lambda: random.integers(0, shape[1], shape[0]),
    }
    return [makers[letter]() for letter in letters]


def as_op(function, arrays, outputs):
    inputs = {f"x{at}": f"{array.dtype}[...]" for at, array in enumerate(arrays)}
    ports = {"inputs": inputs, "outputs": {f"y{at}": "float32[...]" for at in range(outputs)}}
    return opreg.Registry(packs=False).op("Case", **ports, backend="akg")(function)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def measure(case, shape):
    arrays = make_inputs(case.inputs, shape)
    expected = as_tuple(case.numpy(*arrays))
    torch.compiler.reset()
    jitted, on_device = jax.jit(case.jax), list(map(jax.device_put, arrays))
    contenders = {
        "opreg": partial(as_op(case.numpy, arrays, len(expected)), *arrays),
        "torch.compile": partial(torch.compile(case.torch, dynamic=False), *map(torch.from_numpy, arrays)),
        "jax.jit": lambda: as_tuple(jitted(*on_device))[0].block_until_ready(),
        "NumPy": partial(case.numpy, *arrays),
    }
    for name, call in contenders.items():
        for actual, wanted in zip(as_tuple(call()), expected, strict=False):
            np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-3, err_msg=name)
    if case.memory_bound and shape == SIZES["large"]:
        moved = sum(array.nbytes for array in (*arrays, *expected))
        contenders["copy"] = np.ones(moved // 2, np.uint8).copy  # it reads half and writes half
    return best_times(contenders, rounds=7, pause=0.01)


def main():
    sizes = [size for size in SIZES if size in sys.argv] or list(SIZES)
    times = {
        (name, size): measure(CASES[name], SIZES[size])
        for name in CASES
        if name in sys.argv or not CASES.keys() & sys.argv
        for size in sizes
    }

    def speedups(own):
        return [own[peer] / own["opreg"] for peer in PEERS]

    def cell(own):
        return f"{own['opreg'] * 1e6:,.{int(own['opreg'] < 1e-4)}f} µs: {means([own])}"

    def means(chosen):
        return " / ".join(f"{geometric_mean(column):.1f}" for column in zip(*map(speedups, chosen), strict=True))

    print(f"Each cell has opreg's time, then its speed-up over {' / '.join(PEERS)}.\n")
    rows = [[name, *(cell(times[name, size]) for size in sizes)] for name in dict.fromkeys(name for name, _ in times)]
    rows.append(["**geometric mean**", *(means(own for key, own in times.items() if key[1] == size) for size in sizes)])
    print_table(["Function", *(f"{size}, {SIZES[size][0]}x{SIZES[size][1]}" for size in sizes)], rows)
    for peer, column in zip(PEERS, zip(*map(speedups, times.values()), strict=True), strict=True):
        headline(f"Generated kernels, against {peer}", geometric_mean(column))
    worst = min(times, key=lambda key: min(speedups(times[key])))
    print(f"Geometric mean over all: {means(times.values())} (the bars are 2 / 2 / 5)")
    print(
        f"Least speed-up over the best peer: {min(speedups(times[worst])):.2f}, for {', '.join(worst)} (the bar is 0.9)"
    )
    copies = [f"{name} {own['opreg'] / own['copy']:.2f}" for (name, _), own in times.items() if "copy" in own]
    print(f"Time against ndarray.copy() on as many bytes (the bar is 1.3): {', '.join(copies)}")


if __name__ == "__main__":
    main()
