"""Matches the ports and attributes of a backward op to those of the op that names it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from opreg.errors import GradientError, UnknownOpError, plural
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import DTYPES

Kind = Literal["input", "output", "cotangent", "gradient"]


class Role(NamedTuple):
    """What a port of the backward op stands for."""

    kind: Kind
    port: Port  # of the forward op

    @property
    def names(self) -> list[str]:
        name = self.port.name
        return [name] if self.kind in ("input", "output") else [f"d{name}", f"d_{name}", f"grad_{name}", f"{name}_grad"]

    def __str__(self) -> str:
        what = self.kind if self.kind in ("input", "output") else f"{self.kind} of"
        return f"the {what} {self.port.name}"


class Wiring(NamedTuple):
    inputs: list[Role]  # per port of the backward op
    outputs: list[Role]
    attrs: dict[str, str]  # the backward op's name -> the forward op's


def find_backward(op: OpDef, lookup: Callable[[str], Any]) -> Any:
    """What `lookup` gives for the op's `grad`. A bare name is first tried in the op's own namespace."""
    assert op.grad
    for name in (op.grad if "::" in op.grad else f"{op.namespace}::{op.grad}", op.grad):
        try:
            return lookup(name)
        except UnknownOpError as error:
            reason = str(error)
    raise GradientError(f"{op.label} names {op.grad} as its backward op, but {reason}")


def wire(forward: OpDef, backward: OpDef) -> Wiring:
    """Raises GradientError, unless there is just one way in which the two fit."""
    try:
        wiring = Wiring(_inputs(forward, backward), _outputs(forward, backward), _attrs(forward, backward))
        for port, role in zip(backward.signature.ports, (*wiring.inputs, *wiring.outputs), strict=True):
            _check_port(forward, role, backward, port)
    except ValueError as error:
        raise GradientError(f"{backward.label} does not fit as the backward op of {forward.label}: {error}") from None
    return wiring


def _dtypes(op: OpDef, port: Port) -> Sequence[str]:
    name = port.type.dtype  # if neither a variable nor a dtype, it is an attribute
    return op.signature.types.get(name) or ([name] if name in DTYPES else list(DTYPES))


def _roles(kind: Kind, op: OpDef, ports: Sequence[Port]) -> list[Role]:
    """For the ports that can be floating."""
    return [Role(kind, port) for port in ports if any(DTYPES[dtype].kind == "f" for dtype in _dtypes(op, port))]


def _inputs(forward: OpDef, backward: OpDef) -> list[Role]:
    inputs, outputs = [Role("input", p) for p in forward.inputs], [Role("output", p) for p in forward.outputs]
    cotangents = _roles("cotangent", forward, forward.outputs)
    if not cotangents:
        raise ValueError(f"no output of {forward.label} can be floating")
    named = [_by_name(port, inputs + outputs) or _by_name(port, cotangents) for port in backward.inputs]
    if len(cotangents) == 1 and named.count(None) == 1 and cotangents[0] not in named:
        named[named.index(None)] = cotangents[0]  # under a name such as `dout` or `grad_output`
    roles = _settle("input", backward.inputs, named, [inputs + cotangents, inputs + outputs + cotangents])
    if not any(role.kind == "cotangent" for role in roles):
        raise ValueError(f"none of its inputs is a cotangent; name one grad_{cotangents[0].port.name}")
    return roles


def _outputs(forward: OpDef, backward: OpDef) -> list[Role]:
    every = [Role("gradient", port) for port in forward.inputs]
    named = [_by_name(port, every) for port in backward.outputs]
    return _settle("output", backward.outputs, named, [_roles("gradient", forward, forward.inputs), every])


def _by_name(port: Port, roles: Sequence[Role]) -> Role | None:
    found = [role for role in roles if port.name in role.names]
    if len(found) > 1:
        raise ValueError(f"{port.name} could be {found[0]} or {found[1]}")
    return found[0] if found else None


def _settle(side: str, ports: Sequence[Port], named: list[Role | None], orders: list[list[Role]]) -> list[Role]:
    """By name if every port has one that says what it is; else by position, which no such name may contradict."""
    roles = [role for role in named if role]
    if len(roles) == len(ports):
        for at, role in enumerate(roles):
            if role in roles[:at]:
                raise ValueError(f"both {ports[roles.index(role)].name} and {ports[at].name} are {role}")
        return roles
    unknown = f"its {side} {ports[named.index(None)].name} is named after no port"
    order = next((order for order in orders if len(order) == len(ports)), None)
    if order is None:
        lists = " or ".join(dict.fromkeys(f"({', '.join(role.names[0] for role in order)})" for order in orders))
        raise ValueError(f"{unknown}, and by position it would need {lists}, not {plural(len(ports), side)}")
    for port, by_name, by_position in zip(ports, named, order, strict=True):
        if by_name not in (None, by_position):
            raise ValueError(f"{unknown}, and {port.name} is {by_name} by name, but {by_position} by position")
    return order


def _attrs(forward: OpDef, backward: OpDef) -> dict[str, str]:
    known = {name: attr for attr in forward.attrs for name in (*attr.aliases, attr.name)}
    names = {}
    for attr in backward.attrs:
        source = next((known[name] for name in (attr.name, *attr.aliases) if name in known), None)
        if source is None and attr.required:
            raise ValueError(f"its attribute {attr.name} has no default, and {forward.label} has none of that name")
        if source and attr.type != source.type:
            raise ValueError(f"its attribute {attr.name} is {attr.type}, but that of {forward.label} is {source.type}")
        if source:
            names[attr.name] = source.name
    return names


def _check_port(forward: OpDef, role: Role, backward: OpDef, port: Port) -> None:
    if port.inplace:
        raise ValueError(f"{port.name} overwrites {port.inplace}, which the caller may still need")
    if port.variadic != role.port.variadic:
        raise ValueError(f"{port.name} is {role}, but only one of the two is variadic")
    ranks = {len(own.type.items) for own in (port, role.port) if not any(item.starred for item in own.type.items)}
    if len(ranks) > 1 or set(_dtypes(backward, port)).isdisjoint(_dtypes(forward, role.port)):
        what = "rank" if len(ranks) > 1 else "dtype"
        raise ValueError(f"{port} is {role}: {role.port.type}, but can never have the same {what}")
