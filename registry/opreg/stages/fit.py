"""Fits a call's tensors to a row: which dtypes and formats it would take, and what that costs."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen

from opreg import layouts
from opreg.errors import ArgumentError
from opreg.model.definition import OPEN, Cell, OpDef, Port, RowPattern
from opreg.model.dtypes import Cast, cast_between, cast_cost, nearest_dtype
from opreg.model.formats import ND, same_layout
from opreg.model.spec import TensorSpec, trusted_spec
from opreg.reading.rows import is_open
from opreg.stages.arguments import Arguments
from opreg.stages.infer import Output

_LAYOUT_ATTRS = {"group": "groups", "groups": "groups", "input_size": "input_size", "hidden_size": "hidden_size"}


@frozen
class Conversion:
    """A cast or a change of layout that a call makes on the way to or from the kernel."""

    port: str
    source: TensorSpec
    target: TensorSpec

    def __str__(self) -> str:
        source, target = (Cell(spec.dtype, spec.format) for spec in (self.source, self.target))
        return f"{self.port} from {source} to {target}"


class Fit(NamedTuple):
    row: tuple[tuple[str, Cell], ...]  # by port name
    inputs: tuple[TensorSpec | None, ...]  # as the kernel gets them
    outputs: tuple[TensorSpec, ...]
    conversions: tuple[Conversion, ...]
    cast: Cast  # the boldest that it needs

    @property
    def layout_problem(self) -> str | None:
        """Worked out when asked for: it is half the cost of a fit, and most rows are never tried."""
        return next(filter(None, map(_layout_problem, self.conversions)), None)

    @property
    def cost(self) -> tuple[Cast, int, int]:
        distance = sum(cast_cost(step.source.dtype, step.target.dtype)[1] for step in self.conversions)
        return self.cast, len(self.conversions), distance

    @property
    def row_text(self) -> str:
        return f"({', '.join(f'{name}: {cell}' for name, cell in self.row)})"

    @property
    def casts_text(self) -> str:
        return ", ".join(
            f"{step.port} from {step.source.dtype} to {step.target.dtype}"
            for step in self.conversions
            if step.source.dtype != step.target.dtype
        )


def own_outputs(op: OpDef, outputs: Sequence[Output]) -> list[Output] | None:
    """The outputs on a record's own ports, by position. None if it lacks one that is certain to be made."""
    ports = list(op.outputs)
    if ports and ports[-1].variadic:
        ports += [ports[-1]] * (len(outputs) - len(ports))
    if any(output.shape is not None or not output.port.optional for output in outputs[len(ports) :]):
        return None
    known = [output._replace(port=port) for port, output in zip(ports, outputs, strict=False)]
    return known + [Output(port, None, None) for port in ports[len(known) :]]


def settled(pattern: RowPattern) -> RowPattern | None:
    """A row as it counts when its backend fills nothing in: an open format is the host's, an open dtype fits none."""
    if not is_open(pattern):
        return pattern
    if (OPEN,) in pattern.types.values():
        return None
    return RowPattern(tuple(Cell(dtype, format or ND) for dtype, format in pattern.cells), pattern.types)


def fit_row(op: OpDef, pattern: RowPattern, arguments: Arguments, outputs: Sequence[Output]) -> Fit:
    """The best fit among the pattern's rows. Its variables are independent, so each takes its nearest dtype."""
    given: dict[str, set[str]] = {}
    for port, spec in zip(arguments.ports, arguments.inputs, strict=True):
        if spec:
            given.setdefault(port.type.dtype, set()).add(spec.dtype)
    for output in outputs:
        if output.dtype:
            given.setdefault(output.port.type.dtype, set()).add(output.dtype)
    chosen = {
        name: options[0] if len(options) == 1 else nearest_dtype(given.get(name, ()), options)
        for name, options in pattern.types.items()
    }
    cells = [Cell(chosen[cell.dtype], cell.format) for cell in pattern.cells]
    row = tuple(zip([port.name for port in op.signature.ports], cells, strict=True))
    input_cells, output_cells = dict(row[: len(op.inputs)]), dict(row[len(op.inputs) :])

    conversions, cast = [], Cast.NONE
    inputs: list[TensorSpec | None] = []
    for port, spec in zip(arguments.ports, arguments.inputs, strict=True):
        dtype, format = input_cells[port.name]
        inputs.append(stored := spec and _stored(spec, input_cells[port.name], port, arguments))
        if spec and stored and (spec.dtype != dtype or not same_layout(spec.format, format, spec.shape)):
            conversions.append(Conversion(port.name, spec, stored))
            cast = max(cast, cast_between(spec.dtype, dtype))
    made = []
    for output in outputs:
        dtype, format = output_cells[output.port.name]
        wanted = output.spec(output.dtype or dtype)
        assert wanted
        made.append(stored := _stored(wanted, output_cells[output.port.name], output.port, arguments))
        if wanted.dtype != dtype or not same_layout(ND, format, wanted.shape):
            conversions.append(Conversion(output.port.name, stored, wanted))
            cast = max(cast, _output_cast(dtype, wanted.dtype))
    return Fit(row, tuple(inputs), tuple(made), tuple(conversions), cast)


def _stored(spec: TensorSpec, cell: Cell, port: Port, arguments: Arguments) -> TensorSpec:
    """The tensor in a row's dtype and format. A layout's options are the op's attributes of the same name."""
    if cell.format == ND:
        if spec.format == ND and spec.dtype == cell.dtype:
            return spec
        return trusted_spec(cell.dtype, spec.shape, value=spec.value)
    options = {
        option: arguments.attrs[name]
        for name, option in _LAYOUT_ATTRS.items()
        if type(arguments.attrs.get(name)) is int
    }
    options["reshape_type"] = port.facts.get("reshape_type")
    return trusted_spec(cell.dtype, spec.shape, cell.format, options, spec.value)


def _output_cast(computed: str, wanted: str) -> Cast:
    """A result that was computed in a wider dtype, and is then rounded to its own, has lost nothing."""
    back = cast_between(computed, wanted)
    return back if back is Cast.IMPOSSIBLE else min(back, cast_between(wanted, computed))


def _layout_problem(step: Conversion) -> str | None:
    if same_layout(step.source.format, step.target.format, step.source.shape):
        return None
    try:
        for spec in (step.source, step.target):
            layouts.check_convertible(spec.shape, spec.format, spec.dtype, **spec.layout_options)
    except ArgumentError as error:
        tensor = f"{step.port} ({step.source.dtype})"
        return f"cannot convert {tensor} from {step.source.format} to {step.target.format}; {error}"
    return None
