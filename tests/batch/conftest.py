import pytest

SCALE = """
#include "../common/factor.h"
extern "C" int Scale(int, void **params, int *, long **shapes, const char **, void *, void *) {
  for (long i = 0; i < shapes[0][0]; ++i) ((float *)params[1])[i] = FACTOR * ((float *)params[0])[i];
  return 0;
}
"""
OPS = """
op: Scale
inputs: {x: "float32[N]"}
outputs: {y: "float32[N]"}
impls: [{backend: aot, func: "scale.cc:Scale"}]
---
op: Dense
types: {T: [float32, float64]}
inputs: {x: "T[M, 3]"}
attrs: {shift: {type: float, default: 1}}
outputs: {y: "T[M, 2]"}
impls: [{backend: akg, func: "k.py:dense"}, {backend: pyfunc, func: "k.py:dense"}]
---
op: Halves
inputs: {x: "float32[N]"}
outputs: {y: "float32[...]"}
infer: k.py:half
impls: [{backend: akg, func: "k.py:halves"}]
"""
KERNELS = """
import numpy as np
def dense(x, shift): return np.tanh(x @ np.arange(6, dtype=x.dtype).reshape(3, 2) / 8 + shift)
def half(x): return [x.shape[0] // 2]
def halves(x): return x[::2] + x[1::2]
"""


@pytest.fixture
def library(reg, write, cache):
    """A registry with a C++ kernel, one with a product and a constant, and one with an infer function."""
    write("src/common/factor.h", "#define FACTOR 3")
    write("src/ops/scale.cc", SCALE)
    write("src/ops/k.py", KERNELS)
    reg.load(write("src/ops/ops.yaml", OPS))
    return reg
