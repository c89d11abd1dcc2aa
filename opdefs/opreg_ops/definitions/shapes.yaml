# Ops that rearrange elements, or make them from sizes.
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.shapes:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.shapes:$op}]
---
# NumPy is as quick, and needs no compiler; akg is there for the gradient.
template: Traced
like: Plain
impls: [{backend: akg, func: opreg_ops.references.shapes:$op, priority: -1}]
---
template: Any
types: {T: [bool, integer, float16, bfloat16, float32, float64, complex64, complex128]}
---
op: Identity
like: [Any, Traced]
doc: A copy of the input.
inputs: {input: "T[*S]"}
outputs: {output: "T[*S]"}
---
op: Reshape
like: [Any, Traced]
doc: The same elements in another shape. One size may be -1, and a 0 keeps the data's own size unless allowzero is set.
inputs: {data: "T[*S]", shape: "int64[N]"}
attrs:
  allowzero: {type: bool, default: false}
outputs:
  reshaped: T[*reshape(S, [size if allowzero or size else S[at] for at, size in zip(range(N), value(shape))])]
---
op: Flatten
like: [Any, Traced]
doc: A matrix whose rows are the axes before `axis`.
inputs: {input: "T[*S]"}
attrs:
  axis: {type: int, default: 1}
outputs:
  output: T[prod(S[:axis]), prod(S[axis:])]
requires:
  - -len(S) <= axis <= len(S)
---
op: Squeeze
like: [Any, Traced]
doc: The data without the given axes of size 1, or without all such axes.
inputs:
  data: T[*S]
  axes: {type: "int64[N]", optional: true}
outputs:
  squeezed: T[*squeeze(S, value(axes))]
---
op: Unsqueeze
like: [Any, Traced]
doc: The data with new axes of size 1, at these places of the result.
inputs: {data: "T[*S]", axes: "int64[N]"}
outputs:
  expanded: T[*unsqueeze(S, value(axes))]
---
op: Transpose
like: [Any, Fused]
doc: The axes in the order `perm`, or reversed.
inputs: {data: "T[*S]"}
attrs:
  perm: {type: "list[int]", default: null}
outputs:
  transposed: T[*permute(S, perm)]
---
op: Expand
like: [Any, Traced]
doc: The input broadcast against a shape.
inputs: {input: "T[*S]", shape: "int64[N]"}
outputs:
  output: T[*broadcast(S, value(shape))]
requires:
  - all(size >= 0 for size in value(shape))
---
op: Tile
like: [Any, Fused]
doc: The input repeated along each axis.
inputs: {input: "T[*S]", repeats: "int64[len(S)]"}
outputs:
  output: T[*[size * times for size, times in zip(S, value(repeats))]]
requires:
  - all(times >= 0 for times in value(repeats))
---
op: Concat
like: [Any, Traced]
doc: The inputs joined along an axis.
inputs:
  inputs: {type: "T[...]", variadic: true}
attrs: {axis: int}
outputs:
  concat_result: T[*concat(inputs, axis)]
---
op: Split
like: [Any, Traced]
doc: The input cut along an axis, into parts of the given sizes, or into equal parts of which the last may be smaller.
inputs:
  input: T[*S]
  split: {type: "int64[N]", optional: true}
attrs:
  axis: {type: int, default: 0}
  num_outputs: {type: int, default: null}
outputs:
  outputs:
    variadic: true
    count: num_outputs if split is None else N
    type: |
      T[*replace(S, axis, value(split)[index] if split is not None
        else min(ceil_div(S[axis], count), S[axis] - index * ceil_div(S[axis], count)))]
requires:
  - -len(S) <= axis < len(S)
  - split is None or num_outputs is None
  - num_outputs is None or num_outputs > 0
  - N > 0
  - split is None or sum(value(split)) == S[axis]
---
template: WithIndices
like: Any
types: {Tind: [int32, int64]}
---
op: Slice
like: [WithIndices, Traced]
doc: Every step-th element from a start to an end, along the given axes or the first ones. Bounds outside are moved in.
inputs:
  data: T[*S]
  starts: Tind[N]
  ends: Tind[N]
  axes: &list {type: "Tind[N]", optional: true}
  steps: *list
outputs:
  output: |
    T[*replace(S, value(axes) or range(N), [
      sliced(S[axis], start, end, step) for axis, start, end, step
      in zip(value(axes) or range(N), value(starts), value(ends), value(steps) or [1] * N)
    ])]
requires:
  - N <= len(S)
---
op: Pad
like: [WithIndices, Fused]
doc: The data with more elements before and after the given axes, or all. A negative pad removes elements first.
inputs:
  data: T[*S]
  pads: {type: "int64[2 * N]", doc: "For the start of each axis, then for the end of each."}
  constant_value: {type: "T[]", optional: true}
  axes: {type: "Tind[N]", optional: true}
attrs:
  mode: {type: str, default: constant, choices: [constant, reflect, edge, wrap]}
outputs:
  output: |
    T[*replace(S, value(axes) or range(N), [
      S[axis] + before + after for axis, before, after in zip(value(axes) or range(N), value(pads)[:N], value(pads)[N:])
    ])]
requires:
  - axes is not None or N == len(S)
  - |  # a mode that repeats elements has one to repeat
    mode == "constant" or all(S[axis] + min(before, 0) + min(after, 0) > 0 or max(before, after) <= 0
    for axis, before, after in zip(value(axes) or range(N), value(pads)[:N], value(pads)[N:]))
---
op: CenterCropPad
like: [WithIndices, Fused]
doc: The data cropped, or padded with zeros, to the given sizes. An odd element is taken or added at the end.
inputs: {input_data: "T[*S]", shape: "Tind[N]"}
attrs:
  axes: {type: "list[int]", default: null}
outputs:
  output_data: T[*replace(S, range(len(S)) if axes is None else axes, value(shape))]
requires:
  - N == len(S if axes is None else axes)
---
template: Blocks
like: Any
inputs: {input: "T[N, C, H, W]"}
attrs:
  blocksize: int
  mode: {type: str, default: DCR, choices: [DCR, CRD], doc: "With CRD, a block's elements are neighbouring channels."}
requires:
  - blocksize > 0
---
op: DepthToSpace
like: [Blocks, Fused]
doc: Channels spread into square blocks of pixels.
outputs:
  output: T[N, C // blocksize**2, H * blocksize, W * blocksize]
requires:
  - C % blocksize**2 == 0
---
op: SpaceToDepth
like: [Blocks, Traced]
doc: Square blocks of pixels gathered into channels.
outputs:
  output: T[N, C * blocksize**2, H // blocksize, W // blocksize]
requires:
  - H % blocksize == 0
  - W % blocksize == 0
---
op: Trilu
like: [Any, Fused]
doc: Each matrix with zeros below its k-th diagonal, or above it.
inputs:
  input: T[*B, N, M]
  k: {type: "int64[]", optional: true}
attrs:
  upper: {type: bool, default: true}
outputs: {output: "T[*B, N, M]"}
---
op: Shape
like: [Any, Plain]
doc: The sizes of the axes from start to end.
inputs: {data: "T[*S]"}
attrs:
  end: {type: int, default: null}
  start: {type: int, default: 0}
outputs:
  shape: int64[len(S[start:end])]
---
op: Size
like: [Any, Plain]
doc: The number of elements.
inputs: {data: "T[*S]"}
outputs: {size: "int64[]"}
---
op: Range
like: Plain
doc: start, start + delta and so on, up to but without limit.
types: {T: [int16, int32, int64, float16, bfloat16, float32, float64]}
inputs: {start: "T[]", limit: "T[]", delta: "T[]"}
attrs:
  stash_type: {type: dtype, default: float32, choices: [float32, float64], codes: {1: float32, 11: float64}}
outputs:
  output: T[max(ceil((value(limit) - value(start)) / value(delta)), 0)]
requires:
  - value(delta) != 0
