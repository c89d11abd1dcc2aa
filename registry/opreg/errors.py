"""Every error that opreg raises, and the wording that they share."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Location(NamedTuple):
    """A place in a file. Lines and columns count from 1; 0 means not known."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class Mistake(NamedTuple):
    """One thing wrong with a definition."""

    location: Location
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class OpregError(Exception):
    """The base of every error that opreg raises."""


class DefinitionError(OpregError):
    """Definitions hold mistakes. All that were found are in `mistakes`."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = tuple(sorted(set(mistakes)))
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


class FlawWarning(UserWarning):
    """Files in another format have flaws. What was sound in them is loaded; `Registry.flaws` has the list."""


class UnknownOpError(OpregError, KeyError):
    """No op has this name, or several do."""

    __str__ = Exception.__str__  # KeyError would quote the sentence


class ArgumentError(OpregError):
    """An input, attribute or spec that cannot be used as given."""


class InferError(OpregError):
    """The inputs contradict the op's rule, or nothing can say what the outputs are."""


class DtypeError(InferError):
    """The inputs' dtypes are not among the op's types."""


class UnsettledError(InferError):
    """Nothing says what an output's shape or dtype is."""


class SelectionError(OpregError):
    """No implementation fits. `rejected` says why, for each one."""

    def __init__(self, message: str, rejected: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.rejected = tuple(rejected)


class GradientError(OpregError):
    """An op has no gradient, or its backward op does not fit it."""


class CacheError(OpregError):
    """The build cache cannot be written."""


class PluginError(OpregError):
    """A plugin, or user code that it ran, failed. An original exception is the `__cause__`."""

    plugin: str | None = None
    op: str | None = None
    stage: str | None = None

    def __str__(self) -> str:
        if self.stage is None:
            return super().__str__()
        op = f"{self.op}: " if self.op else ""
        plugin = f" in {self.plugin}" if self.plugin else ""
        return f"{op}{self.stage} failed{plugin}: {super().__str__()}"


class BuildError(PluginError):
    """A kernel could not be compiled or loaded."""


class KernelError(PluginError):
    """A kernel failed, or gave a result that differs from the op's rule."""


def blame(error: BaseException, plugin: str | None, op: str | None, stage: str) -> PluginError:
    """The error to raise for `error`, which came out of a hook or user code."""
    if isinstance(error, PluginError) and error.stage is None:
        blamed = error
    else:
        kind = {"build": BuildError, "run": KernelError}.get(stage, PluginError)
        blamed = kind(str(error) if isinstance(error, OpregError) else f"{type(error).__name__}: {error}")
        blamed.__cause__ = error
    blamed.plugin, blamed.op, blamed.stage = plugin, op, stage
    return blamed


def brief(value: object) -> str:
    """A user's value, quoted and cut to fit in a message."""
    import reprlib

    quoter = reprlib.Repr()
    quoter.maxstring = quoter.maxother = 100
    return quoter.repr(value)


def suggest(word: object, known: Iterable[str], *, most: int = 1) -> str:
    """The end of a sentence about an unknown word: the nearest known one, or all of them if they are few."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    if close := get_close_matches(str(word)[:100].lower(), spellings, n=most):
        return f"; did you mean {spellings[close[0]]!r}?" + "".join(f" Or {spellings[name]!r}?" for name in close[1:])
    return f"; expected one of: {', '.join(spellings.values())}" if 0 < len(spellings) <= 20 else ""


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
