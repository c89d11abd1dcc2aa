"""Reads one document: a whole op, more implementations for one that exists, or records."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from opreg.errors import Location, brief, suggest
from opreg.model.definition import NO_FACTS, USER, Domain, FunctionRef, Impl, OpDef, Signature
from opreg.reading.domain import read_domain
from opreg.reading.nodes import Node
from opreg.reading.rows import is_open, plain_row, read_rows
from opreg.reading.signature import RECORD_KEYS, SIGNATURE_KEYS, read_dtypes, read_signature

IMPL_KEYS = (
    "backend",
    "types",
    "formats",
    "pattern",
    "target",
    "priority",
    "reference",
    "signature",
    "facts",
    "relative_to",
)
PATTERNS = ("formatAgnostic", "broadcast", "reduce")

OP_KEYS = ("op", "namespace", "doc", "aliases", *SIGNATURE_KEYS, "infer", "grad", "impls", "test")
_EXTENSION_KEYS = {"op", "namespace", "impls"}
_RECORD_KEYS = {*_EXTENSION_KEYS, "aliases", "doc"}
_NO_SIGNATURE = Signature({}, (), (), (), ())
_WHOLE_DOMAIN = Domain()
_NAME = re.compile(r"[^\W\d][\w.-]{0,199}")


class Extension(NamedTuple):
    """Implementations for an op defined elsewhere. They can be read once its signature is at hand."""

    name: str
    impls: Node
    folder: Path
    location: Location


class Records(NamedTuple):
    """Implementations that each bring their own signature. They join the op of this name, or else make it."""

    name: str
    namespace: str
    impls: tuple[Impl, ...]
    aliases: tuple[str, ...]
    doc: str
    location: Location
    file: str  # the real path; loading a file again replaces its records
    number: int  # of the document in that file


Definition = OpDef | Extension | Records


def read_document(node: Node, folder: Path, namespace: str | None, number: int = 0) -> Definition | None:
    """`namespace` is the caller's, which wins over the document's. A result may be partial if mistakes were noted."""
    fields = node.fields("an op", OP_KEYS)
    if "op" not in fields:
        if node.is_mapping:
            node.mistake("a definition needs `op: Name`")
        return None
    written, name = _qualified_name(fields)
    aliases = tuple(read_name(item, "an alias") for item in fields["aliases"].items()) if "aliases" in fields else ()
    doc = fields["doc"].doc() if "doc" in fields else ""
    if fields.keys() <= _RECORD_KEYS and "impls" in fields and _are_records(fields["impls"]):
        impls, place = read_impls(fields["impls"], _NO_SIGNATURE, folder), fields["op"].key_location
        file = os.path.join(folder, os.path.basename(place.file))
        return Records(name, namespace or written or USER, impls, aliases, doc, place, file, number)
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
        aliases=aliases,
        doc=doc,
        grad=fields["grad"].text("grad") if "grad" in fields else None,
        grad_location=fields["grad"].location if "grad" in fields else None,
        test=read_domain(fields["test"], signature) if "test" in fields else _WHOLE_DOMAIN,
    )


def _are_records(impls: Node) -> bool:
    items = impls.items()
    return bool(items) and all(
        item.is_mapping and "signature" in map(str.lower, map(str, item.value)) for item in items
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
    if "relative_to" in fields:
        folder = Path(os.path.normpath(folder / (fields["relative_to"].text("relative_to") or "")))
    own = None
    if "signature" in fields:
        signature = own = read_signature(fields["signature"].fields("a signature", RECORD_KEYS), is_record=True)
    types = _narrowed(fields["types"], signature) if "types" in fields else signature.types
    rows = read_rows(fields["formats"], signature, types, may_be_open=bool(own)) if "formats" in fields else ()
    return Impl(
        backend=read_name(fields["backend"], "a backend's name").lower(),
        types=types,
        patterns=rows if rows or (own and "formats" in fields) else (plain_row(signature, types),),
        lists_formats=bool(rows) and not (own and any(map(is_open, rows))),
        pattern=fields["pattern"].parse(_pattern) if "pattern" in fields else None,
        target=read_name(fields["target"], "a target").lower() if "target" in fields else None,
        priority=(fields["priority"].typed("priority", "int") or 0) if "priority" in fields else 0,
        options={key: option.plain() for key, option in options.items()},
        folder=folder if options or not own else Path(),  # a record is the same wherever it is kept
        location=node.location,
        option_locations={key: (option.key_location, option.location) for key, option in options.items()},
        signature=own,
        facts=fields["facts"].facts() if "facts" in fields else NO_FACTS,
        reference="reference" in fields and bool(fields["reference"].typed("reference", "bool")),
    )


def _narrowed(node: Node, signature: Signature) -> dict[str, tuple[str, ...]]:
    types = dict(signature.types)
    for name, entry in node.entries("types").items():
        if name not in types:
            entry.key_mistake(f"the op has no type variable {brief(name)}{suggest(name, types)}")
            continue
        allowed, listed = types[name], read_dtypes(entry)
        types[name] = tuple(dtype for dtype in listed if dtype in allowed)
        if not allowed or types[name] == listed:
            continue
        for item in entry.items():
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
