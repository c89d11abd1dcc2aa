"""Writes definitions as our YAML, such that reading it gives equal ones."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from opreg.errors import OpregError
from opreg.model.definition import Attr, Cell, FunctionRef, Impl, OpDef, Port, RowPattern, Signature
from opreg.model.dtypes import FAMILIES
from opreg.queries.describe import domain_data
from opreg.reading.rows import plain_row
from opreg.reading.yaml import TEXT_TAG, plain_scalar

_FAMILY_NAMES = {dtypes: name for name, dtypes in FAMILIES.items()}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """PyYAML quotes by YAML 1.1, where `1e-6` is text as it stands."""
    quote = None if plain_scalar(text) is text else "'"
    return dumper.represent_scalar(TEXT_TAG, text, "|" if "\n" in text else quote)


_Dumper.add_representer(str, _text)


def write_yaml(ops: Sequence[OpDef], folder: Path | None) -> str:
    """Paths are relative to `folder`, or absolute without one."""
    documents = [document for op in ops for document in documents_of(op, folder)]
    style: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "width": 10_000}
    try:
        text: str = yaml.dump_all(documents, Dumper=_Dumper, allow_unicode=True, **style)
        is_safe = text.replace("\n", "").isprintable()  # on a terminal; if not, all but ASCII is escaped
        return text if is_safe else yaml.dump_all(documents, Dumper=_Dumper, **style)
    except (UnicodeError, yaml.YAMLError) as error:
        raise OpregError(f"cannot write this as YAML: {error}") from None


def documents_of(op: OpDef, folder: Path | None) -> Iterator[dict[str, Any]]:
    head = _given({"op": op.label, "aliases": op.aliases, "doc": op.doc})
    impls = [_impl(op, impl, folder) for impl in op.impls]
    records = [impl for impl in impls if "signature" in impl]
    if op.is_derived and records:
        yield head | {"impls": records}
        if added := [impl for impl in impls if "signature" not in impl]:
            yield {"op": op.label, "impls": added}
    else:
        tail = {"infer": _function(op.infer, folder), "grad": op.grad, "impls": impls, "test": domain_data(op.test)}
        yield head | _signature(op.signature) | _given(tail)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _signature(signature: Signature) -> dict[str, Any]:
    sections = {
        "types": _types(signature.types),
        "inputs": {port.name: _port(port) for port in signature.inputs},
        "attrs": {attr.name: _attr(attr) for attr in signature.attrs},
    }
    outputs = {"outputs": {port.name: _port(port) for port in signature.outputs}}
    return _given(sections) | outputs | _given({"requires": list(map(str, signature.requires))})


def _types(types: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    return {name: _FAMILY_NAMES.get(dtypes, dtypes) for name, dtypes in types.items()}


def _port(port: Port) -> Any:
    more = {key: getattr(port, key) for key in ("optional", "variadic", "inplace", "doc", "facts")}
    more = _given(more | {"count": port.count and str(port.count)})
    return {"type": str(port.type), **more} if more else str(port.type)


def _attr(attr: Attr) -> Any:
    more: dict[str, Any] = {"default": attr.default} if not attr.required or attr.default is not None else {}
    more |= _given({"required": attr.required and bool(more)})
    more |= _given({key: getattr(attr, key) for key in ("choices", "codes", "aliases", "doc", "facts")})
    return {"type": attr.type, **more} if more else attr.type


def _impl(op: OpDef, impl: Impl, folder: Path | None) -> dict[str, Any]:
    signature = op.signature_of(impl)
    options = {key: value for key, value in impl.options.items() if _is_plain(value)}
    start = _path(impl.folder, folder) if options else "."
    fields = (
        _given({key: getattr(impl, key) for key in ("backend", "target", "priority", "reference", "pattern")}) | options
    )
    fields |= _given(
        {
            "relative_to": start != "." and start,
            "signature": impl.signature and _signature(impl.signature),
            "types": _types({name: dtypes for name, dtypes in impl.types.items() if dtypes != signature.types[name]}),
            "facts": impl.facts,
        }
    )
    plain = plain_row(signature, impl.types)
    if impl.lists_formats or impl.patterns != (plain,):
        rows = [_row(pattern, plain) for pattern in impl.patterns]
        names = [port.name for port in signature.ports]
        fields["formats"] = rows if impl.signature else [dict(zip(names, row, strict=True)) for row in rows]
    return fields


def _row(pattern: RowPattern, plain: RowPattern) -> list[str]:
    return [
        (format or "@?") if dtypes == all_dtypes and len(dtypes) > 1 else str(Cell(dtypes[0], format))
        for (dtypes, format), (all_dtypes, _) in zip(pattern.columns, plain.columns, strict=True)
    ]


def _is_plain(value: Any) -> bool:
    """A function that was registered from Python has no text."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in (str, int, float, bool, type(None))


def _function(function: FunctionRef | None, folder: Path | None) -> str | None:
    if function is None or not isinstance(function.target, str):
        return None
    file, _, name = function.target.rpartition(":")
    return f"{_path(function.folder / file, folder)}:{name}" if file.lower().endswith(".py") else function.target


def _path(path: Path, folder: Path | None) -> str:
    return str(path) if folder is None else os.path.relpath(path, folder.resolve())
