"""Finds the rows and records that selection would never take."""

from collections.abc import Iterator

from opreg.errors import Mistake
from opreg.model.definition import Impl, OpDef, RowPattern
from opreg.reading.rows import is_open

_MAX_NAMED = 5  # rows in one message
_MAX_WIDE_ROWS = 64  # with several dtypes each, that later rows are compared with


def check_repeats(op: OpDef) -> Iterator[Mistake]:
    earlier: dict[tuple[object, ...], Impl] = {}
    for impl in op.impls:
        if impl.signature:
            key = (impl.location.file, impl.backend, impl.target, repr(impl.facts), impl.signature, impl.patterns)
            if (first := earlier.setdefault(key, impl)) is not impl and first == impl:
                yield Mistake(impl.location, f"{op.label}: a duplicate of the record on line {first.location.line}")


def check_rows(op: OpDef, impl: Impl, notes: list[Mistake]) -> Iterator[Mistake]:
    def report(what: str, pairs: list[str]) -> Mistake:
        more = f" and {len(pairs) - _MAX_NAMED} more" if len(pairs) > _MAX_NAMED else ""
        return Mistake(impl.location, f"{op.label} ({impl.backend}): {what}: {', '.join(pairs[:_MAX_NAMED])}{more}")

    signature = op.signature_of(impl)
    duplicates, covered = [], []
    same_inputs: dict[bool, list[str]] = {False: [], True: []}  # by whether anything could choose between them
    by_cells: dict[object, int] = {}
    by_inputs: dict[object, int] = {}
    wide: dict[int, RowPattern] = {}
    for number, row in enumerate(impl.patterns, 1):
        columns = row.columns
        if (first := by_cells.setdefault(columns, number)) != number:
            duplicates.append(f"row {number} repeats row {first}")
        elif first := next((at for at, other in wide.items() if _covers(other, row)), 0):
            covered.append(f"row {number} is within row {first}")
        elif not is_open(row) and (first := by_inputs.setdefault(columns[: len(signature.inputs)], number)) != number:
            same_inputs[_may_choose(op, impl, row, impl.patterns[first - 1])].append(
                f"row {number} has the inputs of row {first}"
            )
        if len(row) > 1 and len(wide) < _MAX_WIDE_ROWS:
            wide[number] = row
    if duplicates:
        yield report("duplicate rows", duplicates)
    if covered:
        yield report("unreachable rows", covered)
    if same_inputs[True]:
        notes.append(report("rows that are unreachable unless an attribute decides the outputs", same_inputs[True]))
    if same_inputs[False]:
        yield report("unreachable rows, since no attribute decides between their outputs", same_inputs[False])
    if impl.signature and not op.is_derived and (refused := list(_refused(op, impl))):
        yield report(f"unreachable rows, whose dtypes the definition at {op.location} does not take", refused)


def _covers(wide: RowPattern, row: RowPattern) -> bool:
    pairs = zip(wide.columns, row.columns, strict=True)
    return all(format == own_format and set(own) <= set(dtypes) for (dtypes, format), (own, own_format) in pairs)


def _may_choose(op: OpDef, impl: Impl, row: RowPattern, other: RowPattern) -> bool:
    """Between two rows with the same inputs. A record does not say what its attributes are for, nor list them all."""
    attrs = op.signature_of(impl).attrs
    if [dtypes for dtypes, _ in row.columns] == [dtypes for dtypes, _ in other.columns]:
        return impl.signature is not None and any("format" in attr.name.lower() for attr in attrs)
    return op.infer is not None or any(impl.signature or attr.type == "dtype" for attr in attrs)


def _refused(op: OpDef, impl: Impl) -> Iterator[str]:
    assert impl.signature
    if any(port.variadic for port in (*op.inputs, *impl.signature.inputs)):
        return
    allowed = [op.signature.types.get(port.type.dtype) for port in op.inputs[: len(impl.signature.inputs)]]
    for number, row in enumerate(impl.patterns, 1):
        pairs = zip(allowed, row.columns, strict=False)
        if any(taken and dtypes[0] and set(taken).isdisjoint(dtypes) for taken, (dtypes, _) in pairs):
            yield f"row {number}"
