"""What every format is read into: one implementation with its own ports, attributes and rows."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from attrs import define, field

import opreg
from opreg_formats.readers import words
from opreg_formats.vocabulary import MAX_ROWS

Facts = dict[str, Any]
Cell = tuple[str | None, str]  # a dtype of None is any of its slot's; an empty dtype or format is left open
PARAM_TYPES = ("required", "optional", "dynamic")
MAX_SLOTS = 1024  # inputs, outputs or attributes
_MAX_UNKNOWN = 100  # in one list; a suggestion for each takes time


class Unreadable(ValueError):
    """Nothing sound is left of a record."""


@define
class Slot:
    """An input or an output."""

    name: str
    optional: bool = False
    variadic: bool = False
    dtypes: list[str] | None = None  # where they are a set, and not a column of the rows
    inplace: str | None = None
    type: str | None = None  # in place of a variable of its own
    facts: Facts = field(factory=dict)


@define
class Column:
    """What one slot lists. An item is None where it could not be read."""

    line: int
    dtypes: Sequence[str | None] | None  # None: the slot has a set of them
    formats: Sequence[str | None]
    formats_are_a_set: bool = False

    @property
    def is_blank(self) -> bool:
        return self.dtypes == [""] and self.formats == [""]


@define
class Record:
    source: opreg.Source
    line: int
    name: str
    backend: str = ""
    target: str | None = None
    pattern: str | None = None
    aliases: list[str] = field(factory=list)
    inputs: list[Slot] = field(factory=list)
    outputs: list[Slot] = field(factory=list)
    attrs: dict[str, dict[str, Any]] = field(factory=dict)
    rows: list[list[Cell]] = field(factory=list)
    facts: Facts = field(factory=dict)

    @property
    def slots(self) -> list[Slot]:
        return self.inputs + self.outputs

    def flaw(self, message: str, line: int = 0) -> None:
        self.source.flaw(f"{self.name[:200]}: {message}", line or self.line)

    def note(self, message: str, line: int = 0) -> None:
        self.source.note(f"{self.name[:200]}: {message}", line or self.line)

    def add_slot(self, side: str, name: Any, kind: Any, line: int = 0) -> Slot:
        """`side` is input or output, and `kind` one of PARAM_TYPES or None."""
        slots = self.inputs if side == "input" else self.outputs
        kind = self.param_type(kind, f"{side} {name}", line, PARAM_TYPES)
        name = self._identifier(side, name, [slot.name for slot in slots], line)
        slots.append(Slot(name, optional=kind == "optional", variadic=kind == "dynamic"))
        return slots[-1]

    def param_type(self, kind: Any, owner: str, line: int, known: Sequence[str] = PARAM_TYPES[:2]) -> str | None:
        if kind is None or str(kind).strip().lower() in known:
            return kind and str(kind).strip().lower()
        hint = opreg.suggest(kind, known)
        self.flaw(f"the parameter type {opreg.brief(kind)} of {owner} is read as required{hint}", line)
        return "required"

    def add_attr(self, name: Any, type_: Any, required: bool, default: Any, line: int = 0) -> dict[str, Any]:
        """`default` is a value, its text, or None. Returns the attribute in our YAML's keys."""
        name = self._identifier("attribute", name, self.attrs, line)
        attr: dict[str, Any] = {"type": "any", "default": None, "required": required, "facts": {}}
        try:
            attr["type"] = words.attr_type(type_)
        except ValueError as error:
            self.flaw(f"attribute {name} is read as taking any value: {error}", line)
        try:
            attr["default"] = words.default(attr["type"], default)
        except ValueError as error:
            self.flaw(f"the default of {name} has the wrong type and is left out: {error}", line)
        self.attrs[name] = attr
        return attr

    def _identifier(self, what: str, given: Any, taken: Collection[str], line: int) -> str:
        if len(taken) >= MAX_SLOTS:
            raise Unreadable(f"it has more than {MAX_SLOTS} {what}s")
        name = given.strip() if isinstance(given, str) else ""
        if not name.isidentifier():
            name = re.sub(r"(?a)\W|^(?=\d)", "_", name) or f"{what}{len(taken)}"
            why = f"{opreg.brief(given)} is no name for an {what}" if given else f"an {what} has no name"
            self.flaw(f"{why}; it is called {name}", line)
        if name in taken:
            first, others = name, set(taken)
            name = next(other for count in itertools.count(2) if (other := f"{first}_{count}") not in others)
            self.flaw(f"the {what} name {first} is repeated; the later one is called {name}", line)
        return name

    def read_all(self, read: Callable[[Any], str], items: Sequence[Any], owner: str, line: int) -> list[str | None]:
        """Dtypes or formats, with None for each that is reported as unknown."""
        results: list[str | None] = []
        errors: dict[str, None] = {}
        for item in items:
            try:
                results.append(read(item))
            except ValueError as error:
                results.append(None)
                errors[str(error)] = None
                if len(errors) > _MAX_UNKNOWN:
                    raise Unreadable(f"{owner} has more than {_MAX_UNKNOWN} unknown dtypes or formats") from None
        for message in errors:
            self.flaw(f"rows are left out for {owner}: {message}", line)
        return results

    def add_columns(self, columns: Sequence[Column]) -> None:
        """Item k of every list makes row k, and a list of one item stands for all rows. Sets multiply the rows."""
        lists = [(column.dtypes, "dtypes", at) for at, column in enumerate(columns) if column.dtypes is not None]
        lists += [(one.formats, "formats", at) for at, one in enumerate(columns) if not one.formats_are_a_set]
        lengths = [len(items) for items, _, _ in lists if len(items) != 1] or [1]
        count, usual = min(lengths), max(set(lengths), key=lambda length: (lengths.count(length), length))
        for items, what, at in lists:
            if len(items) not in (1, usual):
                lists_so_many = f"{self.slots[at].name} lists {len(items)} {what} where others list {usual}"
                self.flaw(f"ragged columns: {lists_so_many}; the first {count} rows are kept", columns[at].line)
        sets = [list(dict.fromkeys(column.formats)) if column.formats_are_a_set else [""] for column in columns]
        if math.prod(map(len, sets)) * count * len(columns) > max(MAX_ROWS * 16, count * len(columns)):
            raise Unreadable("its sets of formats make too many rows")
        for number, chosen in itertools.product(range(count), itertools.product(*sets)):
            row: list[Cell] = []
            for column, format_of_set in zip(columns, chosen, strict=True):
                dtype = None if column.dtypes is None else column.dtypes[number % len(column.dtypes)]
                format = format_of_set if column.formats_are_a_set else column.formats[number % len(column.formats)]
                if format is not None and (dtype is not None or column.dtypes is None):
                    row.append((dtype, format))
            if len(row) == len(columns) and all(slot.dtypes != [] for slot in self.slots):
                self.rows.append(row)

    def refer_by_name(self) -> None:
        """An output that has an input's name is that input, updated in place."""
        names = {slot.name for slot in self.inputs}
        for slot in self.outputs:
            slot.inplace = slot.name if slot.name in names else None
