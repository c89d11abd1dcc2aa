# Element-wise arithmetic.
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.maths:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.maths:$op}]
---
template: Float
types: {T: [float16, bfloat16, float32, float64]}
---
template: Real
types: {T: [integer, float16, bfloat16, float32, float64]}
---
template: XToY
like: [Float, Fused]
inputs: {X: "T[*S]"}
outputs: {Y: "T[*S]"}
---
template: InputToOutput
like: [Float, Fused]
inputs: {input: "T[*S]"}
outputs: {output: "T[*S]"}
---
op: Abs
like: [XToY, Real]
doc: The absolute value.
---
op: Neg
like: XToY
doc: The negative.
types: {T: [signed, float16, bfloat16, float32, float64]}
---
op: Ceil
like: XToY
doc: The least whole number that is not below.
---
op: Floor
like: XToY
doc: The greatest whole number that is not above.
---
op: Round
like: XToY
doc: The nearest whole number; of two, the even one.
---
op: Reciprocal
like: XToY
doc: 1 / X.
---
op: Sqrt
like: XToY
doc: The square root.
---
op: Sign
like: [InputToOutput, Real]
doc: -1, 0 or 1, by the sign. NaN stays NaN.
---
op: Exp
like: InputToOutput
doc: The exponential.
---
op: Expm1
like: InputToOutput
doc: exp(input) - 1, accurate near 0.
---
op: Log
like: InputToOutput
doc: The natural logarithm.
---
op: Log1p
like: InputToOutput
doc: log(1 + input), accurate near 0.
---
op: Erf
like: InputToOutput
doc: The error function.
---
op: Sin
like: InputToOutput
doc: The sine of an angle in radians.
---
op: Cos
like: InputToOutput
doc: The cosine of an angle in radians.
---
op: Tan
like: InputToOutput
doc: The tangent of an angle in radians.
---
op: Asin
like: InputToOutput
doc: The inverse sine.
---
op: Acos
like: InputToOutput
doc: The inverse cosine.
---
op: Atan
like: InputToOutput
doc: The inverse tangent.
---
op: Sinh
like: InputToOutput
doc: The hyperbolic sine.
---
op: Cosh
like: InputToOutput
doc: The hyperbolic cosine.
---
op: Tanh
like: InputToOutput
doc: The hyperbolic tangent.
---
op: Asinh
like: InputToOutput
doc: The inverse hyperbolic sine.
---
op: Acosh
like: InputToOutput
doc: The inverse hyperbolic cosine.
---
op: Atanh
like: InputToOutput
doc: The inverse hyperbolic tangent.
---
op: Clip
like: [InputToOutput, Real]
doc: Values held between min and max. Where min is above max, max wins.
inputs:
  min: {type: "T[]", optional: true}
  max: {type: "T[]", optional: true}
---
template: Binary
like: [Real, Fused]
inputs: {A: "T[*SA]", B: "T[*SB]"}
outputs: {C: "T[*broadcast(SA, SB)]"}
---
op: Add
like: Binary
doc: A + B, with broadcasting.
---
op: Sub
like: Binary
doc: A - B, with broadcasting.
---
op: Mul
like: Binary
doc: A * B, with broadcasting.
---
op: Div
like: Binary
doc: A / B, with broadcasting. Integers round towards zero, and give 0 where B is 0.
---
op: Mod
like: Binary
doc: The remainder of A / B, with the sign of B; or with fmod, that of A.
attrs: {fmod: {type: bool, default: false}}
---
op: Pow
like: Plain
doc: X to the power Y, with broadcasting. An integer result is rounded towards zero.
types:
  T: [int32, int64, float16, bfloat16, float32, float64]
  T1: [integer, float16, bfloat16, float32, float64]
inputs: {X: "T[*SX]", Y: "T1[*SY]"}
outputs: {Z: "T[*broadcast(SX, SY)]"}
impls:
  # Not an integer to the power of a float: a vector pow may fall just short of a whole number.
  - {backend: akg, func: opreg_ops.references.maths:Pow, types: {T: [int32, int64], T1: integer}}
  - {backend: akg, func: opreg_ops.references.maths:Pow, types: {T: floating}}
---
template: Variadic
like: Fused
inputs:
  data_0: {type: "T[...]", variadic: true}
---
op: Max
like: [Variadic, Real]
doc: The greatest of the inputs, element by element, with broadcasting.
outputs: {max: "T[*broadcast(*data_0)]"}
---
op: Min
like: [Variadic, Real]
doc: The least of the inputs, element by element, with broadcasting.
outputs: {min: "T[*broadcast(*data_0)]"}
---
op: Sum
like: [Variadic, Float]
doc: The sum of the inputs, element by element, with broadcasting.
outputs: {sum: "T[*broadcast(*data_0)]"}
---
op: Mean
like: [Variadic, Float]
doc: The mean of the inputs, element by element, with broadcasting.
outputs: {mean: "T[*broadcast(*data_0)]"}
