"""What can be said of outputs that the op leaves open."""

import opreg


def open_outputs(request: opreg.Request) -> list[opreg.TensorSpec | None]:
    """`max_shapes` gives a rank. A record gives a dtype, and its NodeDef then says that the rank is unknown."""
    answers: list[opreg.TensorSpec | None] = []
    for at, (port, spec) in enumerate(zip(request.output_ports, request.outputs, strict=True)):
        bound = request.options["max_shapes"].get(port.name)
        dtype = spec.dtype if spec else _dtype_by_rows(request, at)
        if dtype and (bound is not None or request.impl.signature) and (spec is None or spec.shape is None):
            answers.append(opreg.TensorSpec(dtype, None if bound is None else [-1] * len(bound)))
        else:
            answers.append(None)
    return answers


def _dtype_by_rows(request: opreg.Request, output: int) -> str | None:
    """The output's dtype, if all the rows that take these inputs agree on it."""
    ports = request.op.signature.ports
    if not request.op.outputs:
        return None
    column = min(len(request.op.inputs) + output, len(ports) - 1)  # the last port may be variadic
    given = [
        (ports.index(port), spec.dtype) for port, spec in zip(request.input_ports, request.inputs, strict=True) if spec
    ]
    dtypes: set[str] = set()
    for pattern in request.impl.patterns:
        types = dict(pattern.types)
        for at, dtype in given:
            variable = pattern.cells[at].dtype
            if dtype not in types[variable]:
                break
            types[variable] = (dtype,)
        else:
            dtypes.update(types[pattern.cells[column].dtype])
    return (dtypes.pop() or None) if len(dtypes) == 1 else None  # a row may leave it open, as ""
