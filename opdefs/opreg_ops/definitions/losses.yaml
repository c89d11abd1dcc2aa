# Losses for classification.
template: Loss
types:
  T: [float16, bfloat16, float32, float64]
  Tind: [int32, int64]
attrs:
  ignore_index: {type: int, default: null, doc: A class that counts for nothing. It may be out of range.}
  reduction: {type: str, default: mean, choices: [none, sum, mean]}
requires:
  - C > 0
impls:
  - {backend: pyfunc, func: &func opreg_ops.references.losses:$op}
  - {backend: akg, func: *func}
---
op: NegativeLogLikelihoodLoss
like: Loss
doc: The negative of each target class's input, times the class's weight. The mean is over the weights.
inputs:
  input: T[N, C, *D]
  target: Tind[N, *D]
  weight: {type: "T[C]", optional: true}
outputs:
  loss: T[*([N, *D] if reduction == "none" else [])]
test:
  values: {target: [0, C - 1]}
---
op: SoftmaxCrossEntropyLoss
like: Loss
doc: NegativeLogLikelihoodLoss of the LogSoftmax over the classes.
inputs:
  scores: T[N, C, *D]
  labels: Tind[N, *D]
  weights: {type: "T[C]", optional: true}
outputs:
  output: T[*([N, *D] if reduction == "none" else [])]
  log_prob: {type: "T[N, C, *D]", optional: true}
test:
  values: {labels: [0, C - 1]}
