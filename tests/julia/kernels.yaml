op: Copy
types: {T: any}
inputs: {x: "T[*S]"}
outputs: {y: "T[*S]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:copy!"}]
---
op: Index
inputs: {x: "int64[*S]"}
outputs: {y: "int64[*S]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:index!"}]
---
op: ElementType
types: {T: any}
inputs: {x: "T[*S]"}
outputs: {text: "uint8[20]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:describe!"}]
---
op: Attributes
inputs: {x: "float32[]"}
attrs:
  flag: {type: bool, default: true}
  end: {type: int, default: -7}
  real: {type: float, default: 2}
  to: {type: dtype, default: float16}
  axes: {type: "list[int]", default: [1]}
  rows: {type: "list[list[float]]", default: [[], [0.5, 1]]}
  absent: {type: int, default: null}
outputs: {text: "uint8[200]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:describe!"}]
---
op: Echo
attrs: {value: str}
outputs: {text: "uint8[200]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:echo!"}]
---
op: Number
attrs: {value: number, to: dtype}
outputs: {y: "to[]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:number!"}]
---
op: Statistics
inputs:
  x: float32[M, N]
  weights: {type: "float32[N]", optional: true}
outputs: {sums: "float32[M]", largest: "float32[]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:statistics!"}]
---
op: Accumulate
inputs:
  total: float32[*S]
  terms: {type: "float32[*S]", variadic: true}
outputs:
  updated: {type: "float32[*S]", inplace: total}
impls: [{backend: julia, func: "kernels.jl:Kernels:accumulate!"}]
---
op: RawTranspose
inputs: {x: "float32[M, N]"}
outputs: {y: "float32[N, M]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:transpose_raw!", raw_memory: true}]
---
op: Act
attrs: {how: {type: str, default: ""}}
outputs: {pid: "int64[]"}
impls: [{backend: julia, func: "kernels.jl:Kernels:act!"}]
