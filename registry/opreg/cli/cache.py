"""opreg cache: show, prune and clear the build cache."""

import time
from typing import Any

import click

import opreg
from opreg.cache.limit import INDEXES, CacheEntry, parse_size, size_limit
from opreg.cli.session import Report, common_options, reporting
from opreg.cli.terminal import byte_size, table
from opreg.errors import plural


@click.group(invoke_without_command=True)
@common_options
@click.pass_context
def cache(context: click.Context, /, **_: Any) -> None:
    """Show, prune or clear the build cache. OPREG_CACHE_DIR moves it."""
    if context.invoked_subcommand is None:
        context.invoke(show)


@cache.command()
@reporting
def show(_registry: opreg.Registry) -> Report:
    """List the cached builds."""
    builds = opreg.BuildCache()
    entries = builds.entries()
    rows = [
        (entry.label, byte_size(entry.size), time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)))
        for entry in entries
    ]
    listing = f"\n{table(('build', 'size', 'last used'), rows, '  ')}" if rows else ""
    data = {"path": builds.root, "limit": size_limit(), **_data(entries)}
    return Report(data, f"{builds.root}: {_total(entries)}, with a limit of {byte_size(size_limit())}{listing}")


@cache.command()
@click.option(
    "--days", type=click.FloatRange(min=0), default=30, show_default=True, help="Remove builds unused for longer."
)
@click.option(
    "--max-size", type=parse_size, metavar="SIZE", help="Keep the most recently used up to this, such as 500M."
)
@reporting
def prune(_registry: opreg.Registry, days: float, max_size: int | None) -> Report:
    """Remove builds that are old, or whose sources have changed."""
    removed = opreg.BuildCache().prune(max_bytes=max_size, max_days=days)
    return _removal(removed, days)


@cache.command()
@reporting
def clear(_registry: opreg.Registry) -> Report:
    """Remove every build, and every index of definitions."""
    removed = opreg.BuildCache().clear()
    return _removal(removed, 0)


def _removal(builds: list[CacheEntry], days: float) -> Report:
    """Indexes of that age go too. The next query makes one again."""
    indexes = sum(entry.label == INDEXES for entry in opreg.BuildCache().prune_files(days))
    also = f", and {plural(indexes, 'index file')}" if indexes else ""
    return Report(_data(builds) | {"indexes": indexes}, f"removed {_total(builds)}{also}")


def _data(entries: list[CacheEntry]) -> dict[str, Any]:
    return {"bytes": sum(entry.size for entry in entries), "entries": [entry._asdict() for entry in entries]}


def _total(entries: list[CacheEntry]) -> str:
    return f"{plural(len(entries), 'build')}, {byte_size(sum(entry.size for entry in entries))}"
