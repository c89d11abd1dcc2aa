# Neither op names a backward op: the akg backend derives both from the NumPy functions.
op: transformer::RmsNorm
doc: Scale each row by its root mean square.
types: {T: [float32, float64]}
inputs:
  x: T[*B, D]
  gamma: T[D]
attrs:
  eps: {type: float, default: 1e-6}
outputs:
  y: T[*B, D]
requires:
  - D > 0
test:
  values: {eps: [1e-6, 1]}
impls:
  - {backend: pyfunc, func: layers.py:rms_norm}
  - {backend: akg, func: layers.py:rms_norm}
---
op: transformer::SwiGlu
doc: The SiLU of `gate`, times `up`.
types: {T: [float32, float64]}
inputs:
  gate: T[*S]
  up: T[*S]
outputs:
  y: T[*S]
impls:
  - {backend: pyfunc, func: layers.py:swiglu}
  - {backend: akg, func: layers.py:swiglu}
