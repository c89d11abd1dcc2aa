"""The options that choose among the loaded ops."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from opreg.errors import ArgumentError
from opreg.op import Op
from opreg.registry import Registry

F = TypeVar("F", bound=Callable[..., Any])

_FILTERS = (
    click.option("--text", help="Only ops with all these words in their names, docs, ports or settings."),
    click.option("--backend", help="Only ops that have this backend."),
    click.option("--target", help="Only ops that run on this target."),
    click.option("--dtype", help="Only ops with a row that has this dtype."),
    click.option("--format", help="Only ops with a row that has this format."),
    click.option("--attr", "--attribute", "attr", help="Only ops with an attribute whose name fits this pattern."),
    click.option("--origin", help="Only ops from a file whose path has this in it."),
)


def filter_options(function: F) -> F:
    for option in reversed(_FILTERS):
        function = option(function)
    return function


def no_match(registry: Registry, pattern: str | None) -> str:
    if not len(registry):
        return "no ops are loaded; name a file or folder with -f or OPREG_PATH"
    is_misspelt = pattern and not registry.summaries(pattern)
    return "no op matches" + (registry.suggest(pattern.strip("*")) if pattern and is_misspelt else "")


def chosen_ops(registry: Registry, patterns: list[str], filters: dict[str, Any]) -> list[Op]:
    """Raises ArgumentError if any pattern finds nothing."""
    chosen: dict[Op, None] = {}
    for pattern in patterns or [""]:
        found = registry.find(pattern, **filters)
        if pattern and pattern in registry and (exact := registry[pattern]) in found:
            found = [exact]
        if not found:
            raise ArgumentError((f"{pattern}: " if pattern else "") + no_match(registry, pattern))
        chosen |= dict.fromkeys(found)
    return list(chosen)
