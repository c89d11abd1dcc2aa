# Normalizations. All statistics are computed in float32 at least.
template: Norm
types: {T: [float16, bfloat16, float32, float64]}
impls:
  - {backend: pyfunc, func: &func opreg_ops.references.normalization:$op}
  - {backend: akg, func: *func}
---
template: WithEpsilon
like: Norm
attrs:
  epsilon: {type: float, default: 1e-5}
---
template: WithStash
like: WithEpsilon
attrs:
  stash_type:
    type: dtype
    default: float32
    choices: [float16, bfloat16, float32, float64]
    codes: {1: float32, 10: float16, 11: float64, 16: bfloat16}
    doc: The least precision of the statistics.
---
template: OverLastAxes
attrs:
  axis: {type: int, default: -1, doc: The first of the axes that are normalized.}
requires:
  - -len(S) <= axis < len(S)
  - broadcast(S, SS) == S
---
op: LayerNormalization
like: [WithEpsilon, OverLastAxes]
doc: Mean 0 and variance 1 over the axes from `axis` on, then a scale and a bias.
inputs:
  X: T[*S]
  Scale: T[*SS]
  B: {type: "T[*SB]", optional: true}
attrs:
  stash_type: {type: dtype, default: float32, choices: [float32, bfloat16], codes: {1: float32, 16: bfloat16}}
outputs:
  Y: T[*S]
  Mean: &statistic {type: "stash_type[*S[:axis], *[1] * len(S[axis:])]", optional: true}
  InvStdDev: *statistic
requires:
  - broadcast(S, B) == S
---
op: RMSNormalization
like: [WithStash, OverLastAxes]
doc: X over its root mean square on the axes from `axis` on, times a scale.
types: {V: [float16, bfloat16, float32, float64]}
inputs: {X: "T[*S]", scale: "V[*SS]"}
outputs: {Y: "V[*S]"}
---
op: GroupNormalization
like: WithStash
doc: Mean 0 and variance 1 in each sample's groups of channels, then a scale and a bias for each channel.
inputs: {X: "T[N, C, *D]", scale: "T[C]", bias: "T[C]"}
attrs: {num_groups: int}
outputs: {Y: "T[N, C, *D]"}
requires:
  - num_groups > 0
  - C % num_groups == 0
---
op: InstanceNormalization
like: WithEpsilon
doc: Mean 0 and variance 1 in each channel of each sample, then a scale and a bias for each channel.
inputs: {input: "T[N, C, *D]", scale: "T[C]", B: "T[C]"}
outputs: {output: "T[N, C, *D]"}
---
op: BatchNormalization
like: WithEpsilon
doc: >-
  Each channel normalized by the given mean and variance, then a scale and a bias. In training, by the batch's own,
  which also move the running ones; otherwise those come back as they were given.
types:
  T1: &floats [float16, bfloat16, float32, float64]
  T2: *floats
inputs: {X: "T[N, C, *D]", scale: "T1[C]", B: "T1[C]", input_mean: "T2[C]", input_var: "T2[C]"}
attrs:
  momentum: {type: float, default: 0.9}
  training_mode: {type: bool, default: false}
outputs:
  Y: T[N, C, *D]
  running_mean: &statistic {type: "T2[C]", optional: true}
  running_var: *statistic
---
op: MeanVarianceNormalization
like: Norm
doc: (X - mean) / (standard deviation + epsilon) over the axes; with an empty list, over all.
inputs: {X: "T[*S]"}
attrs:
  axes: {type: "list[int]", default: [0, 2, 3]}
  epsilon: {type: float, default: 1e-9}
outputs: {Y: "T[*S]"}
requires:
  - len(reduce(S, axes)) == len(S) - len(axes)  # each is an axis of X, and is given once
---
op: LpNormalization
like: Norm
doc: The input over its L1 or L2 norm along the axis, or 0 where that is 0.
inputs: {input: "T[*S]"}
attrs:
  axis: {type: int, default: -1}
  p: {type: int, default: 2, choices: [1, 2]}
outputs: {output: "T[*S]"}
requires:
  - -len(S) <= axis < len(S)
---
op: LRN
like: Norm
doc: X / (bias + alpha / size * s) ** beta, where s sums the squares in `size` neighbouring channels.
inputs: {X: "T[N, C, *D]"}
attrs:
  alpha: {type: float, default: 0.0001}
  beta: {type: float, default: 0.75}
  bias: {type: float, default: 1.0}
  size: int
outputs: {Y: "T[N, C, *D]"}
requires:
  - size > 0
