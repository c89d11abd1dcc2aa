"""What all commands share: their options, the registry, and how results and errors come out."""

import functools
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from opreg.cli.terminal import printable
from opreg.errors import ArgumentError, DefinitionError, FlawWarning, OpregError, PluginError, SelectionError, plural
from opreg.op import Op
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


def common_options(function: F) -> F:
    """They may stand before the command's name or after it."""
    return _FILES(_JSON(_TIMINGS(function)))


def _contexts(context: click.Context | None) -> Iterator[click.Context]:
    if context:
        yield from _contexts(context.parent)
        yield context


def _given(context: click.Context, name: str) -> list[Any]:
    return [level.params[name] for level in _contexts(context) if level.params.get(name)]


def definition_paths(context: click.Context) -> list[str]:
    inherited = [path for path in os.environ.get("OPREG_PATH", "").split(os.pathsep) if path]
    return inherited + [path for paths in _given(context, "files") for path in paths]


def reporting(*, loads: bool = True) -> Callable[[Callable[..., Report]], Callable[..., None]]:
    """Makes a command of a function that takes a registry and its own options, and returns a Report."""

    def decorate(function: Callable[..., Report]) -> Callable[..., None]:
        @functools.wraps(function)
        def command(files: object, as_json: object, timings: object, **options: Any) -> None:
            context = click.get_current_context()
            registry = Registry(index=True)
            with ExitStack() as stack:
                timed = stack.enter_context(registry.timed()) if _given(context, "timings") else None
                if _given(context, "as_json"):  # what a kernel prints is not part of the answer
                    stack.enter_context(redirect_stdout(sys.stderr))
                try:
                    if loads and (paths := definition_paths(context)):
                        load(registry, paths, counts_others=context.command.name == "list")
                    report, is_error = function(registry, **options), False
                except OpregError as error:
                    report, is_error = _error_report(error), True
            if _given(context, "as_json"):
                extra = {} if timed is None else {"timings": [row._asdict() for row in timed]}
                click.echo(json_text(report.data | extra | load_data(registry)))
            if report.text and (is_error or not _given(context, "as_json")):
                click.echo(printable(report.text), err=is_error)
            if timed is not None and not _given(context, "as_json"):
                click.echo(timed, err=True)
            sys.exit(int(report.failed))

        return common_options(command)

    return decorate


def load(registry: Registry, paths: Sequence[str], *, counts_others: bool = True) -> list[str]:
    with warnings.catch_warnings(action="ignore", category=FlawWarning):
        names = registry.load(*paths)
    lines = [f"{place}: flaw: {message}" for place, message in registry.flaws]
    if registry.passed_over and counts_others:
        lines.append(f"{plural(len(registry.passed_over), 'file')} passed over, with no definitions")
    tell(lines)
    return names


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """An error such as a full disk names no file, so `path` stands in."""
    try:
        yield
    except OSError as error:
        raise ArgumentError(f"cannot write {error.filename or path}: {error.strerror}") from None


def ops_named(registry: Registry, names: Sequence[str]) -> list[Op]:
    """A name may be a pattern, which need match nothing."""
    found = [registry.find(name) if is_pattern(name) else [registry[name]] for name in names]
    return list(dict.fromkeys(op for ops in found for op in ops))


def is_pattern(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


def tell(lines: Sequence[str]) -> None:
    """On standard error, so that what a command prints is only its answer. With --json they are in the data."""
    if lines and not _given(click.get_current_context(), "as_json"):
        click.echo(printable("\n".join(lines)), err=True)


def load_data(*registries: Registry) -> dict[str, Any]:
    flaws = [mistake_data(flaw) for registry in registries for flaw in registry.flaws]
    passed_over = [file for registry in registries for file in registry.passed_over]
    return {"flaws": flaws, "passed_over": passed_over} if flaws or passed_over else {}


def json_text(data: Any) -> str:
    """JSON has no infinity or NaN, so such a default comes as text."""
    text = json.dumps(data, indent=2, default=str)
    if "Infinity" in text or "NaN" in text:
        text = json.dumps(json.loads(text, parse_constant=str), indent=2)
    return text


def mistake_data(mistake: Any) -> dict[str, Any]:
    return {**mistake.location._asdict(), "message": mistake.message}


def rejection_data(rejection: Any) -> dict[str, Any]:
    return {
        "backend": rejection.backend,
        "code": rejection.code,
        "reason": rejection.reason,
        "location": str(rejection.impl.location),
    }


def original_traceback(error: BaseException) -> str:
    """Of the exception in a plugin or in user code that `error` reports, without our own frames above it."""
    cause = error.__cause__
    if cause is None or isinstance(cause, OpregError):
        return ""
    import traceback

    import pluggy

    report = traceback.TracebackException.from_exception(cause)
    plumbing = (
        os.path.dirname(os.path.dirname(__file__)) + os.sep,
        os.path.dirname(pluggy.__file__),
        "<",
    )
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(plumbing)]
    return "".join(report.format()).rstrip()


def _error_report(error: OpregError) -> Report:
    data: dict[str, Any] = {"error": str(error), "kind": type(error).__name__}
    if isinstance(error, DefinitionError):
        return Report(data | {"mistakes": list(map(mistake_data, error.mistakes))}, str(error), failed=True)
    if isinstance(error, SelectionError):
        data["rejected"] = list(map(rejection_data, error.rejected))
    if isinstance(error, PluginError):
        data |= {"plugin": error.plugin, "op": error.op, "stage": error.stage, "traceback": original_traceback(error)}
    return Report(data, f"{data.get('traceback', '')}\nerror: {error}".lstrip(), failed=True)


def complete_op(context: click.Context, _parameter: click.Parameter, incomplete: str) -> list[str]:
    registry = Registry(index=True)
    with suppress(OpregError), warnings.catch_warnings(action="ignore"):  # a prompt is no place for a file's mistakes
        if paths := definition_paths(context):
            registry.load(*paths)
    return sorted({name for op in registry.summaries() for name in (op.name, op.label) if name.startswith(incomplete)})


op_argument = click.argument("name", metavar="OP", shell_complete=complete_op)
