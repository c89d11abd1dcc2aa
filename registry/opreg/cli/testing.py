"""test: checks ops from their definitions alone."""

from typing import Any

import click

from opreg.cli.filters import ops_named
from opreg.cli.loading import complete_op, definition_paths, load_for_use
from opreg.cli.session import Report, reporting
from opreg.cli.terminal import progress_bar
from opreg.op import Op, pipeline_of
from opreg.queries.search import is_pattern
from opreg.registry import Registry


@click.command()
@click.argument("names", metavar="[OP]...", nargs=-1, shell_complete=complete_op)
@click.option("--backend", help="Test only this backend's implementations; 'gradient' for only the gradients.")
@click.option("--target", help="Test only the implementations for this target.")
@click.option("--cases", type=click.IntRange(min=1), help="How many to draw per implementation; by default 100 to 300.")
@click.option("--seed", type=click.IntRange(min=0), help="Another seed draws other cases; 0 by default.")
@click.option(
    "--timeout", type=click.FloatRange(min=0, min_open=True), help="Seconds until a run is a hang; 10 by default."
)
@click.option("--case", metavar="JSON", help="Run only this case, as a failure prints it.")
@click.option("-j", "--jobs", type=click.IntRange(min=1), help="How many ops at a time; by default one per core.")
@reporting
def test(registry: Registry, names: tuple[str, ...], **settings: Any) -> Report:
    """Test ops on drawn inputs, against their rule and their reference.

    An OP may be a pattern such as 'std::Reduce*'. With none, it tests the ops in the given files, or else all.
    """
    from opreg import testing

    paths, loaded = definition_paths(), load_for_use(registry)
    settings |= {key: settings[key] and settings[key].lower() for key in ("backend", "target")}
    ops = _chosen(registry, names, loaded if paths else None, settings["backend"], settings["target"])
    with progress_bar("testing") as progress:
        report = testing.check(ops, progress=progress, files=paths, **settings)
    results = [
        outcome._asdict()
        | {"finding": outcome.finding and outcome.finding._asdict() | {"case": str(outcome.finding.case)}}
        for outcome in report.outcomes
    ]
    return Report({"ok": report.ok, "results": results, "untested": report.untested}, str(report), failed=not report.ok)


def _chosen(
    registry: Registry, names: tuple[str, ...], loaded: list[str] | None, backend: str | None, target: str | None
) -> list[Op]:
    """An op that is named is always reported on. Any other must pass the filters."""
    named = [registry[name] for name in names if not is_pattern(name)]
    matched = list(registry) if loaded is None and not names else ops_named(registry, names or loaded or ())
    if backend == "gradient":
        matched = [op for op in matched if pipeline_of(op).has_gradient]
    elif backend or target:
        fitting = set(registry.find(backend=backend, target=target))
        matched = [op for op in matched if op in fitting]
    return list(dict.fromkeys(named + matched))
