"""Every op of the standard pack beside its NumPy reference and torch, as whole calls. Arguments pick ops by name.

`--small` takes inputs of a few hundred elements, where the cost of a call shows.
"""

import sys
from functools import partial
from statistics import geometric_mean

import numpy as np
import torch

import opreg
from measure import best_times, print_table
from pack_cases import cases


def measure(op, case):
    op = op.using(outputs=case.outputs)
    tensors = [x if x is None else torch.from_numpy(x) for x in case.inputs]
    contenders = {
        "opreg": partial(op, *case.inputs, **case.attrs),
        "NumPy": partial(op.using(backend="pyfunc"), *case.inputs, **case.attrs),
        "torch": partial(case.torch, *tensors),
    }
    ours, theirs = (
        result[0] if isinstance(result, tuple) else result for result in (contenders["opreg"](), contenders["torch"]())
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3, err_msg=op.name)
    return op.select(*case.inputs, **case.attrs).backend, best_times(contenders, rounds=5, pause=0.005)


def main(arguments):
    registry, names = opreg.Registry(), [name for name in arguments if name != "--small"]
    rows, ratios = [], []
    for name, case in cases(small="--small" in arguments).items():
        if name in names or not names:
            backend, times = measure(registry[f"std::{name}"], case)
            ratios.append([times[peer] / times["opreg"] for peer in ("NumPy", "torch")])
            rows.append([name, backend, f"{times['opreg'] * 1e6:,.1f}", *(f"{ratio:.2f}" for ratio in ratios[-1])])
    rows.append(["Geometric mean", "", "", *(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))])
    print_table(("Op", "Backend", "opreg, µs", "NumPy / opreg", "torch / opreg"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
