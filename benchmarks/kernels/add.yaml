op: Add
types: {T: [float32]}
inputs: {a: "T[*S]", b: "T[*S]"}
outputs: {y: "T[*S]"}
impls:
  - {backend: aot, func: add.cc:Add}
---
op: Sum
types: {T: [float32]}
inputs: {xs: {type: "T[*S]", variadic: true}}
outputs: {y: "T[*S]"}
impls:
  - {backend: aot, func: add.cc:Add}
