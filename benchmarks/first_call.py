"""The first call of a new function, with empty caches, in a process that has already compiled another."""

import os
import tempfile
import time

from measure import comparison, print_comparisons

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"OPREG_CACHE_DIR": f"{scratch}/opreg", "TORCHINDUCTOR_CACHE_DIR": f"{scratch}/torch"}
        import torch

        from fused import CASES, SIZES, as_op, as_tuple, make_inputs

        rows = []
        for name in ("SwiGLU", "bias + GELU", "softmax", "LayerNorm", "Adam step", "cross-entropy", "transpose"):
            case = CASES[name]
            arrays = make_inputs(case.inputs, SIZES["middle"])
            outputs = len(as_tuple(case.numpy(*arrays)))
            start = time.perf_counter()
            as_op(case.numpy, arrays, outputs)(*arrays)
            middle = time.perf_counter()
            torch.compile(case.torch, dynamic=False)(*map(torch.from_numpy, arrays))
            rows.append(comparison(name, middle - start, "`torch.compile`", time.perf_counter() - middle, 0.5))
        print_comparisons(rows[1:])  # the first one warms the process
