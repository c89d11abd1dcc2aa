op: Above
doc: The elements above a threshold, in order.
inputs:
  x: float32[*S]
attrs:
  threshold: {type: float, default: 0}
outputs:
  y: float32[...]
impls:
  - backend: aicpu
    func: above.c:Above
    max_shapes: {y: [x]}  # at most as many elements as x has
