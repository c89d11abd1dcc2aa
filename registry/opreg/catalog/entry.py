"""One op in a catalog: what its author defined, its records, and the op that they make together."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attrs import evolve

from opreg.catalog.derive import derive_attrs, derive_signature
from opreg.model.definition import Impl, OpDef, Signature
from opreg.reading.ops import Records
from opreg.shapes.scope import Scope


class Entry(NamedTuple):
    defined: OpDef | None  # as its author wrote it
    records: tuple[Records, ...]
    impls: tuple[Impl, ...]  # the author's, with those added and removed since
    op: OpDef

    @property
    def namespace(self) -> str:
        return self.op.namespace

    @property
    def names(self) -> tuple[str, ...]:
        return (self.op.name, *(self.defined.aliases if self.defined else ()))

    @property
    def nicknames(self) -> tuple[str, ...]:
        return _aliases(self.records)


def compose(defined: OpDef | None, records: Sequence[Records], impls: Iterable[Impl], old: Entry | None) -> Entry:
    """`impls` were read against the signature of `defined`, or else against that of the `old` entry."""
    recorded = tuple(impl for group in records for impl in group.impls)
    signatures = [impl.signature for impl in recorded if impl.signature]
    if defined is None:
        first = records[0]
        signature = derive_signature(signatures) if signatures or not old else old.op.signature
        base = OpDef(first.name, first.namespace, signature, first.location, is_derived=True)
    else:
        base = _with_attrs(defined, signatures) if records else defined
    impls = tuple(impls)
    if old and old.op.signature != base.signature:
        # Their rows go by the ports that they were written for.
        before = {id(impl) for impl in old.impls}
        impls = tuple(evolve(i, signature=old.op.signature_of(i)) if id(i) in before else i for i in impls)
    op = evolve(
        base,
        impls=impls + recorded if defined else recorded + impls,
        aliases=tuple(dict.fromkeys(base.aliases + _aliases(records))) if records else base.aliases,
        doc=base.doc or next((group.doc for group in records if group.doc), ""),
    )
    return Entry(defined, tuple(records), impls, op)


def _aliases(records: Sequence[Records]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(alias for group in records for alias in group.aliases)) if records else ()


def _with_attrs(op: OpDef, signatures: Sequence[Signature]) -> OpDef:
    """A definition that is only a rule need not repeat the records' attributes. Any other has code that takes them."""
    if op.impls or op.infer:
        return op
    scope = Scope({port.name: port.type for port in op.signature.ports}, [attr.name for attr in op.attrs])
    more = tuple(attr for attr in derive_attrs(signatures) if attr.name not in scope and attr.name != "out")
    return evolve(op, signature=evolve(op.signature, attrs=op.attrs + more))
