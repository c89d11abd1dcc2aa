"""A call has a flat run of tensors, and a port for each: a variadic port is repeated. These lead back to the ports."""

from collections.abc import Sequence
from typing import Any

from opreg.model.definition import Port


def by_port(inputs: Sequence[Port], ports: Sequence[Port], values: Sequence[Any], group: type = tuple) -> list[Any]:
    """From a value per tensor back to one per input port; a variadic port has a `group` of them."""
    groups: dict[str, list[Any]] = {port.name: [] for port in inputs}
    for port, value in zip(ports, values, strict=True):
        groups[port.name].append(value)
    return [group(groups[port.name]) if port.variadic else groups[port.name][0] for port in inputs]


def overwritten(inputs: Sequence[Port], outputs: Sequence[Port]) -> dict[int, int]:
    """For each in-place output, the position of the input tensor that it overwrites."""
    names = [port.name for port in inputs]
    return {at: names.index(port.inplace) for at, port in enumerate(outputs) if port.inplace}
