op: ScaleShift
doc: Scale each channel, and add a constant.
types:
  T: [float16, float32]
inputs:
  x: T[N, C, H, W]
  scale: T[C]
attrs:
  shift: {type: float, default: 0.0}
outputs:
  y: T[N, C, H, W]
impls:
  - backend: tbe
    func: scale_shift.py:scale_shift
    formats:
      - {x: NC1HWC0, scale: NC1HWC0, y: NC1HWC0}
