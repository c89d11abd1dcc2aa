"""build: one kernel with its artifacts, or many at once, and a bundle of them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from opreg.cli.calls import choice_data
from opreg.cli.filters import ops_named
from opreg.cli.inputs import call_options, in_each_size, narrowed, read_call, size_option
from opreg.cli.loading import complete_op, load_for_use
from opreg.cli.session import Report, output_file, reporting
from opreg.cli.terminal import byte_size, progress_bar
from opreg.errors import ArgumentError, DefinitionError, Location, Mistake, OpregError
from opreg.op import Op
from opreg.reading.files import BUNDLE
from opreg.registry import Registry

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from opreg.batch.model import Build

_CONNECT_SECONDS = 10
_MAX_LINE = 100_000


def _one_line(function: Any) -> Any:
    """What says which kernels to build. A line of a batch file has the same."""
    name = click.argument("name", metavar="[OP]", required=False, shell_complete=complete_op)
    rows = click.option("--every-row", is_flag=True, help="Build every implementation in all its dtypes and layouts.")
    return name(call_options(size_option(rows(function))))


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@_one_line
def _line() -> None:
    """Only its parser is used."""


@click.command(context_settings={"ignore_unknown_options": True})
@_one_line
@click.option(
    "--batch", "lists", multiple=True, type=click.Path(allow_dash=True), help="A file with OP INPUT... on each line."
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    help="A bundle, NAME.opreg; or for one kernel, a folder for its artifacts.",
)
@click.option(
    "--emit", is_flag=True, help="For one kernel, print the artifacts that are text, such as its graph and C."
)
@click.option("-j", "--jobs", type=click.IntRange(min=1), help="How many kernels at a time.")
@click.option("--scheduler", metavar="ADDRESS", help="Compile on this Dask cluster.")
@click.option(
    "--cpu", "levels", multiple=True, help="Build for this level: native, portable, or the likes of x86-64-v3."
)
@reporting
def build(
    registry: Registry,
    lists: Sequence[str],
    out: Path | None,
    emit: bool,
    jobs: int | None,
    scheduler: str | None,
    levels: Sequence[str],
    **line: Any,
) -> Report:
    """Build kernels, and write their artifacts or a bundle.

    OP may be a pattern such as 'Reduce*', and an input is as for `opreg run`. Without inputs, it builds what serves
    all shapes; without OP, it does so for every op in the given files.
    """
    loaded = load_for_use(registry)
    if not (line["name"] or lists or loaded):
        raise click.UsageError("Name an op, a --batch file, or a file of definitions.")
    builds = [one for file in lists for one in _read_batch(registry, file, line)]
    if line["name"] or not lists:
        builds += _builds(registry, loaded, **line)
    is_bundle = out is not None and out.suffix.lower() == BUNDLE
    is_one = len(builds) == 1 and not (lists or scheduler or levels or is_bundle or builds[0].every_row)
    if is_one and isinstance(op := builds[0].op, Op) and line["name"] and (builds[0].inputs or not op.inputs):
        return _build_one(op, builds[0], out, emit)
    if emit or (out and not is_bundle):
        raise click.UsageError("--emit and -o FOLDER are for one kernel. Several go into a bundle: -o NAME.opreg.")
    with ExitStack() as stack:
        executor = _dask_executor(scheduler, stack) if scheduler else None
        progress = stack.enter_context(progress_bar("building"))
        batch = registry.build(builds, executor=executor, jobs=jobs, cpu=levels, bundle=out, progress=progress)
    data = {
        "results": [result._asdict() for result in batch.results],
        "bundle": batch.bundle,
        "not_held": batch.not_held,
    }
    text = f"{batch}\n{out} is not written" if out and not batch.bundle else str(batch)
    did_nothing = not batch.bundle and all(result.status == "skipped" for result in batch.results)
    return Report(data, text, failed=not batch.ok or did_nothing)


def _builds(
    registry: Registry, loaded: Sequence[str], name: str | None, sizes: Sequence[Any], every_row: bool, **call: Any
) -> list["Build"]:
    from opreg.batch.model import Build

    ops = ops_named(registry, [name]) if name else [registry[own] for own in loaded]
    if not ops:
        raise ArgumentError(f"no op matches {name!r}" if name else "it names no op")
    builds = []
    for op in ops:
        inputs, attrs = read_call(op, call["inputs"], call["attrs"])
        builds += [Build(narrowed(op, call), own or None, attrs, every_row) for own in in_each_size(inputs, sizes)]
    return builds


def _read_batch(registry: Registry, file: str, defaults: dict[str, Any]) -> Iterator["Build"]:
    """An option on the command line holds for each line that does not give it."""
    try:
        with click.open_file(file, encoding="utf-8-sig") as stream:
            lines = stream.read().splitlines()
    except (OSError, UnicodeError) as error:
        raise ArgumentError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from None
    inherited = {key: value for key, value in defaults.items() if value and key not in ("name", "inputs")}
    mistakes = []
    for number, text in enumerate(lines, 1):
        try:
            if len(text) > _MAX_LINE:
                raise ValueError(f"a line has at most {_MAX_LINE} characters")
            if words := shlex.split(text, comments=True):
                given = _line.make_context("build", words).params
                yield from _builds(registry, [], **given | {k: v for k, v in inherited.items() if not given[k]})
        except click.UsageError as error:
            mistakes.append(Mistake(Location(file, number), error.format_message()))
        except (OpregError, ValueError) as error:
            mistakes.append(Mistake(Location(file, number), str(error)))
    if mistakes:
        raise DefinitionError(mistakes)


def _dask_executor(address: str, stack: ExitStack) -> "Executor":
    try:
        from distributed import Client
    except ImportError:
        raise OpregError("--scheduler needs Dask, which the extra `dask` installs") from None
    try:
        client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise OpregError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    if not client.nthreads():
        click.echo(f"waiting for a worker to join {address}", err=True)
    executor: Executor = client.get_executor(pure=False)
    return executor


def _build_one(op: Op, build: "Build", out: Path | None, emit: bool) -> Report:
    inputs = build.inputs or ()
    choice, artifacts = op.select(*inputs, **build.attrs), op.build(*inputs, **build.attrs).artifacts
    lines = [str(choice)]
    for name, content in artifacts.items():
        if out:
            with output_file(out / Path(name).name) as stream:
                stream.write(content)
        lines.append(f"  built    {out / name if out else name} ({byte_size(len(content))})")
    data = choice_data(choice) | {"artifacts": {name: len(content) for name, content in artifacts.items()}}
    if emit:
        texts = {name: content.decode(errors="replace") for name, content in artifacts.items() if _is_text(content)}
        data["emitted"] = texts
        lines += [f"\n==> {name} <==\n{text.rstrip()}" for name, text in texts.items()]
    return Report(data, "\n".join(lines))


def _is_text(content: bytes) -> bool:
    return not re.search(rb"[\0-\x08\x0e-\x1a]", content)
