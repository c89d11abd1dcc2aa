"""Text for a person to read."""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a definition must not steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """Plain columns, with nothing wrapped or cut, so that grep and awk can read them."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A cell that a spreadsheet would take for a formula gets a ' before it."""
    import csv

    text = io.StringIO()
    cells = ([f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    return text.getvalue().removesuffix("\n")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of how many are done, and of how many. It draws on standard error, if that is a terminal."""
    bar = click.progressbar(length=1, label=label, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty())

    def show(done: int, total: int) -> None:
        bar.length = total
        bar.update(done - bar.pos)

    with bar:
        yield show


def byte_size(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:,.1f} kB"
