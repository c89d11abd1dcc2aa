op: Identity
doc: A copy of the input.
types: {T: any}
inputs: {input: "T[*S]"}
outputs: {output: "T[*S]"}
impls: [{backend: pyfunc, func: "numpy:copy"}]
