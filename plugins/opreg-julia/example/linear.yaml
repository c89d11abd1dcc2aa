op: Linear
doc: A scaled matrix product, plus a bias for each column.
types:
  T: [float32, float64]
inputs:
  x: T[M, K]
  w: T[K, N]
  b: T[N]
attrs:
  scale: {type: float, default: 1}
outputs:
  y: T[M, N]
impls:
  - backend: julia
    func: linear.jl:Linear:linear!
