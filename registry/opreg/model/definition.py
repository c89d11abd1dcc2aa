"""An op's definition: its signature, and the implementations attached to it."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import field, frozen

from opreg.errors import Location, OpregError, brief, suggest
from opreg.model.formats import ND
from opreg.model.values import as_value
from opreg.shapes.syntax import Expression, TensorType, expressions_of

if TYPE_CHECKING:
    from opreg.shapes.rule import Rule

USER = "user"  # the namespace of whatever names no other
MAX_LISTED_ROWS = 100_000
OPEN = ""  # a dtype or format that a record's row leaves to its backend

# What a record says beyond our model, such as a kernel's name: plain data that the core only carries.
Facts = Mapping[str, Any]
NO_FACTS: Facts = {}


def label_of(namespace: str, name: str) -> str:
    """The shortest name that always finds an op."""
    return name if namespace == USER else f"{namespace}::{name}"


def _comparable(value: Any) -> Any:
    """What decides whether two registrations are the same.

    A module that is imported again makes new function objects, so functions go by their code.
    """
    if isinstance(value, FunctionType):
        # A closure's own functions go by their code alone: they may refer back to this one.
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        captured = [cell.__code__ if isinstance(cell, FunctionType) else _comparable(cell) for cell in cells]
        defaults = _comparable([value.__defaults__, value.__kwdefaults__])
        return value.__code__, value.__code__.co_filename, tuple(captured), defaults
    if isinstance(value, partial):
        return _comparable([value.func, value.args, value.keywords])
    if isinstance(value, Mapping):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_comparable, value))
    return repr(value) if isinstance(value, str | int | float | Path | None) else id(value)


@frozen
class Port:
    """An input or an output."""

    name: str
    type: TensorType
    location: Location = field(eq=False, repr=False)
    optional: bool = False
    variadic: bool = False
    inplace: str | None = None  # of an output: the input that it overwrites
    count: Expression | None = None  # of a variadic output: how many tensors it has
    doc: str = ""
    facts: Facts = field(default=NO_FACTS, hash=False, repr=False)

    def __str__(self) -> str:
        return f"{'*' if self.variadic else ''}{self.name}{'?' if self.optional else ''}: {self.type}"


@frozen
class Attr:
    """An attribute: a value that is given by keyword and is no tensor."""

    name: str
    type: str
    location: Location = field(eq=False, repr=False)
    required: bool = True
    default: Any = field(default=None, eq=_comparable)
    choices: tuple[Any, ...] = ()
    aliases: tuple[str, ...] = ()
    doc: str = ""
    facts: Facts = field(default=NO_FACTS, hash=False, repr=False)
    codes: Mapping[int, Any] = field(factory=dict, hash=False)  # numbers that a caller may give in place of values

    def accept(self, value: Any) -> Any:
        """The value as implementations get it. Raises ValueError if this attribute cannot have it."""
        if value is None and not self.required and self.default is None:
            return None
        if self.codes and isinstance(value, Integral) and not isinstance(value, bool):
            if int(value) not in self.codes:
                known = ", ".join(f"{code} ({meaning})" for code, meaning in self.codes.items())
                raise ValueError(f"{value} is not among its codes: {known}")
            value = self.codes[int(value)]
        value = as_value(self.type, value)
        if self.choices and value not in self.choices:
            raise ValueError(f"{brief(value)} is not among its choices{suggest(value, map(str, self.choices))}")
        return value

    def __str__(self) -> str:
        return f"{self.name}: {self.type}" + ("" if self.required else f" = {self.default!r}")


@frozen
class Signature:
    """What an op takes and gives."""

    types: Mapping[str, tuple[str, ...]] = field(hash=False)  # type variable -> its dtypes
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[Attr, ...]
    requires: tuple[Expression, ...]

    @property
    def ports(self) -> tuple[Port, ...]:
        return self.inputs + self.outputs

    @cached_property
    def rule(self) -> "Rule":
        """Compiled on first use, so that loading a definition costs no more than reading it."""
        from opreg.shapes.rule import Rule

        return Rule(self.inputs, self.outputs, [attr.name for attr in self.attrs], self.requires)

    @cached_property
    def value_inputs(self) -> frozenset[str]:
        """The inputs whose value the rule reads."""
        return frozenset(name for expression in expressions_of(self.ports, self.requires) for name in expression.values)

    def __str__(self) -> str:
        inputs = ", ".join(map(str, (*self.inputs, *self.attrs)))
        return f"({inputs}) -> ({', '.join(map(str, self.outputs))})"


class Cell(NamedTuple):
    """One port's dtype and format in a row."""

    dtype: str
    format: str

    def __str__(self) -> str:
        return (self.dtype or "?") + ("" if self.format == ND else f"@{self.format or '?'}")


@frozen
class RowPattern:
    """A set of rows: one format per port, with every combination of its type variables' dtypes.

    Selection works on patterns, since the rows of a few variables can run to millions.
    """

    cells: tuple[Cell, ...]  # each dtype is a key of `types`
    types: Mapping[str, tuple[str, ...]] = field(hash=False)

    @property
    def columns(self) -> tuple[tuple[tuple[str, ...], str], ...]:
        """Each port's dtypes, with its format."""
        return tuple([(self.types[variable], format) for variable, format in self.cells])

    def tied(self) -> "RowPattern":
        """Only the rows in which variables with the same dtypes agree. Each port still has all of its dtypes."""
        firsts: dict[frozenset[str], str] = {}
        same = {name: firsts.setdefault(frozenset(dtypes), name) for name, dtypes in self.types.items()}
        cells = tuple(Cell(same[variable], format) for variable, format in self.cells)
        return RowPattern(cells, {name: self.types[name] for name in firsts.values()})

    def __len__(self) -> int:
        return min(math.prod(map(len, self.types.values())), MAX_LISTED_ROWS + 1)

    def __iter__(self) -> Iterator[tuple[Cell, ...]]:
        for dtypes in itertools.product(*self.types.values()):
            chosen = dict(zip(self.types, dtypes, strict=True))
            yield tuple(Cell(chosen[cell.dtype], cell.format) for cell in self.cells)


@frozen
class Impl:
    """One backend's implementation of an op."""

    backend: str
    types: Mapping[str, tuple[str, ...]] = field(hash=False)  # the op's, narrowed
    patterns: tuple[RowPattern, ...]
    lists_formats: bool  # if not, the backend's hook may replace `patterns`
    pattern: str | None
    target: str | None  # None: wherever the backend runs
    priority: int
    options: Mapping[str, Any] = field(eq=_comparable)
    folder: Path  # what relative paths in the options start from
    location: Location = field(eq=False, repr=False)
    option_locations: Mapping[str, tuple[Location, Location]] = field(eq=False, repr=False)  # of key and value
    signature: Signature | None = None  # a record's own ports and attributes, which its rows go by
    facts: Facts = field(default=NO_FACTS, hash=False, repr=False)
    reference: bool = False  # `opreg test` holds the others to this one's values

    @property
    def rows(self) -> tuple[tuple[Cell, ...], ...]:
        """Each supported combination: a (dtype, format) per input, then per output."""
        patterns = self.patterns
        if sum(map(len, patterns)) > MAX_LISTED_ROWS:
            problem = f"{self.location}: more than {MAX_LISTED_ROWS} rows are too many to list"
            patterns = tuple(pattern.tied() for pattern in patterns)
            if sum(map(len, patterns)) > MAX_LISTED_ROWS:
                raise OpregError(f"{problem}; see .patterns")
            warnings.warn(f"{problem}, so ports with the same dtypes agree in these; .patterns has all", stacklevel=2)
        return tuple(dict.fromkeys(itertools.chain.from_iterable(patterns)))


@frozen
class FunctionRef:
    """A Python function that a definition names, as `file.py:name` or `package.module:name`, or holds."""

    target: Any = field(eq=_comparable)
    folder: Path
    location: Location = field(eq=False, repr=False)


@frozen
class Example:
    """A call that `opreg test` always makes. An input is a spec's text, a number, a list or None."""

    inputs: tuple[Any, ...] = field(eq=_comparable)
    attrs: Mapping[str, Any] = field(eq=_comparable)
    location: Location = field(eq=False, repr=False)


@frozen
class Domain:
    """What `opreg test` may draw, where that is less than the signature allows."""

    values: Mapping[str, tuple[Expression, Expression]] = field(factory=dict, hash=False)  # least and greatest
    where: tuple[Expression, ...] = ()
    examples: tuple[Example, ...] = ()
    tolerance: float = 1.0  # a factor on that of the dtype


@frozen
class OpDef:
    """An op, as its author defined it."""

    name: str
    namespace: str
    signature: Signature
    location: Location = field(eq=False, repr=False)
    impls: tuple[Impl, ...] = ()
    infer: FunctionRef | None = None
    aliases: tuple[str, ...] = ()
    doc: str = ""
    is_derived: bool = False  # no author wrote the signature: it is made from those of its records
    grad: str | None = None  # the name of its backward op
    test: Domain = Domain()
    grad_location: Location | None = field(default=None, eq=False, repr=False)
    is_bundled: bool = field(default=False, eq=False)  # so it joins an op of the same signature, and does not clash

    def signature_of(self, impl: Impl) -> Signature:
        return impl.signature or self.signature

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}::{self.name}"

    @property
    def label(self) -> str:
        return label_of(self.namespace, self.name)

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.signature.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.signature.outputs

    @property
    def attrs(self) -> tuple[Attr, ...]:
        return self.signature.attrs
