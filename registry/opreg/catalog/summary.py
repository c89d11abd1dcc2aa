"""As much of an op as a search, a listing and the support matrix need."""

from itertools import chain, product
from typing import NamedTuple

from opreg.model.definition import OPEN, OpDef, label_of


class Support(NamedTuple):
    """A dtype and a format that one row has. Each implementation also counts with both empty."""

    backend: str
    target: str  # empty: wherever the backend runs
    dtype: str
    format: str


class Summary(NamedTuple):
    name: str
    namespace: str
    aliases: tuple[str, ...]
    doc: str
    location: str
    support: tuple[Support, ...]
    attrs: tuple[str, ...]
    origins: tuple[str, ...]  # the files that define it or add to it
    text: str  # all its words, in lower case

    @property
    def label(self) -> str:
        return label_of(self.namespace, self.name)

    @property
    def backends(self) -> list[str]:
        return list(dict.fromkeys(support.backend for support in self.support))


def summarize(op: OpDef) -> Summary:
    support: dict[tuple[str, str, str, str], None] = {}
    words = [op.name, *op.aliases, op.doc]
    for impl in op.impls:
        backend, target = impl.backend, impl.target or ""
        support[backend, target, OPEN, OPEN] = None
        for pattern in impl.patterns:
            dtypes, formats = chain(*pattern.types.values()), {cell.format for cell in pattern.cells}
            support |= dict.fromkeys(product([backend], [target], dtypes, sorted(formats)))
        words += [value for value in (*impl.options.values(), *impl.facts.values()) if isinstance(value, str)]
    signatures = [op.signature, *(impl.signature for impl in op.impls if impl.signature)]
    words += [word for signature in signatures for port in signature.ports for word in (port.name, port.doc)]
    attrs = [attr for signature in signatures for attr in signature.attrs]
    words += [word for attr in attrs for word in (attr.name, attr.doc)]
    return Summary(
        op.name,
        op.namespace,
        op.aliases,
        op.doc,
        str(op.location),
        tuple(map(Support._make, support)),
        tuple(dict.fromkeys(name for attr in attrs for name in (attr.name, *attr.aliases))),
        tuple(dict.fromkeys([op.location.file, *(impl.location.file for impl in op.impls)])),
        " ".join(dict.fromkeys(filter(None, words))).lower(),
    )
