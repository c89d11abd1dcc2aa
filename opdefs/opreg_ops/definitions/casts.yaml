# Changes of dtype.
template: Casting
types:
  T1: [bool, integer, float16, bfloat16, float32, float64]
inputs: {input: "T1[*S]"}
attrs:
  round_mode: {type: str, default: up, choices: [up, down, nearest], doc: "For 8-bit floats, so it has no effect."}
  saturate: {type: bool, default: true, doc: Likewise.}
impls:
  - {backend: pyfunc, func: &func opreg_ops.references.casts:$op}
  - {backend: akg, func: *func}
test:
  values: {input: [0, 127]}  # a float that an integer dtype cannot hold has no defined result
---
op: Cast
like: Casting
doc: The values in another dtype, given by name or by ONNX's number. Floats become integers by rounding towards zero.
attrs:
  to:
    type: dtype
    choices: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64]
    codes: {1: float32, 2: uint8, 3: int8, 4: uint16, 5: int16, 6: int32, 7: int64, 9: bool, 10: float16, 11: float64,
      12: uint32, 13: uint64, 16: bfloat16}
outputs: {output: "to[*S]"}
---
op: CastLike
like: Casting
doc: The values in the dtype of another tensor.
types:
  T2: [bool, integer, float16, bfloat16, float32, float64]
inputs: {target_type: "T2[...]"}
outputs: {output: "T2[*S]"}
