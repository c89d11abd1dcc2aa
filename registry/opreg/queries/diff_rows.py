"""Which rows of one implementation no other has. Ports go by position, and one that only one side has is ignored."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from opreg.model.definition import Cell, Impl, OpDef, RowPattern

Row = tuple[Cell, ...]
MAX_COMPARED = 4096  # rows of one pattern; past that, each dtype is tried once


class Rows:
    def __init__(self, op: OpDef, impl: Impl) -> None:
        signature = op.signature_of(impl)
        self.patterns, self.counts = impl.patterns, (len(signature.inputs), len(signature.outputs))
        self._narrow: dict[tuple[int, ...], set[Row]] = {}

    def missing_from(self, others: Sequence["Rows"]) -> tuple[tuple[str, ...], bool]:
        """The rows as text, and whether those are all."""
        missing: dict[str, None] = {}
        is_all = True
        for pattern in self.patterns:
            if any(other.counts == self.counts and _shape(pattern) in other._shapes for other in others):
                continue
            is_all &= len(pattern) <= MAX_COMPARED
            for row in _sample(pattern):
                if not any(other._has(row, self.counts) for other in others):
                    missing[f"({', '.join(map(str, row))})"] = None
        return tuple(missing), is_all

    @cached_property
    def _shapes(self) -> set[object]:
        return set(map(_shape, self.patterns))

    @cached_property
    def _wide(self) -> list[RowPattern]:
        return [pattern for pattern in self.patterns if len(pattern) > 1]

    def _has(self, row: Row, counts: tuple[int, int]) -> bool:
        inputs, outputs = map(min, counts, self.counts)
        own = (*range(inputs), *range(self.counts[0], self.counts[0] + outputs))
        cells = row[:inputs] + row[counts[0] : counts[0] + outputs]
        if own not in self._narrow:
            single = (row for pattern in self.patterns if len(pattern) == 1 for row in pattern)
            self._narrow[own] = {tuple(row[at] for at in own) for row in single}
        return cells in self._narrow[own] or any(_fits(pattern, own, cells) for pattern in self._wide)


def _shape(pattern: RowPattern) -> object:
    """Equal for patterns that have the same rows, whatever their variables are called."""
    if len(pattern) == 1:
        return pattern.columns
    variables = [cell.dtype for cell in pattern.cells]
    return tuple((frozenset(dtypes), format) for dtypes, format in pattern.columns), *map(variables.index, variables)


def _fits(pattern: RowPattern, positions: Sequence[int], cells: Row) -> bool:
    chosen: dict[str, str] = {}
    for at, (dtype, format) in zip(positions, cells, strict=True):
        variable, own_format = pattern.cells[at]
        if format != own_format or dtype not in pattern.types[variable] or chosen.setdefault(variable, dtype) != dtype:
            return False
    return True


def _sample(pattern: RowPattern) -> Iterator[Row]:
    if len(pattern) <= MAX_COMPARED:
        yield from pattern
        return
    first = {variable: dtypes[:1] for variable, dtypes in pattern.types.items()}
    for variable, dtypes in pattern.types.items():
        yield from RowPattern(pattern.cells, first | {variable: dtypes})
