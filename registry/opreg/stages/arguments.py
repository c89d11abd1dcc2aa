"""Matches what a caller passes to an op's ports and attributes."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

from opreg.errors import ArgumentError, brief, plural, suggest
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import Cast
from opreg.model.spec import MAX_VALUE_SIZE, TensorSpec
from opreg.stages.dtypes import LITERALS


class Narrowing(NamedTuple):
    """What `Op.using` has said."""

    backend: str | None = None
    target: str = "cpu"
    casts: Cast = Cast.NONE
    outputs: int | None = None


class Arguments(NamedTuple):
    inputs: tuple[TensorSpec | None, ...]  # per tensor
    ports: tuple[Port, ...]  # per tensor: a variadic port is repeated
    attrs: Mapping[str, Any]

    def __str__(self) -> str:
        pairs = zip(self.ports, self.inputs, strict=True)
        return ", ".join(f"{port.name}: {spec}" for port, spec in pairs if spec) or "no inputs"


class Binder:
    """Binds arguments for one op."""

    def __init__(self, op: OpDef) -> None:
        self._op = op
        self._inputs = op.inputs
        self._variadic = [at for at, port in enumerate(op.inputs) if port.variadic]
        self._attrs = {name: attr for attr in op.attrs for name in (attr.name, *attr.aliases)}
        self._defaults = MappingProxyType({attr.name: attr.default for attr in op.attrs})
        self._required = [attr.name for attr in op.attrs if attr.required]

    def with_defaults(self, attrs: Mapping[str, Any]) -> "Binder":
        binder = Binder(self._op)
        binder._defaults, binder._required = MappingProxyType(attrs), []
        return binder

    def bind(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> Arguments:
        values, ports = self.flatten(values)
        attrs = self.attrs(keywords)
        return Arguments(self.specs(values, ports, attrs), ports, attrs)

    def flatten(self, values: Sequence[Any]) -> tuple[Sequence[Any], tuple[Port, ...]]:
        """A value per tensor, None for each absent one, and the port that each belongs to."""
        ports = self._inputs
        if not self._variadic and len(values) == len(ports):
            return values, ports
        if len(self._variadic) == 1 and not any(map(_is_group, values)):
            at = self._variadic[0]
            end = at + max(len(values) - len(ports) + 1, len(values) > at)
            values = [*values[:at], values[at:end], *values[end:]] if len(values) > at else values
        if len(values) > len(ports):
            names = ", ".join(port.name for port in ports)
            raise self._error(f"takes {plural(len(ports), 'input')} ({names}), but was given {len(values)}")
        flat: list[Any] = []
        owners: list[Port] = []
        for port, value in zip(ports, [*values, *[None] * len(ports)], strict=False):
            group = [value]
            if port.variadic:
                group = [] if value is None else list(value) if isinstance(value, list | tuple) else group
                if not (group or port.optional) or any(member is None for member in group):
                    raise self._error(f"needs one or more tensors for {port.name}, none of them None")
            flat += group
            owners += [port] * len(group)
        return flat, tuple(owners)

    def specs(
        self, values: Sequence[Any], ports: tuple[Port, ...], attrs: Mapping[str, Any]
    ) -> tuple[TensorSpec | None, ...]:
        for value in values:
            if type(value) is not TensorSpec or value.value is not None:
                break
        else:
            return tuple(values)
        specs = [
            value if type(value) in LITERALS else self._spec(value, port)
            for value, port in zip(values, ports, strict=True)
        ]
        if any(type(value) in LITERALS for value in values):
            from opreg.stages.literals import literal_arrays  # needs NumPy, which a query otherwise does not

            for at, array in literal_arrays(self._op, specs, ports, attrs).items():
                specs[at] = self._spec(array, ports[at])
        return tuple(specs)

    def _spec(self, value: Any, port: Port) -> TensorSpec | None:
        if value is None:
            if not port.optional:
                raise self._error(f"needs its input {port}")
            return None
        if isinstance(value, str) and "string" in self._op.signature.types.get(port.type.dtype, [port.type.dtype]):
            with suppress(ArgumentError):
                return TensorSpec.parse(value)
            return TensorSpec("string", (), value=str(value))
        try:
            spec = TensorSpec.of(value)
            is_read = port.name in self._op.signature.value_inputs or (spec.dtype, spec.shape) == ("string", ())
            if is_read != (spec.value is not None):
                spec = TensorSpec(spec.dtype, spec.shape, spec.format, _content(value, spec) if is_read else None)
            return spec
        except ArgumentError as error:
            raise self._error(f"cannot take this as {port.name}: {error}") from None

    def attrs(self, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        """Every attribute's value, under its own name and in declared order."""
        if not keywords and not self._required:
            return self._defaults
        given: dict[str, Any] = {}
        for key, value in keywords.items():
            attr = self._attrs.get(key)
            if attr is None:
                is_input = any(port.name == key for port in self._inputs)
                hint = "; inputs go by position" if is_input else suggest(key, self._attrs)
                raise self._error(f"has no attribute {brief(key)}{hint}")
            if attr.name in given:
                raise self._error(f"was given {attr.name} twice, once by an alias")
            try:
                given[attr.name] = attr.accept(value)
            except ValueError as error:
                raise self._error(f"cannot take this as {key}: {error}") from None
        if missing := [name for name in self._required if name not in given]:
            raise self._error(f"needs a value for {' and '.join(missing)}")
        return self._defaults | given

    def _error(self, message: str) -> ArgumentError:
        return ArgumentError(f"{self._op.label} {message}")


def _content(value: Any, spec: TensorSpec) -> Any:
    """An array's elements; None for a spec, and for a framework's tensor that is traced or on a device."""
    if not hasattr(value, "__array__") or not spec.is_static:
        return None
    if math.prod(value.shape) > MAX_VALUE_SIZE:
        raise ArgumentError(f"the rule reads its value, so it has at most {MAX_VALUE_SIZE} elements; it is {spec}")
    with suppress(Exception):
        content = value.__array__().tolist()
        return None if isinstance(content, bytes) else content
    return None


def _is_group(value: Any) -> bool:
    """A list of tensors, as against a tensor written as a list of numbers."""
    return isinstance(value, list | tuple) and (not value or isinstance(value[0], str) or hasattr(value[0], "shape"))
