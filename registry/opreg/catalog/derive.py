"""Makes an op's signature from those of its records, such that a call which fits any of them binds."""

from collections.abc import Sequence

from attrs import evolve

from opreg.model.definition import NO_FACTS, Attr, Port, Signature
from opreg.shapes.syntax import parse_type

_Side = tuple[Signature, tuple[Port, ...]]  # a record's inputs, or its outputs


def derive_signature(signatures: Sequence[Signature]) -> Signature:
    """The widest record names the ports; those that another record lacks are optional."""
    with_ports = [signature for signature in signatures if signature.ports] or signatures[:1]
    if len(with_ports) == 1:
        return with_ports[0] if len(signatures) == 1 else evolve(with_ports[0], attrs=derive_attrs(signatures))
    types: dict[str, tuple[str, ...]] = {}
    inputs = _ports([(signature, signature.inputs) for signature in with_ports], types)
    outputs = _ports([(signature, signature.outputs) for signature in with_ports], types)
    for at, output in enumerate(outputs):
        places = {_overwritten(signature, at) for signature in with_ports}
        if len(places) == 1 and (place := places.pop()) is not None and not inputs[place].variadic:
            del types[output.type.dtype]
            outputs[at] = evolve(output, type=inputs[place].type, inplace=inputs[place].name)
    return Signature(types, tuple(inputs), tuple(outputs), derive_attrs(signatures), ())


def _ports(sides: list[_Side], types: dict[str, tuple[str, ...]]) -> list[Port]:
    widest = max((ports for _, ports in sides), key=lambda ports: (any(port.variadic for port in ports), len(ports)))
    derived = []
    for at, port in enumerate(widest):
        dtypes: dict[str, None] = {}
        for signature, ports in sides:
            # Past a variadic port, a position no longer says which port a tensor goes to.
            is_exact = not any(earlier.variadic for earlier in (*ports[: at + 1], *widest[: at + 1]))
            for peer in ports[at : at + 1] if is_exact or _kinds(ports) == _kinds(widest) else ports:
                dtypes |= dict.fromkeys(signature.types.get(peer.type.dtype, (peer.type.dtype,)))
        variable = f"T{len(types)}"
        types[variable] = tuple(dtypes)
        optional = any(at >= len(ports) or ports[at].optional for _, ports in sides)
        derived.append(Port(port.name, parse_type(f"{variable}[...]"), port.location, optional, port.variadic))
    return derived


def _kinds(ports: tuple[Port, ...]) -> list[bool]:
    return [port.variadic for port in ports]


def _overwritten(signature: Signature, output: int) -> int | None:
    name = signature.outputs[output].inplace if output < len(signature.outputs) else None
    return [port.name for port in signature.inputs].index(name) if name else None


def derive_attrs(signatures: Sequence[Signature]) -> tuple[Attr, ...]:
    """Every record's attributes. Where defaults differ the op has None, which leaves each record its own."""
    by_name: dict[str, list[Attr]] = {}
    for signature in signatures:
        for attr in signature.attrs:
            by_name.setdefault(attr.name, []).append(attr)
    derived = []
    for attrs in by_name.values():
        defaults = {attr.default for attr in attrs} - {None}
        derived.append(
            evolve(
                attrs[0],
                type=attrs[0].type if len({attr.type for attr in attrs}) == 1 else "any",
                required=len(attrs) == len(signatures) and all(attr.required for attr in attrs),
                default=defaults.pop() if len(defaults) == 1 else None,
                choices=attrs[0].choices if len({attr.choices for attr in attrs}) == 1 else (),
                facts=NO_FACTS,
            )
        )
    return tuple(derived)
