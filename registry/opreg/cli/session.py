"""What all commands share: their options, and how results and errors come out."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import click

from opreg.atomic import written_whole
from opreg.cli.data import json_text, load_data, mistake_data, original_traceback, rejection_data
from opreg.cli.terminal import printable
from opreg.errors import ArgumentError, DefinitionError, OpregError, PluginError, SelectionError
from opreg.registry import Registry

F = TypeVar("F", bound=Callable[..., Any])

_FILES = click.option(
    "-f",
    "--file",
    "files",
    multiple=True,
    type=click.Path(),
    help="Load definitions from a file or folder, as OPREG_PATH does.",
)
_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_TIMINGS = click.option("--timings", is_flag=True, help="Also print count and time per stage and plugin.")


class Report(NamedTuple):
    """A command's result, for a program and for a person."""

    data: Any
    text: str
    failed: bool = False


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for several options, which the help lists in this order."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


common_options = stacked(_FILES, _JSON, _TIMINGS)


def given(name: str, context: click.Context | None = None) -> list[Any]:
    """The values of a common option, which may stand before the command's name, after it, or both."""
    context = context or click.get_current_context()
    outer = given(name, context.parent) if context.parent else []
    return [*outer, context.params[name]] if context.params.get(name) else outer


def reporting(function: Callable[..., Report]) -> Callable[..., None]:
    """Makes a command of a function that takes a new registry and its own options, and returns a Report."""

    @functools.wraps(function)
    def command(files: object, as_json: object, timings: object, **options: Any) -> None:
        registry, prints_json = Registry(index=True), bool(given("as_json"))
        with ExitStack() as stack:
            timed = stack.enter_context(registry.timed()) if given("timings") else None
            if prints_json:  # what a kernel prints is not part of the answer
                stack.enter_context(redirect_stdout(sys.stderr))
            try:
                report, is_error = function(registry, **options), False
            except OpregError as error:
                report, is_error = _error_report(error), True
        if prints_json:
            extra = {} if timed is None else {"timings": [row._asdict() for row in timed]}
            click.echo(json_text(report.data | extra | load_data(registry)))
        if report.text and (is_error or not prints_json):
            click.echo(printable(report.text), err=is_error)
        if timed is not None and not prints_json:
            click.echo(timed, err=True)
        sys.exit(int(report.failed))

    return common_options(command)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """An error such as a full disk names no file, so `path` stands in."""
    try:
        yield
    except OSError as error:
        raise ArgumentError(f"cannot write {error.filename or path}: {error.strerror}") from None


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """It replaces the old one whole: that may be a mapped input, or a library that a running program has loaded."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as stream:
            yield stream


def tell(lines: Sequence[str]) -> None:
    """On standard error, so that what a command prints is only its answer. With --json they are in the data."""
    if lines and not given("as_json"):
        click.echo(printable("\n".join(lines)), err=True)


def _error_report(error: OpregError) -> Report:
    data: dict[str, Any] = {"error": str(error), "kind": type(error).__name__}
    if isinstance(error, DefinitionError):
        return Report(data | {"mistakes": list(map(mistake_data, error.mistakes))}, str(error), failed=True)
    if isinstance(error, SelectionError):
        data["rejected"] = list(map(rejection_data, error.rejected))
    if isinstance(error, PluginError):
        data |= {"plugin": error.plugin, "op": error.op, "stage": error.stage, "traceback": original_traceback(error)}
    return Report(data, f"{data.get('traceback', '')}\nerror: {error}".lstrip(), failed=True)
