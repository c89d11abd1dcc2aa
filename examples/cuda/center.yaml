op: Center
doc: Subtract each row's mean, and scale.
inputs:
  x: float32[M, N]
attrs:
  scale: {type: float, default: 1}
outputs:
  y: float32[M, N]
requires:
  - N > 0
impls:
  - backend: pyfunc
    func: center.py:center
  - backend: aot
    func: center.cu:Center
    target: gpu
