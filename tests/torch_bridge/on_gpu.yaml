op: Square
types: {T: [float16, bfloat16, float32, float64]}
inputs: {x: "T[*S]", bias: {type: "T[]", optional: true}}
outputs: {y: "T[*S]"}
grad: SquareGrad
impls: [{backend: aot, func: "on_gpu.cu:Square"}]
---
op: SquareGrad
inputs: {x: "float64[*S]", dy: "float64[*S]"}
outputs: {dx: "float64[*S]"}
impls: [{backend: aot, func: "on_gpu.cu:SquareGrad"}]
---
op: AddTo
inputs: {total: "float32[*S]", x: "float32[*S]"}
attrs: {threads: {type: int, default: 256}}
outputs: {updated: {type: "float32[*S]", inplace: total}}
impls: [{backend: aot, func: "on_gpu.cu:AddTo"}]
