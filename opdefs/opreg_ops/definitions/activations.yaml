# Activations.
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.activations:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.activations:$op}]
---
template: Float
types: {T: [float16, bfloat16, float32, float64]}
---
template: XToY
like: [Float, Fused]
inputs: {X: "T[*S]"}
outputs: {Y: "T[*S]"}
---
template: InputToOutput
like: Float
inputs: {input: "T[*S]"}
outputs: {output: "T[*S]"}
---
template: OnAiCore
impls:
  - {backend: tbe, func: ../kernels/ai_core.py:$op, types: {T: [float16, float32]}, pattern: formatAgnostic}
---
op: Relu
like: [XToY, OnAiCore]
doc: max(X, 0).
types: {T: [signed, float16, bfloat16, float32, float64]}
---
op: LeakyRelu
like: XToY
doc: X, and alpha * X below 0.
attrs:
  alpha: {type: float, default: 0.01}
---
op: ThresholdedRelu
like: XToY
doc: X above alpha, and 0 elsewhere.
attrs:
  alpha: {type: float, default: 1.0}
---
op: Elu
like: XToY
doc: X, and alpha * (exp(X) - 1) below 0.
attrs:
  alpha: {type: float, default: 1.0}
---
op: Selu
like: XToY
doc: gamma * Elu(X).
attrs:
  alpha: {type: float, default: 1.6732631921768188}
  gamma: {type: float, default: 1.0507010221481323}
---
op: Celu
like: XToY
doc: X, and alpha * (exp(X / alpha) - 1) below 0.
requires: [alpha != 0]
attrs:
  alpha: {type: float, default: 1.0}
---
op: Sigmoid
like: XToY
doc: 1 / (1 + exp(-X)).
---
op: HardSigmoid
like: XToY
doc: alpha * X + beta, held between 0 and 1.
attrs:
  alpha: {type: float, default: 0.2}
  beta: {type: float, default: 0.5}
---
op: HardSwish
like: XToY
doc: X times X / 6 + 1 / 2, with that held between 0 and 1.
---
op: Softplus
like: XToY
doc: log(1 + exp(X)).
---
op: Mish
like: XToY
doc: X * tanh(Softplus(X)).
---
op: Swish
like: XToY
doc: X * Sigmoid(alpha * X).
attrs:
  alpha: {type: float, default: 1.0}
---
op: Softsign
like: [InputToOutput, Fused, OnAiCore]
doc: input / (1 + |input|).
---
op: PRelu
like: XToY
doc: X, and slope * X below 0. The slope broadcasts to X.
types: {T: [int32, int64, uint32, uint64, float16, bfloat16, float32, float64]}
inputs: {slope: "T[*Slope]"}
requires:
  - broadcast(S, Slope) == S
---
op: Shrink
like: [InputToOutput, Plain]
doc: input + bias below -lambd, input - bias above lambd, and 0 between.
types: {T: [integer, float16, bfloat16, float32, float64]}
attrs:
  bias: {type: float, default: 0.0}
  lambd: {type: float, default: 0.5}
impls:
  - {backend: akg, func: opreg_ops.references.activations:Shrink, types: {T: floating}}
---
template: Approximate
attrs:
  approximate: {type: str, default: none, choices: [none, tanh]}
---
op: Gelu
like: [XToY, Approximate]
doc: X times the normal distribution's share below X, or that share's approximation by tanh.
---
template: Gated
like: [Float, Fused]
inputs: {A: "T[*S]", B: "T[*S]"}
outputs: {Y: "T[*S]"}
---
op: GeGLU
like: [Gated, Approximate]
doc: Gelu(A) * B.
---
op: SwiGLU
like: [Gated, OnAiCore]
doc: Swish(A) * B.
attrs:
  alpha: {type: float, default: 1.0}
---
template: AlongAxis
like: InputToOutput
attrs:
  axis: {type: int, default: -1}
requires:
  - -len(S) <= axis < len(S)
---
op: Softmax
like: [AlongAxis, Fused]
doc: exp(input), scaled so that it sums to 1 along the axis.
---
op: LogSoftmax
like: [AlongAxis, Fused]
doc: The logarithm of Softmax.
---
op: Hardmax
like: [AlongAxis, Plain]
doc: 1 at the first greatest value along the axis, and 0 elsewhere.
impls:
  - {backend: aot, func: ../kernels/selection.cc:Hardmax}
---
op: Dropout
like: [Float, Fused]
doc: The data, and a mask that keeps all of it. Dropping at random, in training with a ratio above 0, is refused.
types: {T1: [float16, bfloat16, float32, float64]}
inputs:
  data: T[*S]
  ratio: {type: "T1[]", optional: true}
  training_mode: {type: "bool[]", optional: true}
attrs:
  seed: {type: int, default: null}
outputs:
  output: T[*S]
  mask: {type: "bool[*S]", optional: true}
requires:
  - not value(training_mode) or value(ratio) == 0
