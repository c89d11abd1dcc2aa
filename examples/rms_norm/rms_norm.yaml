op: RmsNorm
doc: Scale each row by its root mean square.
types:
  T: [float32, float64]
inputs:
  x: T[*B, D]
  gamma: T[D]
attrs:
  eps: {type: float, default: 1e-6}
outputs:
  y: T[*B, D]
requires:
  - D > 0
impls:
  - backend: pyfunc
    func: rms_norm.py:rms_norm
  - backend: akg
    func: rms_norm.py:rms_norm
  - backend: aot
    func: rms_norm.cc:RmsNorm
    types: {T: [float32]}
    flags: [-fopenmp-simd]
