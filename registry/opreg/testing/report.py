"""What a test is asked to do, and what comes of it."""

import os
import shlex
from collections.abc import Sequence
from textwrap import indent
from typing import NamedTuple

from opreg.errors import plural
from opreg.op import Op
from opreg.testing.case import Case

GRADIENT = "gradient"  # stands where a backend's name does


class Settings(NamedTuple):
    cases: int | None = None  # drawn per implementation; by default, as many as suit it
    seed: int = 0
    timeout: float = 10  # seconds for one run of a kernel
    backend: str | None = None  # only this one, or only the gradient
    target: str | None = None
    case: Case | None = None  # only this one
    files: Sequence[str] | None = None  # for the command that repeats a failure; by default, those of the op


class Finding(NamedTuple):
    check: str
    message: str
    case: Case
    inputs: tuple[str, ...] = ()  # as text


class Outcome(NamedTuple):
    """For one implementation, or for an op's gradient."""

    op: str
    backend: str
    status: str  # passed, failed or skipped
    location: str = ""
    cases: int = 0  # that ran and passed
    note: str = ""  # why it was skipped, or what was left unchecked
    finding: Finding | None = None
    command: str = ""  # repeats the finding

    def __str__(self) -> str:
        head = f"{self.status.upper() if self.finding else self.status:7}  {self.op} [{self.backend}]"
        if self.finding is None:
            return f"{head}: " + "; ".join(filter(None, [plural(self.cases, "case") if self.cases else "", self.note]))
        check, message, case, inputs = self.finding
        lines = [f"{check}: {message}", *filter(None, [self.note]), "smallest input:"]
        lines += [indent(text, "  ") for text in inputs]
        lines += [f"  {name} = {value!r}" for name, value in case.attrs.items()]
        if case.strides != "dense":
            lines.append(f"  with {case.strides} strides")
        return f"{head} ({self.location})\n" + indent("\n".join([*lines, f"repeat: {self.command}"]), "  ")


class Report(NamedTuple):
    """It is true if nothing failed, and some implementation of each op ran."""

    outcomes: tuple[Outcome, ...]

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.finding]

    @property
    def untested(self) -> list[str]:
        """The ops of which nothing ran."""
        ran = {outcome.op for outcome in self.outcomes if outcome.status != "skipped"}
        return [op for op in dict.fromkeys(outcome.op for outcome in self.outcomes) if op not in ran]

    @property
    def ok(self) -> bool:
        return bool(self.outcomes) and not self.failures and not self.untested

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        statuses = [outcome.status for outcome in self.outcomes]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped"))
        ops, cases = len({outcome.op for outcome in self.outcomes}), sum(outcome.cases for outcome in self.outcomes)
        summary = f"{plural(ops, 'op')}, {plural(cases, 'case')}: {counts}"
        if self.untested or not self.outcomes:
            summary += f"; nothing was tested of {', '.join(self.untested) or 'any op'}, which is no pass"
        return "\n".join([*map(str, sorted(self.outcomes, key=lambda outcome: bool(outcome.finding))), summary])


def command_for(op: Op, backend: str, case: Case, settings: Settings) -> str:
    """For a shell; or for Python, if that is where a part of the op was registered."""
    label, has_timeout = op.definition.label, settings.timeout != Settings().timeout
    places = [op.location, *(impl.location for impl in op.impls)]
    if any(place.file.endswith((".py", ">")) for place in places) and settings.files is None:
        timeout = f", timeout={settings.timeout:g}" if has_timeout else ""
        return f"opreg.testing.check(reg[{label!r}], backend={backend!r}{timeout}, case={str(case)!r})"
    own = dict.fromkeys(place.file for place in places if os.path.isfile(place.file))
    files = own if settings.files is None else settings.files
    words = [*(word for file in files for word in ("-f", file)), label, "--backend", backend]
    if has_timeout:
        words += ["--timeout", f"{settings.timeout:g}"]
    return shlex.join(["opreg", "test", *words, "--case", str(case)])
