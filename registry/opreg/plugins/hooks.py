"""Every hook that a plugin may implement. A backend's hooks are called for its own implementations only."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pluggy

from opreg.model.definition import OpDef
from opreg.plugins.api import Backend, Kernel, Pack, Refusal, Request, Saved
from opreg.reading.source import Document, Source

hookimpl = pluggy.HookimplMarker("opreg")
_hookspec = pluggy.HookspecMarker("opreg")(firstresult=True)


# Entry-point group opreg.backends


@_hookspec
def opreg_backend() -> Backend | None:
    """Describes the backend. Required."""


@_hookspec
def opreg_infer(request: Request) -> Sequence[Any] | None:
    """The outputs that the op's own rule leaves open: a spec, a shape or a dtype for each."""


@_hookspec
def opreg_select_format(request: Request) -> Sequence[Mapping[str, Any]] | None:
    """Rows as in YAML, for an implementation that lists none."""


@_hookspec
def opreg_check_supported(request: Request) -> str | Refusal | None:
    """None, or the reason for refusing this row at these shapes."""


@_hookspec
def opreg_build(request: Request) -> Kernel | None:
    """The kernel, which gets and returns arrays in the selected dtypes and layouts. Required."""


@_hookspec
def opreg_build_backward(request: Request, wrt: tuple[int, ...]) -> Kernel | None:
    """A kernel from the inputs and a cotangent per floating output to the gradients of the inputs at `wrt`."""


@_hookspec
def opreg_save(requests: Sequence[Request], keep: Callable[[str, bytes], str]) -> Saved | str | None:
    """For a bundle: options that serve these built requests with no compiler and no source; or why there are none.

    `keep(name, content)` adds a file, and gives the name that it has there.
    """


# Entry-point group opreg.bridges. An entry point has the name of its framework's package.


@_hookspec
def opreg_export(op: Any) -> Callable[..., Any] | None:
    """The `opreg.Op` as a callable of the framework."""


@_hookspec
def opreg_caller(op: Any) -> Callable[..., Any] | None:
    """What serves a call of the `opreg.Op` that has one of the framework's tensors among its inputs."""


# Entry-point group opreg.packs


@_hookspec
def opreg_pack() -> Pack | None:
    """Where the pack's definitions are. Required."""


# Entry-point group opreg.formats


@_hookspec
def opreg_read(source: Source) -> Sequence[Mapping[str, Any] | Document] | None:
    """The definitions in a file that is not our YAML, as documents in our YAML's keys; None if it is not this plugin's.

    It is asked about every such file, named or in a folder. `source.flaw(message, line)` reports what is wrong.
    """


@_hookspec
def opreg_read_custom(name: str, description: Mapping[str, Any], folder: Path) -> Mapping[str, Any] | None:
    """For `Registry.register_custom`: the description as a document in our YAML's keys.

    Raises an ExceptionGroup of ValueErrors, one for each rule that the description breaks.
    """


@_hookspec
def opreg_write(ops: Sequence[OpDef], format: str) -> str | None:
    """The ops as one file's text, or None if the format is another plugin's.

    Leave out what the format cannot hold: the text is read back, and the difference is listed for the user.
    """


@_hookspec
def opreg_formats() -> Sequence[str] | None:
    """The names that `opreg_write` takes, for a message about one that is misspelt."""
