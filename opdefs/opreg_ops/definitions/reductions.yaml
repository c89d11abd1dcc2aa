# Reductions, scans and selections along axes.
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.reductions:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.reductions:$op}]
---
template: Float
types: {T: [float16, bfloat16, float32, float64]}
---
template: Real
types: {T: [integer, float16, bfloat16, float32, float64]}
---
template: Wide
types: {T: [int32, int64, uint32, uint64, float16, bfloat16, float32, float64]}
---
template: Reduce
like: Fused
inputs:
  data: T[*S]
  axes: {type: "int64[N]", optional: true}
attrs:
  keepdims: {type: bool, default: true}
  noop_with_empty_axes: {type: bool, default: false, doc: "With no axes given, reduce over none instead of all."}
outputs:
  reduced: T[*reduce(S, value(axes) or ([] if noop_with_empty_axes else None), keepdims)]
---
op: ReduceSum
like: [Reduce, Wide]
doc: The sum over the axes.
---
op: ReduceProd
like: [Reduce, Wide]
doc: The product over the axes.
---
op: ReduceMean
like: [Reduce, Wide]
doc: The mean over the axes. Integers round towards zero.
---
op: ReduceL1
like: [Reduce, Wide]
doc: The sum of absolute values over the axes.
---
op: ReduceSumSquare
like: [Reduce, Wide]
doc: The sum of squares over the axes.
---
op: ReduceL2
like: [Reduce, Wide]
doc: The root of the sum of squares over the axes.
---
op: ReduceLogSum
like: [Reduce, Float]
doc: The logarithm of the sum over the axes.
---
op: ReduceLogSumExp
like: [Reduce, Float]
doc: The logarithm of the sum of exponentials over the axes, without overflow.
---
op: ReduceMax
like: Reduce
doc: The greatest value over the axes; of no values, the least that the dtype has.
types: {T: [bool, integer, float16, bfloat16, float32, float64]}
---
op: ReduceMin
like: ReduceMax
doc: The least value over the axes; of no values, the greatest that the dtype has.
---
op: ArgMax
like: [Real, Fused]
doc: The place of the greatest value along the axis, or of a NaN.
inputs: {data: "T[*S]"}
attrs:
  axis: {type: int, default: 0}
  keepdims: {type: bool, default: true}
  select_last_index: {type: bool, default: false, doc: "Of equal values, take the last and not the first."}
outputs:
  reduced: int64[*reduce(S, axis, keepdims)]
requires:
  - S[axis] > 0
---
op: ArgMin
like: ArgMax
doc: The place of the least value along the axis, or of a NaN.
---
op: CumSum
like: [Wide, Fused]
doc: The running sum along the axis.
types: {T2: [int32, int64]}
inputs: {x: "T[*S]", axis: "T2[]"}
attrs:
  exclusive: {type: bool, default: false, doc: Leave out each element's own value.}
  reverse: {type: bool, default: false, doc: Start from the end.}
outputs: {y: "T[*S]"}
requires:
  - -len(S) <= value(axis) < len(S)
---
op: CumProd
like: CumSum
doc: The running product along the axis.
---
op: LogCumSumExp
like: [Float, Plain]
doc: The logarithm of the running sum of exponentials along the axis, without overflow.
inputs: {X: "T[*S]"}
attrs:
  axis: {type: int, default: 0}
outputs: {Y: "T[*S]"}
requires:
  - -len(S) <= axis < len(S)
impls: [{backend: akg, func: opreg_ops.kernels.loops:$op}]
---
op: TopK
like: [Real, Plain]
doc: The K greatest or least values along the axis, in order, and their places. NaN is above every number.
inputs: {X: "T[*S]", K: "int64[1]"}
attrs:
  axis: {type: int, default: -1}
  largest: {type: bool, default: true}
  sorted: {type: bool, default: true, doc: They are sorted either way.}
outputs:
  Values: T[*replace(S, axis, value(K)[0])]
  Indices: int64[*replace(S, axis, value(K)[0])]
requires:
  - 0 <= value(K)[0] <= S[axis]
impls:
  - {backend: aot, func: ../kernels/selection.cc:TopK, types: {T: [int32, int64, floating]}}
