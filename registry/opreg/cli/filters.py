"""Chooses among the loaded ops: by name, by pattern, and by the filter options."""

from collections.abc import Sequence
from typing import Any

import click

from opreg.cli.session import stacked
from opreg.errors import ArgumentError
from opreg.op import Op
from opreg.queries.search import is_pattern
from opreg.registry import Registry

filter_options = stacked(
    click.option("--text", help="Only ops with all these words in their names, docs, ports or settings."),
    click.option("--backend", help="Only ops that have this backend."),
    click.option("--target", help="Only ops that run on this target."),
    click.option("--dtype", help="Only ops with a row that has this dtype."),
    click.option("--format", help="Only ops with a row that has this format."),
    click.option("--attr", "--attribute", "attr", help="Only ops with an attribute whose name fits this pattern."),
    click.option("--origin", help="Only ops from a file whose path has this in it."),
)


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


def ops_named(registry: Registry, names: Sequence[str]) -> list[Op]:
    """A name may be a pattern, which need match nothing."""
    found = [registry.find(name) if is_pattern(name) else [registry[name]] for name in names]
    return list(dict.fromkeys(op for ops in found for op in ops))
