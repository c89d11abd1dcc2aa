# Matrix products, and the attention that is made of them.
template: Plain
impls: [{backend: pyfunc, func: opreg_ops.references.matrices:$op}]
---
template: Fused
like: Plain
impls: [{backend: akg, func: opreg_ops.references.matrices:$op}]
---
# NumPy is as quick, and needs no compiler; akg is there for the gradient.
template: Traced
like: Plain
impls: [{backend: akg, func: opreg_ops.references.matrices:$op, priority: -1}]
---
template: Float
types: {T: [float16, bfloat16, float32, float64]}
---
template: Wide
types: {T: [int32, int64, uint32, uint64, float16, bfloat16, float32, float64]}
---
template: Product
inputs: {A: "T[*SA, K]", B: "T[*SB, L]"}
requires:
  - K == (SB[-1] if SB else L)
---
op: MatMul
like: [Product, Wide, Traced]
doc: The matrix product, as NumPy's matmul has it.
outputs:
  Y: T[*broadcast(SA[:-1], SB[:-1]), *SA[-1:], *([L] if SB else [])]
---
op: MatMulInteger
like: [Product, Plain]
doc: The matrix product of 8-bit integers, less their zero points. A list of those is by row for A, and by column for B.
types:
  T: [int8, uint8]
  T2: [int8, uint8]
inputs:
  B: T2[*SB, L]
  a_zero_point: {type: "T[*ZA]", optional: true}
  b_zero_point: {type: "T2[*ZB]", optional: true}
outputs:
  Y: int32[*broadcast(SA[:-1], SB[:-1]), *SA[-1:], *([L] if SB else [])]
requires:
  - ZA in [[], [1], SA[-1:]] or (SA and ZA == [*SA, 1])
  - ZB in [[], [1]] or (SB and ZB in [[L], [*SB[:-1], 1, L]])
---
op: Gemm
like: [Wide, Traced]
doc: alpha * A @ B + beta * C, where A and B may be transposed first. C broadcasts to the result.
inputs:
  A: T[*SA, K]
  B: T[P, Q]
  C: {type: "T[*SC]", optional: true}
attrs:
  alpha: {type: float, default: 1.0}
  beta: {type: float, default: 1.0}
  transA: {type: bool, default: false}
  transB: {type: bool, default: false}
outputs:
  Y: T[*([*SA[:-1], K] if transA and SA else SA), P if transB else Q]
requires:
  - (SA[-1] if transA and SA else K) == (Q if transB else P)
  - len(SC) <= len(SA) + 1
  - SC[-1:] in [[], [1], [P if transB else Q]]
  - SC[-2:-1] in [[], [1], [K] if transA else SA[-1:]]
  - broadcast(SC[:-2], SA[:-1]) == SA[:-1]
---
op: Einsum
like: Plain
doc: Sums of products, in Einstein's notation.
types: {T: [integer, float16, bfloat16, float32, float64]}
inputs:
  Inputs: {type: "T[...]", variadic: true}
attrs: {equation: str}
outputs:
  Output: T[*einsum(equation, Inputs)]
test:
  examples:
    - {inputs: ["float32[2,3,4]", "float32[2,4,5]"], attrs: {equation: "bij, bjk -> bik"}}
    - {inputs: ["int32[2,3,3]"], attrs: {equation: "...ii -> ...i"}}
    - {inputs: ["float16[3,0]", "float16[0,2]", "float16[2]"], attrs: {equation: "ij, jk, k"}}
---
op: Det
like: [Float, Plain]
doc: The determinant of each square matrix.
inputs: {X: "T[*B, M, M]"}
outputs: {Y: "T[*B]"}
---
op: RotaryEmbedding
like: [Float, Fused]
doc: >-
  Turns pairs of each head's features by an angle that goes with the position. X is [batch, heads, length, features],
  or [batch, length, heads * features] with num_heads. The caches are [batch, length, pairs], or with position_ids
  [positions, pairs].
inputs:
  X: T[N, *H, L, E]
  cos_cache: T[*Rows, Pairs]
  sin_cache: T[*Rows, Pairs]
  position_ids: {type: "int64[N, L]", optional: true}
attrs:
  interleaved: {type: bool, default: false, doc: "A pair is two neighbours, and not one feature from each half."}
  num_heads: {type: int, default: 0}
  rotary_embedding_dim: {type: int, default: 0, doc: How many features are turned; 0 for all.}
outputs: {Y: "T[N, *H, L, E]"}
requires:
  - len(H) <= 1
  - H or num_heads > 0
  - H or E % num_heads == 0
  - 2 * Pairs == (rotary_embedding_dim or (E if H else E // num_heads))
  - rotary_embedding_dim <= (E if H else E // num_heads)
  - len(Rows) == (2 if position_ids is None else 1)
  - position_ids is not None or Rows in [[N, L], [1, L]]
  - position_ids is None or Rows[0] > 0
test:
  values: {position_ids: [0, "Rows[0] - 1"]}
---
op: Attention
like: Fused
doc: >-
  Softmax(scale * Q @ K.T + mask) @ V. Each is [batch, heads, length, features], or [batch, length, heads * features]
  with q_num_heads and kv_num_heads. Query heads may share a head of keys. A query that may see no key gives zeros.
types:
  T: &floats [float16, float32, float64]
  T2: *floats
  U: [bool, integer, float16, float32, float64]
inputs:
  Q: T[N, *QH, L, EQ]
  K: T[N, *KH, S, EK]
  V: T2[N, *KH, S, EV]
  attn_mask: {type: "U[*Rows, Seen]", optional: true, doc: "Truths, or a bias. Keys beyond its length are not seen."}
  past_key: {type: "T[N, PH, P, PK]", optional: true}
  past_value: {type: "T2[N, PH, P, PV]", optional: true}
  nonpad_kv_seqlen: {type: "int64[N]", optional: true, doc: How many of each sample's keys are real.}
attrs:
  is_causal: {type: bool, default: false}
  kv_num_heads: {type: int, default: null}
  left_window_size: {type: int, default: -1}
  q_num_heads: {type: int, default: null}
  qk_matmul_output_mode: {type: int, default: 0, choices: [0, 1, 2, 3], doc: For an output that this op lacks.}
  right_window_size: {type: int, default: -1}
  scale: {type: float, default: null, doc: "By default, 1 / sqrt(features)."}
  softcap: {type: float, default: 0.0}
  softmax_precision:
    {type: dtype, default: null, choices: [float32, float64], codes: {1: float32, 11: float64}}
outputs:
  Y: T[N, *QH, L, EV if QH else q_num_heads * (EV // kv_num_heads)]
  present_key:
    {type: "T[N, kv_num_heads or KH[0], S + (P if past_key else 0), EK // (kv_num_heads or 1)]", optional: true}
  present_value:
    {type: "T2[N, kv_num_heads or KH[0], S + (P if past_key else 0), EV // (kv_num_heads or 1)]", optional: true}
requires:
  - len(QH) <= 1
  - len(KH) == len(QH)
  - q_num_heads is None if QH else q_num_heads is not None and q_num_heads > 0
  - kv_num_heads is None if KH else kv_num_heads is not None and kv_num_heads > 0
  - not KH or KH[0] > 0
  - (QH[0] % KH[0] if QH else q_num_heads % kv_num_heads) == 0
  - EK > 0
  - EK % (kv_num_heads or 1) == 0
  - EV % (kv_num_heads or 1) == 0
  - EQ == (q_num_heads or 1) * (EK // (kv_num_heads or 1))
  - (past_key is None) == (past_value is None)
  - past_key is None or nonpad_kv_seqlen is None
  - PH == (kv_num_heads or KH[0])
  - PK == EK // (kv_num_heads or 1)
  - PV == EV // (kv_num_heads or 1)
  - broadcast(Rows, [N, q_num_heads or QH[0], L]) == [N, q_num_heads or QH[0], L]
  - Seen <= S + (P if past_key else 0)
  - softcap >= 0
  - left_window_size >= -1
  - right_window_size >= -1
test:
  values: {nonpad_kv_seqlen: [0, S]}
