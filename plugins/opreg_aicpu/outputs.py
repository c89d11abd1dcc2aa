"""What can be said of outputs that the op leaves open."""

from contextlib import suppress

import opreg

Row = list[tuple[str, ...]]  # the dtypes that each output port may have

# Attributes that name an output's dtype in MindSpore's and CANN's ops.
_DTYPE_ATTRS = ("dst_type", "dtype", "out_type", "output_type", "out_dtype", "output_dtype", "out_idx", "Tsplits")
# Ops whose output lists the dtypes of an input, and yet does not follow it.
_UNTIED_OPS = frozenset({"Cast", "FFTWithSize", "LogSpace", "RandomPoisson"})
_INDEX_DTYPES = frozenset({"int32", "int64"})


def open_outputs(request: opreg.Request) -> list[opreg.TensorSpec | str | None]:
    """`max_shapes` gives a rank. With no kernel to launch, the NodeDef can say that the rank is unknown."""
    dtypes = _dtypes(request) if None in request.outputs else []  # also empty if no row takes these inputs
    answers: list[opreg.TensorSpec | str | None] = []
    for at, (port, spec) in enumerate(zip(request.output_ports, request.outputs, strict=True)):
        bound = request.options["max_shapes"].get(port.name)
        dtype = spec and spec.dtype
        if dtypes and not dtype:
            dtype = dtypes[_column(request, at)]
        if dtype and port.type.is_open and (bound is not None or request.options["func"] is None):
            answers.append(opreg.TensorSpec(dtype, None if bound is None else [-1] * len(bound)))
        else:
            answers.append(dtype)
    return answers


def unmet_dtype_attr(request: opreg.Request) -> str | None:
    """Why a record cannot make the dtype that an attribute asks for."""
    name, dtype = _asked_for(request)
    if dtype is None:
        return None
    allowed = dict.fromkeys(own for row in _rows(request) for dtypes in row for own in dtypes)
    if allowed and dtype not in allowed:
        return f"{name} asks for {dtype}, but for these inputs its outputs are only {' or '.join(allowed)}"
    return None


def _column(request: opreg.Request, output: int) -> int:
    return min(output, len(request.op.outputs) - 1)  # the last port may be variadic


def _dtypes(request: opreg.Request) -> list[str | None]:
    """For each output port: what all rows agree on, or an attribute names, or the inputs that it follows have."""
    rows = _rows(request)
    for at, spec in enumerate(request.outputs):
        if spec:
            rows = _narrowed(rows, _column(request, at), spec.dtype)
    ties = {at: _tied_dtype(request, at) for at, options in enumerate(_options(rows)) if len(options) > 1}
    _, asked = _asked_for(request)
    takers = [at for at in ties if asked in _options(rows)[at]]
    if len(takers) > 1:
        takers = [at for at in takers if not ties[at]]
    if len(takers) == 1:
        ties[takers[0]] = asked
    for at, dtype in ties.items():
        if dtype:
            rows = _narrowed(rows, at, dtype)
    return [(options.pop() or None) if len(options) == 1 else None for options in _options(rows)]  # "" is open


def _rows(request: opreg.Request) -> list[Row]:
    """Those that take these inputs."""
    rows = []
    for pattern in request.impl.patterns:
        types = dict(pattern.types)
        for at, dtype in _given(request):
            variable = pattern.cells[at].dtype
            if dtype not in types[variable]:
                break
            types[variable] = (dtype,)
        else:
            rows.append([types[cell.dtype] for cell in pattern.cells[len(request.op.inputs) :]])
    return rows


def _given(request: opreg.Request) -> list[tuple[int, str]]:
    """The column and dtype of each input."""
    columns = {port.name: at for at, port in enumerate(request.op.inputs)}
    inputs = zip(request.input_ports, request.inputs, strict=True)
    return [(columns[port.name], spec.dtype) for port, spec in inputs if spec]


def _options(rows: list[Row]) -> list[set[str]]:
    return [set().union(*column) for column in zip(*rows, strict=True)]


def _narrowed(rows: list[Row], column: int, dtype: str) -> list[Row]:
    return [[*row[:column], (dtype,), *row[column + 1 :]] for row in rows if dtype in row[column]]


def _asked_for(request: opreg.Request) -> tuple[str, str | None]:
    """A record's attribute that names a dtype: as such, in words, or by the protocol's number."""
    for name in _DTYPE_ATTRS if request.impl.signature else ():
        value = request.attrs.get(name)
        if type(value) is int:
            return name, request.options["generation"].dtype_name(value)
        if isinstance(value, str):
            with suppress(ValueError):
                return name, opreg.dtype_name(value)
    return "", None


def _tied_dtype(request: opreg.Request, output: int) -> str | None:
    """A record that has a set for each tensor writes a type variable as the same set on several of them.

    One input with the index dtypes, such as a shape or an axis, says nothing of an output that has them too.
    """
    if not request.impl.signature or request.op.name in _UNTIED_OPS:
        return None
    columns = [set(dtypes) for dtypes, _ in request.impl.patterns[0].columns]
    own = columns[len(request.op.inputs) + output]
    peers = {(at, dtype) for at, dtype in _given(request) if columns[at] == own}
    dtypes = {dtype for _, dtype in peers}
    return dtypes.pop() if len(own) > 1 and len(dtypes) == 1 and (len(peers) > 1 or own != _INDEX_DTYPES) else None
