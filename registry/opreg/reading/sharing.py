"""Writes out `like:`, by which a document takes what an earlier one in its file says."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from opreg.errors import DefinitionError, Mistake, brief, suggest
from opreg.reading.nodes import TEXT_PER_VALUE, MarkedDict, MarkedList, Node, measure
from opreg.reading.ops import OP_KEYS

SHARING_KEYS = ("template", "like")
MAX_SHARED_NODES = 1_000_000  # that the `like` keys of one file stand for

_NOT_SHARED = ("op", "aliases")
_JOINED = ("requires", "impls")
_OWN_NAME = "$op"


def written_out(documents: Iterable[Node]) -> Iterator[Node]:
    """The documents with all that they take from others, and without the templates."""
    earlier: dict[str, Mapping[str, Node]] = {}
    shared = 0
    for document in documents:
        fields = {key.lower(): node for key, node in document.entries("an op").items()} if document.is_mapping else {}
        if fields.keys().isdisjoint(SHARING_KEYS):
            if "op" in fields and isinstance(fields["op"].value, str):
                earlier[fields["op"].value] = fields
            yield document
            continue
        fields = document.fields("an op", (*OP_KEYS, *SHARING_KEYS))
        template, like = fields.pop("template", None), fields.pop("like", None)
        inherited: dict[str, Node] = {}
        for parent in _parents(like, earlier):
            shared += sum(measure(node.value)[0] for node in parent.values())
            _check_size(document, shared)
            inherited = _merged(inherited, {key: node for key, node in parent.items() if key not in _NOT_SHARED})
        fields = _merged(inherited, fields)
        if template:
            if "op" in fields:
                template.key_mistake("a document has `op` or `template`, not both")
            earlier[template.text("template") or ""] = fields
            continue
        if "op" in fields and isinstance(name := fields["op"].value, str):
            earlier[name] = fields
            if "impls" in fields:
                impls = fields["impls"]
                shared += repr(impls.value).count(_OWN_NAME) * len(name) // TEXT_PER_VALUE
                _check_size(document, shared)
                fields = fields | {"impls": _sequence(impls, [_named(impl, name) for impl in impls.items()])}
        yield _mapping(document, fields)


def _check_size(document: Node, shared: int) -> None:
    if shared > MAX_SHARED_NODES:
        raise DefinitionError([Mistake(document.location, f"`like` gives more than {MAX_SHARED_NODES} values")])


def _parents(like: Node | None, earlier: Mapping[str, Mapping[str, Node]]) -> Iterator[Mapping[str, Node]]:
    for item in like.items() if like else ():
        if (name := item.text("like")) is None:
            continue
        if name in earlier:
            yield earlier[name]
        else:
            item.mistake(f"no op or template {brief(name)} comes before this in the file{suggest(name, earlier)}")


def _merged(inherited: Mapping[str, Node], own: Mapping[str, Node]) -> dict[str, Node]:
    fields = dict(inherited)
    for key, node in own.items():
        if key in fields and key in _JOINED:
            # Once, if two ways lead to it.
            items = {id(item.mark): item for item in (*fields[key].items(), *node.items())}
            node = _sequence(node, list(items.values()))
        elif key in fields and fields[key].is_mapping and node.is_mapping:
            node = _mapping(node, fields[key].entries(key) | node.entries(key))
        fields[key] = node
    return fields


def _named(impl: Node, name: str) -> Node:
    if not impl.is_mapping:
        return impl
    options = impl.entries("an implementation")
    for option in options.values():
        if isinstance(option.value, str):
            option.value = option.value.replace(_OWN_NAME, name.rpartition("::")[2])
    return _mapping(impl, options)


def _mapping(place: Node, entries: Mapping[str, Node]) -> Node:
    value = MarkedDict((key, node.value) for key, node in entries.items())
    value.marks = {key: (node.key_mark, node.mark) for key, node in entries.items()}
    return _in_place_of(place, value)


def _sequence(place: Node, items: list[Node]) -> Node:
    value = MarkedList(item.value for item in items)
    value.marks = [item.mark for item in items]
    return _in_place_of(place, value)


def _in_place_of(place: Node, value: Any) -> Node:
    return Node(value, place.file, place.key_mark, place.mark, place.mistakes)
