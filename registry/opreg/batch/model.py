"""What a batch is asked for, and what comes of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attrs import field, frozen

from opreg.errors import OpregError, plural
from opreg.op import Op


@frozen
class Build:
    """An op, or its name, with inputs and attributes as `op.build` takes them.

    With `every_row`, the inputs give only their shapes: every implementation is built in all its dtypes and layouts.
    With no inputs at all, each implementation is built whose one library serves all shapes.
    """

    op: Op | str
    inputs: Sequence[Any] | None = None
    attrs: Mapping[str, Any] = field(factory=dict)
    every_row: bool = False


class Result(NamedTuple):
    op: str
    signature: str
    status: str  # built, cached, skipped or failed
    backend: str = ""
    error: OpregError | None = None  # why it failed, or was skipped

    def __str__(self) -> str:
        signature = f"({self.signature})" if self.signature else ""
        backend = f" [{self.backend}]" if self.backend else ""
        error = f": {self.error}" if self.error else ""
        return f"{self.status:7}  {self.op}{signature}{backend}{error}"


class Batch(NamedTuple):
    results: tuple[Result, ...]  # in the order asked, each once
    bundle: Path | None = None  # if one was written
    not_held: tuple[str, ...] = ()  # what it could not hold, with the reasons

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status == "failed"]

    @property
    def ok(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        statuses = [result.status for result in self.results]
        counts = [f"{statuses.count(status)} {status}" for status in ("built", "cached", "skipped", "failed")]
        lines = [str(result) for status in ("skipped", "failed") for result in self.results if result.status == status]
        lines += [f"not held {line}" for line in self.not_held]
        lines += [f"{plural(len(statuses), 'kernel')}: {', '.join(counts)}"]
        if self.bundle:
            lines.append(f"wrote {self.bundle}")
        return "\n".join(lines)
