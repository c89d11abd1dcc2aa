"""Every op of the standard pack beside its NumPy reference and torch, as whole calls.

Arguments pick ops by name, and inputs: `large`; `float16`, which are as large; or `small`, a few hundred elements.
"""

import sys
from functools import partial
from statistics import geometric_mean

import numpy as np
import torch

import opreg
from measure import best_times, headline, print_table
from pack_cases import cases

PEERS, SIZES = ("NumPy", "torch"), ("small", "large", "float16")
# torch has no work to do for the first, no kernel for the next two, and no fast one for the rest.
NOT_IN_FLOAT16 = {"Cast", "Det", "LRN", "Conv", "ConvTranspose", "MatMul", "Gemm", "Einsum", "Attention"}


def measure(op, case):
    op = op.using(outputs=case.outputs)
    tensors = list(map(torch.from_numpy, case.inputs))
    contenders = {
        "opreg": partial(op, *case.inputs, **case.attrs),
        "NumPy": partial(op.using(backend="pyfunc"), *case.inputs, **case.attrs),
        "torch": partial(case.torch, *tensors),
    }
    exact = case.torch(*(x.float() if x.dtype == torch.half else x for x in tensors))  # else it rounds between steps
    ours, theirs = (result[0] if isinstance(result, tuple) else result for result in (contenders["opreg"](), exact))
    np.testing.assert_allclose(ours, theirs.to(torch.from_numpy(ours).dtype), rtol=2e-3, atol=1e-3, err_msg=op.name)
    return op.select(*case.inputs, **case.attrs).backend, best_times(contenders, rounds=5, pause=0.005)


def table(registry, names, size):
    rows, ratios = [], []
    for name, case in cases(small=size == "small").items():
        if size == "float16":
            if name in NOT_IN_FLOAT16 or all(x.dtype != np.float32 for x in case.inputs):
                continue
            case = case._replace(inputs=[x.astype(size) if x.dtype == np.float32 else x for x in case.inputs])
        if name in names or not names:
            backend, times = measure(registry[f"std::{name}"], case)
            ratios.append([times[peer] / times["opreg"] for peer in PEERS])
            rows.append([name, backend, f"{times['opreg'] * 1e6:,.1f}", *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = list(map(geometric_mean, zip(*ratios, strict=True)))
    for peer, mean in zip(PEERS, means, strict=True):
        headline(f"The standard pack, {size} inputs, against {peer}", mean)
    rows.append(["Geometric mean", "", "", *(f"{mean:.2f}" for mean in means)])
    print_table((f"Op, {size} inputs", "Backend", "opreg, µs", "NumPy / opreg", "torch / opreg"), rows)


if __name__ == "__main__":
    for size in [size for size in SIZES if size in sys.argv] or SIZES:
        table(opreg.Registry(), set(sys.argv[1:]).difference(SIZES), size)
