# Ops with every kind of port, for the tests of the JAX and MindSpore bridges.
op: Affine
types: {T: [float32, float64, float16, bfloat16]}
inputs:
  x: T[*B, D]
  weight: T[D]
  bias: {type: "T[D]", optional: true}
attrs:
  scale: {type: float, default: 1.0}
outputs: {y: "T[*B, D]"}
impls:
  - {backend: akg, func: kernels.py:affine, types: {T: [float32, float64]}}
  - {backend: pyfunc, func: kernels.py:affine}
---
op: Moments
types: {T: [float32]}
inputs: {x: "T[N]"}
outputs: {mean: "T[]", centred: "T[N]", positive: "bool[N]"}
impls:
  - {backend: akg, func: kernels.py:moments}
  - {backend: pyfunc, func: kernels.py:moments}
---
op: Total
types: {T: [float32]}
inputs: {x: "T[*S]"}
outputs: {y: "T[]"}
impls:
  - {backend: akg, func: kernels.py:total}
  - {backend: pyfunc, func: kernels.py:total}
---
op: Join
types: {T: [float32]}
inputs:
  parts: {type: "T[?]", variadic: true}
outputs: {y: "T[*concat(parts, 0)]"}
impls:
  - {backend: akg, func: kernels.py:join}
  - {backend: pyfunc, func: kernels.py:join}
---
op: Choose
types: {T: [float32, float64]}
inputs: {mask: "bool[*M]", a: "T[*A]", b: "T[*B]"}
outputs: {y: "T[*broadcast(M, A, B)]"}
impls:
  - {backend: akg, func: kernels.py:choose}
  - {backend: pyfunc, func: kernels.py:choose}
---
op: Masked
grad: MaskedGrad
inputs: {x: "float32[N]", mask: "float32[N]"}
outputs: {y: "float32[N]"}
impls: [{backend: pyfunc, func: kernels.py:masked}]
---
op: MaskedGrad
inputs: {y: "float32[N]", grad_y: "float32[N]"}
outputs: {grad_x: "float32[N]"}
impls: [{backend: pyfunc, func: kernels.py:masked_grad}]
---
op: Shaped
inputs: {x: "float32[*S]", shape: "int64[R]"}
outputs: {y: "float32[*reshape(S, value(shape))]"}
impls: [{backend: pyfunc, func: "numpy:reshape"}]
---
op: Lookup
inputs: {table: "int64[N]", at: "int64[M]"}
outputs: {y: "int64[M]"}
impls: [{backend: pyfunc, func: "numpy:take"}]
---
op: Positives
inputs: {x: "float32[N]"}
outputs: {y: "float32[?]"}
impls: [{backend: pyfunc, func: kernels.py:positives}]
---
op: Accumulate
inputs: {sum: "float32[N]", x: "float32[N]"}
outputs:
  y: {type: "float32[N]", inplace: sum}
impls: [{backend: pyfunc, func: kernels.py:accumulate}]
---
op: Root
doc: The square root. It fails on a negative number.
inputs: {x: "float32[N]"}
outputs: {y: "float32[N]"}
impls:
  - {backend: aot, func: kernels.c:Root}
  - {backend: pyfunc, func: kernels.py:root}
