# Convolutions and pools, in one or more dimensions. Tensors are [batch, channels, ...].
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.windows:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.windows:$op}]
---
# NumPy is as quick, and needs no compiler; akg is there for the gradient.
template: Traced
like: Plain
impls: [{backend: akg, func: opreg_ops.references.windows:$op, priority: -1}]
---
template: Float
types: {T: [float16, bfloat16, float32, float64]}
---
template: Sliding
attrs:
  auto_pad: {type: str, default: NOTSET, choices: [NOTSET, SAME_UPPER, SAME_LOWER, VALID]}
  dilations: &sizes {type: "list[int]", default: null}
  kernel_shape: *sizes
  pads: {<<: *sizes, doc: "For the start of each axis, then for the end of each."}
  strides: *sizes
requires:
  - len(D) > 0
  - all(size > 0 for size in D)
  - not strides or len(strides) == len(D)
  - not strides or min(strides) > 0
  - not dilations or len(dilations) == len(D)
  - not dilations or min(dilations) > 0
  - not pads or len(pads) == 2 * len(D)
  - not pads or min(pads) >= 0
  - not pads or auto_pad == "NOTSET" or max(pads) == 0
---
template: Filtering
like: Sliding
attrs:
  group: {type: int, default: 1}
requires:
  - len(K) == len(D)
  - all(size > 0 for size in K)
  - not kernel_shape or kernel_shape == K
  - group > 0
test:
  where: [prod(K) <= 12]  # the generator unrolls a window
---
template: Convolving
like: Filtering
requires:
  - C == group * CG
  - M % group == 0
---
op: Conv
like: [Convolving, Float, Traced]
doc: The cross-correlation of X with M filters, plus a bias for each. A filter sees the channels of its group.
inputs:
  X: T[N, C, *D]
  W: T[M, CG, *K]
  B: {type: "T[M]", optional: true}
outputs:
  Y: T[N, M, *windows(D, K, strides, pads, dilations, auto_pad)]
---
op: ConvInteger
like: [Convolving, Plain]
doc: Conv of 8-bit integers, less their zero points. Each filter may have its own.
types:
  T1: [int8, uint8]
  T2: [int8, uint8]
inputs:
  x: T1[N, C, *D]
  w: T2[M, CG, *K]
  x_zero_point: {type: "T1[]", optional: true}
  w_zero_point: {type: "T2[*Z]", optional: true}
outputs:
  y: int32[N, M, *windows(D, K, strides, pads, dilations, auto_pad)]
requires:
  - Z in [[], [1], [M]]
---
op: ConvTranspose
like: [Filtering, Float, Traced]
doc: The transpose of Conv, in which each element of X adds a scaled filter to the result. Pads are cut off it.
inputs:
  X: T[N, C, *D]
  W: T[C, MG, *K]
  B: {type: "T[M]", optional: true}
attrs:
  output_padding: {type: "list[int]", default: null, doc: More elements at the end of each axis.}
  output_shape: {type: "list[int]", default: null, doc: "The sizes after the channels, from which the pads follow."}
outputs:
  Y: |
    T[N, group * MG, *(output_shape or [
      D[at] * (strides[at] if strides else 1) if auto_pad in ["SAME_UPPER", "SAME_LOWER"]
      else (D[at] - 1) * (strides[at] if strides else 1) + (K[at] - 1) * (dilations[at] if dilations else 1) + 1
        + (output_padding[at] if output_padding else 0) - (pads[at] + pads[len(D) + at] if pads else 0)
      for at in range(len(D))
    ])]
requires:
  - C % group == 0
  - M == group * MG
  - not output_padding or len(output_padding) == len(D)
  - not output_padding or min(output_padding) >= 0
  - not output_shape or len(output_shape) == len(D)
---
template: Pool
like: [Sliding, Float, Fused]
inputs: {X: "T[N, C, *D]"}
attrs:
  kernel_shape: list[int]
  ceil_mode: {type: bool, default: false, doc: The last window may hang over the end.}
outputs:
  Y: T[N, C, *windows(D, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)]
requires:
  - len(kernel_shape) == len(D)
  - min(kernel_shape) > 0
test:
  where: [prod(kernel_shape) <= 12]
---
op: MaxPool
like: Pool
doc: The greatest value in each window, and its place in the flattened X. A NaN wins.
types: {T: [int8, uint8, float16, bfloat16, float32, float64]}
attrs:
  storage_order: {type: bool, default: false, doc: Count the places within a channel in column-major order.}
outputs:
  Indices:
    type: int64[N, C, *windows(D, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)]
    optional: true
---
op: AveragePool
like: Pool
doc: The mean of each window.
attrs:
  count_include_pad: {type: bool, default: false, doc: Count all of a window that is outside X as zeros.}
---
template: WithOrder
attrs:
  p: {type: int, default: 2}
requires:
  - p > 0
---
op: LpPool
like: [Pool, WithOrder]
doc: The Lp norm of each window.
---
template: Global
like: [Float, Fused]
inputs: {X: "T[N, C, *D]"}
outputs: {Y: "T[N, C, *[1] * len(D)]"}
---
op: GlobalAveragePool
like: Global
doc: The mean of each channel.
---
op: GlobalMaxPool
like: Global
doc: The greatest value of each channel.
---
op: GlobalLpPool
like: [Global, WithOrder]
doc: The Lp norm of each channel.
