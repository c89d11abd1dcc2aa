"""An op as plain data, for `--json` and the HTML catalogue."""

from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

from opreg.catalog.summary import Summary
from opreg.model.definition import OPEN, Attr, Cell, Domain, Impl, OpDef, Port, Signature
from opreg.model.dtypes import DTYPES, FAMILIES

MAX_EXPANDED = 64  # a pattern of more rows is shown as one, with several dtypes in a cell


def summary_data(op: Summary) -> dict[str, Any]:
    return {"name": op.name, "namespace": op.namespace, "backends": op.backends, "doc": op.doc, "location": op.location}


def op_data(op: OpDef, max_rows: int) -> dict[str, Any]:
    return {
        "name": op.name,
        "namespace": op.namespace,
        "backends": list(dict.fromkeys(impl.backend for impl in op.impls)),
        "doc": op.doc,
        "location": str(op.location),
        "aliases": op.aliases,
        **_signature_data(op.signature),
        "grad": op.grad,
        "test": domain_data(op.test),
        "impls": [_impl_data(impl, max_rows) for impl in op.impls],
    }


def domain_data(domain: Domain) -> dict[str, Any]:
    """In our YAML's keys, without those that say nothing."""
    examples = [{"inputs": example.inputs, "attrs": example.attrs} for example in domain.examples]
    fields = {
        "values": {name: list(map(str, bounds)) for name, bounds in domain.values.items()},
        "where": list(map(str, domain.where)),
        "examples": [{key: value for key, value in example.items() if value} for example in examples],
    }
    tolerance = {} if domain.tolerance == 1 else {"tolerance": domain.tolerance}
    return {key: value for key, value in fields.items() if value} | tolerance


def _signature_data(signature: Signature) -> dict[str, Any]:
    return {
        "types": signature.types,
        "inputs": list(map(_port_data, signature.inputs)),
        "outputs": list(map(_port_data, signature.outputs)),
        "attrs": list(map(_attr_data, signature.attrs)),
        "requires": list(map(str, signature.requires)),
    }


def _port_data(port: Port) -> dict[str, Any]:
    keys = ("optional", "variadic", "inplace", "doc", "facts")
    return {"name": port.name, "type": str(port.type)} | {key: getattr(port, key) for key in keys}


def _attr_data(attr: Attr) -> dict[str, Any]:
    keys = ("name", "type", "required", "default", "choices", "codes", "aliases", "doc", "facts")
    return {key: getattr(attr, key) for key in keys}


def _impl_data(impl: Impl, max_rows: int) -> dict[str, Any]:
    """With more than `max_rows`, `rows` is None and `patterns` has each port's dtypes and format."""
    keys = ("backend", "target", "priority", "reference", "pattern", "options", "facts")
    data = {key: getattr(impl, key) for key in keys}
    data |= {"location": str(impl.location), "signature": impl.signature and _signature_data(impl.signature)}
    if sum(map(len, impl.patterns)) <= max_rows:
        return data | {"rows": impl.rows}
    return data | {"rows": None, "patterns": [pattern.columns for pattern in impl.patterns]}


def statements(op: OpDef) -> list[str]:
    """What the signature's one line leaves out."""
    signature = op.signature
    parts: list[Port | Attr] = [*signature.ports, *op.attrs]
    lines = [f"{variable}: {dtypes_text(dtypes, ', ')}" for variable, dtypes in signature.types.items()]
    lines += [f"requires {condition}" for condition in signature.requires]
    lines += [f"{port.name} overwrites {port.inplace}" for port in op.outputs if port.inplace]
    lines += [f"{attr.name} is one of: {', '.join(map(str, attr.choices))}" for attr in op.attrs if attr.choices]
    lines += [f"{attr.name} has the codes {_settings_text(attr.codes)}" for attr in op.attrs if attr.codes]
    lines += [f"{part.name}: {part.doc}" for part in parts if part.doc]
    lines += [f"{attr.name} is also called {', '.join(attr.aliases)}" for attr in op.attrs if attr.aliases]
    lines += [f"also called {', '.join(op.aliases)}"] if op.aliases else []
    lines += [f"its backward op is {op.grad}"] if op.grad else []
    return [*lines, f"defined at {op.location}"]


def impl_statements(op: OpDef, impl: Impl) -> list[str]:
    own = impl.signature
    lines = [str(own)] if own and str(own) != str(op.signature) else []
    if facts := flat_facts(impl.facts):
        lines.append(_settings_text(facts))
    parts: list[Port | Attr] = [*own.ports, *own.attrs] if own else []
    owners: dict[str, list[str]] = {}
    for part in parts:
        owners.setdefault(_settings_text(flat_facts(part.facts)), []).append(part.name)
    lines += [f"{', '.join(names)}: {text}" for text, names in owners.items() if text]
    if own or impl.location.file != op.location.file:
        lines.append(f"from {impl.location}")
    return lines


def impl_title(impl: Impl) -> str:
    settings = {**impl.options, "target": impl.target, "priority": impl.priority or None, "pattern": impl.pattern}
    settings["reference"] = "true" if impl.reference else None
    return "  ".join([impl.backend, *(f"{key}: {value}" for key, value in settings.items() if value is not None)])


def _settings_text(facts: Mapping[Any, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in facts.items())


def flat_facts(facts: Any, prefix: str = "") -> dict[str, Any]:
    """By dotted key. One that starts with _ only records how a file spelt something, and is left out."""
    flat: dict[str, Any] = {}
    for key, value in facts.items():
        if not str(key).startswith("_") or prefix:
            flat |= flat_facts(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def row_texts(impl: Impl, limit: int) -> list[list[str]]:
    """The first rows, for a table."""
    rows = chain.from_iterable(
        (list(map(str, row)) for row in pattern) if len(pattern) <= MAX_EXPANDED else [_wide_row(pattern.columns)]
        for pattern in impl.patterns
    )
    return list(islice(rows, limit))


def _wide_row(columns: tuple[tuple[tuple[str, ...], str], ...]) -> list[str]:
    return [str(Cell(dtypes_text(dtypes, "|"), format)) for dtypes, format in columns]


def dtypes_text(dtypes: tuple[str, ...], separator: str) -> str:
    return "any" if set(dtypes) == set(FAMILIES["any"]) else separator.join(dtypes)


def matrix(ops: list[Summary]) -> tuple[list[str], list[tuple[str, str, set[str]]]]:
    """The dtypes that occur, and for each op and backend those that its rows have."""
    lines = []
    for op in ops:
        by_backend: dict[str, set[str]] = {}
        for support in op.support:
            by_backend.setdefault(support.backend, set()).add(support.dtype)
        by_backend = by_backend or {"": set()}  # an op with no implementation still has a line
        lines += [(op.label, backend, dtypes - {OPEN}) for backend, dtypes in by_backend.items()]
    used = set[str]().union(*(dtypes for _, _, dtypes in lines))
    return [dtype for dtype in DTYPES if dtype in used], lines
