"""Compares two sets of definitions, and says which changes would break a caller."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from attrs import evolve

from opreg.errors import plural
from opreg.model.definition import FunctionRef, Impl, OpDef
from opreg.queries.describe import flat_facts
from opreg.queries.diff_rows import Rows
from opreg.queries.diff_signature import Difference, compare_settings, compare_signatures

_MAX_NAMED_ROWS = 3
_MAX_WEIGHED = 16  # implementations of one backend, among which each looks for its likest


class Change(NamedTuple):
    op: str
    backend: str  # empty for the op as a whole
    kind: str  # added, removed or changed
    subject: str  # op, implementation, rows, input, output, attribute, setting and so on
    what: str
    breaking: bool = False
    rows: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.op}{f' [{self.backend}]' if self.backend else ''}: {self.what}"


class _Side:
    """One version of an op, with its implementations' rows ready to be looked up."""

    def __init__(self, op: OpDef) -> None:
        self.op = op
        self._rows = {id(impl): Rows(op, impl) for impl in op.impls}
        self._groups: dict[tuple[str, str | None], list[Rows]] = {}
        for impl in op.impls:
            self._groups.setdefault((impl.backend, impl.target), []).append(self.rows(impl))

    def rows(self, impl: Impl) -> Rows:
        return self._rows[id(impl)]

    def peers(self, impl: Impl) -> list[Rows]:
        """A row is not gone while any implementation of that backend and target has it."""
        return self._groups.get((impl.backend, impl.target), [])[:_MAX_WEIGHED]


def diff(old: Iterable[OpDef], new: Iterable[OpDef]) -> list[Change]:
    before, after = ({op.label: op for op in ops} for ops in (old, new))
    changes = []
    for label in sorted(before.keys() | after.keys()):
        if label not in after:
            changes.append(Change(label, "", "removed", "op", "the op is removed", True))
        elif label not in before:
            changes.append(Change(label, "", "added", "op", "the op is added"))
        else:
            changes += compare_ops(before[label], after[label])
    return changes


def of_backend(ops: Sequence[OpDef], backend: str | None) -> Sequence[OpDef]:
    """The ops that have this backend, without their other implementations."""
    if not backend:
        return ops
    ops = [evolve(op, impls=tuple(impl for impl in op.impls if impl.backend == backend.lower())) for op in ops]
    return [op for op in ops if op.impls]


def compare_ops(old: OpDef, new: OpDef, *, across_backends: bool = False) -> list[Change]:
    """`across_backends` takes an implementation of another backend for the same one, if there is no better."""
    changes = [Change(old.label, "", *difference) for difference in _compare_heads(old, new)]
    was, now = _Side(old), _Side(new)
    for before, after in _pairs(old, new, across_backends):
        impl = before or after
        assert impl
        changes += [Change(old.label, impl.backend, *found) for found in _compare_impls(was, before, now, after)]
    return list(dict.fromkeys(changes))


def _compare_heads(old: OpDef, new: OpDef) -> Iterator[Difference]:
    if old.namespace != new.namespace:
        yield Difference("changed", "op", f"the namespace changes from {old.namespace} to {new.namespace}", True)
    # A derived signature only repeats what its records say.
    if not (old.is_derived or new.is_derived) or not (old.impls and new.impls):
        yield from compare_signatures(old.signature, new.signature, dtypes=True)
    for alias in old.aliases:
        if alias not in new.aliases:
            yield Difference("removed", "alias", f"the alias {alias} is removed", True)
    for alias in new.aliases:
        if alias not in old.aliases:
            yield Difference("added", "alias", f"the alias {alias} is added")
    if old.doc != new.doc:
        yield Difference("changed", "doc", "the doc is changed" if new.doc else "the doc is removed")
    if old.grad != new.grad:
        what = f"the backward op changes from {old.grad or 'none'} to {new.grad or 'none'}"
        yield Difference("changed", "gradient", what, new.grad is None)
    if old.test != new.test:
        yield Difference("changed", "test", "the test settings are changed")
    yield from compare_settings("", {"infer": _function_name(old.infer)}, {"infer": _function_name(new.infer)})


def _function_name(function: FunctionRef | None) -> object:
    """Without its folder, which differs from one release's tree to the next."""
    return function and (function.target.rpartition("/")[2] if isinstance(function.target, str) else function.target)


def _pairs(old: OpDef, new: OpDef, across_backends: bool) -> list[tuple[Impl | None, Impl | None]]:
    left, right = dict(enumerate(old.impls)), dict(enumerate(new.impls))
    pairs: list[tuple[Impl | None, Impl | None]] = []
    for depth in range(5, -1 if across_backends else 0, -1):  # from all of `_likeness` down to the backend
        waiting: dict[object, list[int]] = {}
        for at in reversed(right):
            waiting.setdefault(_likeness(new, right[at])[:depth], []).append(at)
        for at in list(left):
            if peers := waiting.get(_likeness(old, left[at])[:depth]):
                facts = flat_facts(left[at].facts).items()
                likest = min(
                    reversed(peers[-_MAX_WEIGHED:]),
                    key=lambda peer: sum(flat_facts(right[peer].facts).get(key) != value for key, value in facts),
                )
                peers.remove(likest)
                pairs.append((left.pop(at), right.pop(likest)))
    return pairs + [(impl, None) for impl in left.values()] + [(None, impl) for impl in right.values()]


def _likeness(op: OpDef, impl: Impl) -> tuple[object, ...]:
    signature = op.signature_of(impl)
    ports, attrs = tuple(port.name for port in signature.ports), tuple(map(str, signature.attrs))
    return impl.backend, impl.target, ports, attrs, repr(_settings(impl))


def _compare_impls(old: _Side, before: Impl | None, new: _Side, after: Impl | None) -> Iterator[Difference]:
    if before is None:
        yield Difference("added", "implementation", "an implementation is added")
    elif after is None:
        peers = new.peers(before)
        is_covered = bool(peers) and not old.rows(before).missing_from(peers)[0]
        what = "an implementation is removed" + (", but another has its rows" if is_covered else "")
        yield Difference("removed", "implementation", f"{what} ({before.location})", not is_covered)
    else:
        if before.backend != after.backend:
            yield Difference("changed", "implementation", f"the backend changes to {after.backend}", True)
        if before.target != after.target:
            what = f"the target changes from {before.target or 'any'} to {after.target or 'any'}"
            yield Difference("changed", "implementation", what, after.target is not None)
        if before.signature or after.signature:
            yield from compare_signatures(old.op.signature_of(before), new.op.signature_of(after), dtypes=False)
        yield from _compare_rows("removed", old.rows(before), [new.rows(after), *new.peers(after)])
        yield from _compare_rows("added", new.rows(after), [old.rows(before), *old.peers(before)])
        yield from compare_settings("", _settings(before), _settings(after))


def _compare_rows(kind: str, rows: Rows, others: Sequence[Rows]) -> Iterator[Difference]:
    missing, is_all = rows.missing_from(others)
    if missing:
        count = ("" if is_all else "at least ") + plural(len(missing), "row")
        named = ", ".join(missing[:_MAX_NAMED_ROWS]) + (", ..." if len(missing) > _MAX_NAMED_ROWS else "")
        yield Difference(kind, "rows", f"{count} {kind}: {named}", kind == "removed", missing)


def _settings(impl: Impl) -> dict[str, object]:
    own = {"pattern": impl.pattern, "priority": impl.priority or None, "reference": impl.reference or None}
    return {**flat_facts(impl.facts), **impl.options, **own}
