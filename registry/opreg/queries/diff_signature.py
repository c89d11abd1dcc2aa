"""How two signatures differ. Inputs and outputs go by position and attributes by name, as they do in a call."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from opreg.errors import brief
from opreg.model.definition import Attr, Port, Signature
from opreg.queries.describe import flat_facts


class Difference(NamedTuple):
    kind: str
    subject: str
    what: str
    breaking: bool = False
    rows: tuple[str, ...] = ()


def compare_signatures(old: Signature, new: Signature, *, dtypes: bool) -> Iterator[Difference]:
    """Leave out `dtypes` where rows will tell of them."""
    for side, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        names = {port.name for port in after}
        for was, now in zip_longest(before, after):
            if now is None:
                yield Difference("removed", side, f"the {side} {was.name} is removed", True)
            elif was is None:
                need = "optional" if now.optional else "required"
                yield Difference("added", side, f"the {need} {side} {now.name} is added", not now.optional)
            else:
                yield from _compare_ports(side, was, now, has_moved=was.name in names)
                if dtypes:
                    yield from _compare_dtypes(side, old, was, new, now)
    was_named, now_named = ({attr.name: attr for attr in signature.attrs} for signature in (old, new))
    for name in was_named | now_named:
        yield from _compare_attrs(name, was_named.get(name), now_named.get(name))
    if [name for name in was_named if name in now_named] != [name for name in now_named if name in was_named]:
        yield Difference("changed", "attribute", "the attributes are in another order")
    for condition in new.requires:
        if condition not in old.requires:
            yield Difference("added", "rule", f"the condition {condition} is added", True)
    for condition in old.requires:
        if condition not in new.requires:
            yield Difference("removed", "rule", f"the condition {condition} is removed")


def _compare_ports(side: str, old: Port, new: Port, *, has_moved: bool) -> Iterator[Difference]:
    def changed(what: str, breaking: bool = False) -> Difference:
        return Difference("changed", side, f"the {side} {old.name} {what}", breaking)

    if old.name != new.name:
        yield changed(f"has moved, and {new.name} has its place" if has_moved else f"is renamed {new.name}", has_moved)
    if old.optional != new.optional:
        yield changed(f"becomes {'optional' if new.optional else 'required'}", not new.optional and side == "input")
    if old.variadic != new.variadic:
        yield changed(f"becomes {'variadic' if new.variadic else 'one tensor'}", old.variadic or side == "output")
    if bool(old.inplace) != bool(new.inplace):
        yield changed(f"now overwrites {new.inplace}" if new.inplace else f"no longer overwrites {old.inplace}", True)
    if old.type.items != new.type.items or old.count != new.count:
        was, now = (f"[{', '.join(map(str, p.type.items))}]{f' x {p.count}' if p.count else ''}" for p in (old, new))
        yield changed(f"changes shape from {was} to {now}", not (new if side == "input" else old).type.is_open)
    if old.doc != new.doc:
        yield changed("has another doc" if new.doc else "loses its doc")
    yield from compare_settings(f" of {old.name}", flat_facts(old.facts), flat_facts(new.facts))


def _compare_dtypes(side: str, old: Signature, was: Port, new: Signature, now: Port) -> Iterator[Difference]:
    before, after = old.types.get(was.type.dtype, (was.type.dtype,)), new.types.get(now.type.dtype, (now.type.dtype,))
    if gone := [dtype for dtype in before if dtype not in after]:
        yield Difference("removed", "dtype", f"the {side} {was.name} loses {', '.join(gone)}", True)
    if come := [dtype for dtype in after if dtype not in before]:
        yield Difference("added", "dtype", f"the {side} {was.name} gains {', '.join(come)}")
    tied_before, tied_after = _tied_to(old, was), _tied_to(new, now)
    if len(after) > 1 and len(before) > 1 and tied_before != tied_after:
        what = f"must have the dtype of {new.inputs[tied_after].name}" if tied_after >= 0 else "has a dtype of its own"
        yield Difference("changed", "dtype", f"the {side} {was.name} now {what}", tied_after >= 0 or side == "output")


def _tied_to(signature: Signature, port: Port) -> int:
    """The position of the first other input that has this port's type variable, or -1."""
    at = next((at for at, other in enumerate(signature.inputs) if other.type.dtype == port.type.dtype), -1)
    return -1 if at < 0 or signature.inputs[at] is port else at


def _compare_attrs(name: str, old: Attr | None, new: Attr | None) -> Iterator[Difference]:
    def changed(what: str, breaking: bool = False) -> Difference:
        return Difference("changed", "attribute", f"the attribute {name} {what}", breaking)

    if new is None:
        yield Difference("removed", "attribute", f"the attribute {name} is removed", True)
        return
    if old is None:
        need = "required" if new.required else "optional"
        yield Difference("added", "attribute", f"the {need} attribute {name} is added", new.required)
        return
    if old.type != new.type:
        yield changed(f"changes type from {old.type} to {new.type}", new.type != "any")
    if old.required != new.required:
        yield changed(f"becomes {'required' if new.required else 'optional'}", new.required)
    if old.default != new.default and repr(old.default) != repr(new.default):  # NaN is not equal to itself
        yield changed(f"changes its default from {brief(old.default)} to {brief(new.default)}", not old.required)
    if set(old.choices) != set(new.choices):
        is_narrower = bool(new.choices) and not (old.choices and set(old.choices) <= set(new.choices))
        yield changed(f"changes its choices from {old.choices or 'any'} to {new.choices or 'any'}", is_narrower)
    if old.codes != new.codes:
        yield changed(f"changes its codes to {new.codes or 'none'}", not old.codes.items() <= new.codes.items())
    if set(old.aliases) != set(new.aliases):
        yield changed(f"changes its aliases to {new.aliases or 'none'}", not set(old.aliases) <= set(new.aliases))
    if old.doc != new.doc:
        yield changed("has another doc" if new.doc else "loses its doc")
    yield from compare_settings(f" of {name}", flat_facts(old.facts), flat_facts(new.facts))


def compare_settings(owner: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Difference]:
    """Options and facts. We cannot tell what they mean to a caller, so none counts as breaking."""
    for key in {**old, **new}:
        was, now = old.get(key), new.get(key)
        if was is None and now is not None:
            yield Difference("added", "setting", f"{key}{owner} is set to {brief(now)}")
        elif now is None and was is not None:
            yield Difference("removed", "setting", f"{key}{owner} is removed (it was {brief(was)})")
        elif was != now and repr(was) != repr(now):
            yield Difference("changed", "setting", f"{key}{owner} changes from {brief(was)} to {brief(now)}")
