"""Reads one document: a whole op, or more implementations for one that exists."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from opreg.errors import Location, brief, suggest
from opreg.model.definition import USER, FunctionRef, Impl, OpDef, Signature
from opreg.reading.nodes import Node
from opreg.reading.rows import plain_row, read_rows
from opreg.reading.signature import SIGNATURE_KEYS, read_dtypes, read_signature

IMPL_KEYS = ("backend", "types", "formats", "pattern", "target", "priority")
PATTERNS = ("formatAgnostic", "broadcast", "reduce")

OP_KEYS = ("op", "namespace", "doc", "aliases", *SIGNATURE_KEYS, "infer", "impls")
_EXTENSION_KEYS = {"op", "namespace", "impls"}
_NAME = re.compile(r"[^\W\d][\w.-]{0,199}")


class Extension(NamedTuple):
    """Implementations for an op defined elsewhere. They can be read once its signature is at hand."""

    name: str
    impls: Node
    folder: Path
    location: Location


Definition = OpDef | Extension


def read_document(node: Node, folder: Path, namespace: str | None) -> Definition | None:
    """`namespace` is the caller's, which wins over the document's. A result may be partial if mistakes were noted."""
    fields = node.fields("an op", OP_KEYS)
    if "op" not in fields:
        if node.is_mapping:
            node.mistake("a definition needs `op: Name`")
        return None
    written, name = _qualified_name(fields)
    if fields.keys() <= _EXTENSION_KEYS and "impls" in fields:
        return Extension(f"{written}::{name}" if written else name, fields["impls"], folder, fields["op"].key_location)
    if "outputs" not in fields:
        fields["op"].key_mistake(f"{name} needs `outputs`; write `outputs: {{}}` if it has none")
    signature = read_signature(fields)
    return OpDef(
        name,
        namespace or written or USER,
        signature,
        fields["op"].key_location,
        impls=read_impls(fields["impls"], signature, folder) if "impls" in fields else (),
        infer=_function(fields["infer"], folder) if "infer" in fields else None,
        aliases=tuple(read_name(item, "an alias") for item in fields["aliases"].items()) if "aliases" in fields else (),
        doc=fields["doc"].doc() if "doc" in fields else "",
    )


def read_name(node: Node, what: str, text: str | None = None) -> str:
    text = node.text(what) if text is None else text
    if text is not None and not _NAME.fullmatch(text):
        node.mistake(f"{brief(text)} cannot be {what}: use letters, digits, _, . and -, and start with a letter")
    return text or "?"


def _qualified_name(fields: Mapping[str, Node]) -> tuple[str | None, str]:
    node = fields["op"]
    namespace = read_name(fields["namespace"], "a namespace") if "namespace" in fields else None
    if not isinstance(node.value, str) or "::" not in node.value:
        return namespace, read_name(node, "an op's name")
    prefix, name = node.value.split("::", 1)
    if namespace not in (None, prefix):
        node.mistake(f"the namespace is given as both {prefix} and {namespace}")
    return read_name(node, "a namespace", prefix), read_name(node, "an op's name", name)


def _function(node: Node, folder: Path) -> FunctionRef:
    if not callable(node.value):
        node.text("infer")
    return FunctionRef(node.value, folder, node.location)


def read_impls(node: Node, signature: Signature, folder: Path) -> tuple[Impl, ...]:
    return tuple(filter(None, [_impl(item, signature, folder) for item in node.items()]))


def _impl(node: Node, signature: Signature, folder: Path) -> Impl | None:
    options: dict[str, Node] = {}
    fields = node.fields("an implementation", IMPL_KEYS, options)
    if "backend" not in fields:
        if node.is_mapping or node.value is None:
            misspelt = next((key for key in options if "did you mean" in suggest(key, ["backend"])), None)
            hint = f", not {misspelt!r}; did you mean 'backend'?" if misspelt else ""
            options.get(misspelt or "", node).key_mistake(f"an implementation needs `backend`{hint}")
        return None
    types = _narrowed(fields["types"], signature) if "types" in fields else signature.types
    rows = read_rows(fields["formats"], signature, types) if "formats" in fields else ()
    return Impl(
        backend=read_name(fields["backend"], "a backend's name").lower(),
        types=types,
        patterns=rows or (plain_row(signature, types),),
        lists_formats=bool(rows),
        pattern=fields["pattern"].parse(_pattern) if "pattern" in fields else None,
        target=read_name(fields["target"], "a target").lower() if "target" in fields else None,
        priority=(fields["priority"].typed("priority", "int") or 0) if "priority" in fields else 0,
        options={key: _unmarked(option.value) for key, option in options.items()},
        folder=folder,
        location=node.location,
        option_locations={key: (option.key_location, option.location) for key, option in options.items()},
    )


def _narrowed(node: Node, signature: Signature) -> dict[str, tuple[str, ...]]:
    types = dict(signature.types)
    for name, entry in node.entries("types").items():
        if name not in types:
            entry.key_mistake(f"the op has no type variable {brief(name)}{suggest(name, types)}")
            continue
        allowed, listed = types[name], read_dtypes(entry)
        types[name] = tuple(dtype for dtype in listed if dtype in allowed)
        for item in entry.items() if allowed and types[name] != listed else ():
            # A family takes what the op has of it, but must find something.
            dtypes = read_dtypes(item)
            if dtypes and set(dtypes).isdisjoint(allowed):
                item.mistake(f"{name} is {' or '.join(allowed)} in the op, so it cannot be {item.value} here")
    return types


def _pattern(value: object) -> str:
    for pattern in PATTERNS:
        if str(value).lower() == pattern.lower():
            return pattern
    raise ValueError(f"unknown pattern {brief(value)}{suggest(value, PATTERNS)}")


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items()}
    return [_unmarked(item) for item in value] if isinstance(value, list) else value
