# Ops in which data says where elements go. A negative index counts from the end; one out of range is an error.
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.indexing:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.indexing:$op}]
---
# NumPy is as quick, and needs no compiler; akg is there for the gradient.
template: Traced
like: Plain
impls: [{backend: akg, func: opreg_ops.references.indexing:$op, priority: -1}]
---
template: Any
types: {T: [bool, integer, float16, bfloat16, float32, float64, complex64, complex128]}
---
template: Indexed
like: Any
types: {Tind: [int32, int64]}
inputs: {data: "T[*S]", indices: "Tind[*I]"}
---
template: AlongAxis
like: Indexed
attrs:
  axis: {type: int, default: 0}
requires:
  - -len(S) <= axis < len(S)
  - S[axis] > 0 or prod(I) == 0
test:
  values: {indices: ["-S[axis]", "max(S[axis] - 1, 0)"]}
---
template: ByElement
like: AlongAxis
requires:
  - len(I) == len(S)
  - all(own <= size for own, size in zip(replace(I, axis, 0), S))
---
template: Scattering
like: Plain
types: {T: [bool, integer, float16, bfloat16, float32, float64]}
attrs:
  reduction:
    type: str
    default: none
    choices: [none, add, mul, max, min, mean]
    doc: How updates of one element combine, with each other and with its old value.
outputs: {output: "T[*S]"}
---
op: Gather
like: [AlongAxis, Traced]
doc: The slices along the axis that the indices name.
outputs:
  output: T[*S[:axis], *I, *S[axis:][1:]]
---
op: GatherElements
like: [ByElement, Fused]
doc: For each index, the element at its own place, except that the index gives the place along the axis.
outputs: {output: "T[*I]"}
---
op: ScatterElements
like: [ByElement, Scattering]
doc: The data with updates at the places from which GatherElements would read.
inputs: {updates: "T[*I]"}
impls: [{backend: akg, func: opreg_ops.kernels.loops:$op}]
---
op: GatherND
like: [Indexed, Traced]
doc: The slices that tuples of indices name. The first batch_dims axes are shared, and a tuple names those after them.
inputs: {indices: "Tind[*I, K]"}
attrs:
  batch_dims: {type: int, default: 0}
outputs:
  output: T[*I, *S[batch_dims + K:]]
requires:
  - 0 <= batch_dims <= len(I)
  - 1 <= K <= len(S) - batch_dims
  - I[:batch_dims] == S[:batch_dims]
  - prod(S[batch_dims:][:K]) > 0 or prod(I) == 0
test:
  values: {indices: ["-min(S[batch_dims:][:K])", "max(min(S[batch_dims:][:K]) - 1, 0)"]}
---
op: ScatterND
like: [Indexed, Scattering]
doc: The data with updates in the slices that tuples of indices name.
inputs: {indices: "Tind[*I, K]", updates: "T[*I + S[K:]]"}
requires:
  - K <= len(S)
  - prod(S[:K]) > 0 or prod(I) == 0
test:
  values: {indices: ["-min([*S[:K], 9])", "max(min([*S[:K], 9]) - 1, 0)"]}
---
op: OneHot
like: [Any, Fused]
doc: A new axis of size depth, with values[1] at each index and values[0] elsewhere. An index out of range marks nothing.
types:
  T1: &numbers [integer, float16, float32, float64]
  T2: *numbers
inputs: {indices: "T1[*S]", depth: "T2[*One]", values: "T[2]"}
attrs:
  axis: {type: int, default: -1}
outputs:
  output: T[*replace(unsqueeze(S, axis), axis, floor(value(depth)[0] if One else value(depth)))]
requires:
  - One in [[], [1]]
  - (value(depth)[0] if One else value(depth)) >= 1
---
op: ReverseSequence
like: [Any, Fused]
doc: Each sample with its first sequence_lens elements reversed in time.
inputs: {input: "T[A, B, *D]", sequence_lens: "int64[N]"}
attrs:
  batch_axis: {type: int, default: 1, choices: [0, 1]}
  time_axis: {type: int, default: 0, choices: [0, 1]}
outputs: {Y: "T[A, B, *D]"}
requires:
  - batch_axis != time_axis
  - N == (B if batch_axis else A)
test:
  values: {sequence_lens: [0, A if batch_axis else B]}
---
op: NonZero
like: [Any, Plain]
doc: The places of the elements that are not zero, a column for each, in row-major order.
inputs: {X: "T[*S]"}
outputs: {Y: "int64[len(S), ?]"}
impls:
  - {backend: aicpu, func: ../kernels/aicpu.c:NonZero, types: {T: [bool, int32, float32]}, max_shapes: {Y: [8, X]}}
---
template: Selecting
like: [Any, Plain]
attrs:
  axis: {type: int, default: null, doc: "Without it, the elements of the flattened input."}
requires:
  - axis is None or -len(S) <= axis < len(S)
---
op: Compress
like: Selecting
doc: The slices along the axis for which the condition holds. It may be shorter than the axis.
inputs: {input: "T[*S]", condition: "bool[N]"}
outputs:
  output: T[*([] if axis is None else S[:axis]), ?, *([] if axis is None else S[axis:][1:])]
requires:
  - N <= (prod(S) if axis is None else S[axis])
---
op: Unique
like: Selecting
doc: The distinct slices along the axis, where each is first met, which of them each slice is, and how often each occurs.
types: {T: [bool, integer, float16, bfloat16, float32, float64]}
inputs: {X: "T[*S]"}
attrs:
  sorted: {type: bool, default: true, doc: "If not, they are in the order in which they are first met."}
outputs:
  Y: T[*([] if axis is None else S[:axis]), ?, *([] if axis is None else S[axis:][1:])]
  indices: {type: "int64[?]", optional: true}
  inverse_indices: {type: "int64[prod(S) if axis is None else S[axis]]", optional: true}
  counts: {type: "int64[?]", optional: true}
