# Comparisons, and operations on truths and bits.
template: Fused
impls:
  - {backend: pyfunc, func: &func opreg_ops.references.logic:$op}
  - {backend: akg, func: *func}
---
template: Binary
like: Fused
inputs: {A: "T[*SA]", B: "T[*SB]"}
outputs: {C: "T[*broadcast(SA, SB)]"}
---
template: Comparison
like: Binary
types: {T: [integer, float16, bfloat16, float32, float64]}
outputs: {C: "bool[*broadcast(SA, SB)]"}
---
op: Equal
like: Comparison
doc: A == B, with broadcasting.
types: {T: [bool, integer, float16, bfloat16, float32, float64]}
---
op: Greater
like: Comparison
doc: A > B, with broadcasting.
---
op: GreaterOrEqual
like: Comparison
doc: A >= B, with broadcasting.
---
op: Less
like: Comparison
doc: A < B, with broadcasting.
---
op: LessOrEqual
like: Comparison
doc: A <= B, with broadcasting.
---
template: Truths
types: {T: bool}
---
template: Bits
types: {T: integer}
---
template: Unary
like: Fused
inputs: {X: "T[*S]"}
outputs: {Y: "T[*S]"}
---
op: And
like: [Binary, Truths]
doc: True where both are, with broadcasting.
---
op: Or
like: [Binary, Truths]
doc: True where either is, with broadcasting.
---
op: Xor
like: [Binary, Truths]
doc: True where just one is, with broadcasting.
---
op: Not
like: [Unary, Truths]
doc: True where X is false.
---
op: BitwiseAnd
like: [Binary, Bits]
doc: The bits that both have, with broadcasting.
---
op: BitwiseOr
like: [Binary, Bits]
doc: The bits that either has, with broadcasting.
---
op: BitwiseXor
like: [Binary, Bits]
doc: The bits that just one has, with broadcasting.
---
op: BitwiseNot
like: [Unary, Bits]
doc: Each bit flipped.
---
op: BitShift
like: [Fused, Bits]
doc: X shifted by Y bits. A shift that is negative, or as wide as the dtype, leaves only copies of the sign.
inputs: {X: "T[*SX]", Y: "T[*SY]"}
attrs:
  direction: {type: str, choices: [LEFT, RIGHT]}
outputs: {Z: "T[*broadcast(SX, SY)]"}
---
template: FloatTest
like: Unary
types: {T: [float16, bfloat16, float32, float64]}
outputs: {Y: "bool[*S]"}
---
op: IsNaN
like: FloatTest
doc: True where X is NaN.
impls:
  - {backend: aicpu, func: ../kernels/aicpu.c:IsNaN, types: {T: [float32, float64]}}
---
op: IsInf
like: FloatTest
doc: True where X is infinite, with a sign that is asked for.
attrs:
  detect_negative: {type: bool, default: true}
  detect_positive: {type: bool, default: true}
---
op: Where
like: Fused
doc: X where the condition holds and Y elsewhere, with broadcasting.
types: {T: [bool, integer, float16, bfloat16, float32, float64, complex64, complex128]}
inputs: {condition: "bool[*SC]", X: "T[*SX]", Y: "T[*SY]"}
outputs: {output: "T[*broadcast(SC, SX, SY)]"}
