"""bench: times an op's implementations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from opreg.cli.calls import op_command
from opreg.cli.inputs import in_each_size, size_option
from opreg.cli.session import Report
from opreg.cli.terminal import table
from opreg.errors import plural
from opreg.op import Op

if TYPE_CHECKING:
    from opreg.testing import Benchmark

_BAR = 30  # characters


@op_command
@size_option
@click.option(
    "--seconds", type=click.FloatRange(min=0, min_open=True), default=0.3, show_default=True, help="Per implementation."
)
@click.option("--record", is_flag=True, help="Let selection prefer the winner for inputs of this shape class.")
@click.option("--forget", is_flag=True, help="Remove the op's recorded winners, and time nothing.")
def bench(
    op: Op, inputs: list[Any], attrs: dict[str, Any], sizes: Sequence[Any], forget: bool, **options: Any
) -> Report:
    """Time an op's implementations on the same inputs."""
    from opreg import testing

    if forget:
        count = testing.forget_winners(op)
        return Report({"op": op.qualified_name, "forgotten": count}, f"forgot {plural(count, 'winner')}")
    results = [testing.bench(op, *own, attrs=attrs, **options) for own in in_each_size(inputs, sizes)]
    return Report(
        {"op": op.qualified_name, "benchmarks": [_data(result, options["record"]) for result in results]},
        "\n\n".join(_text(op, result, options["record"]) for result in results),
        failed=any(not result.winner or any(timing.failed for timing in result.timings) for result in results),
    )


def _data(result: "Benchmark", recorded: bool) -> dict[str, Any]:
    timings = [
        {key: getattr(timing, key) for key in ("backend", "seconds", "gigabytes_per_second", "note", "failed")}
        | {"location": str(timing.impl.location)}
        for timing in result.timings
    ]
    winner = result.winner and result.winner.backend
    head = {"inputs": result.inputs, "shape_class": result.shape_class, "winner": winner}
    return head | {"recorded": bool(recorded and winner), "timings": timings}


def _text(op: Op, result: "Benchmark", recorded: bool) -> str:
    times = [timing.seconds for timing in result.timings if timing.seconds]
    backends = [timing.backend for timing in result.timings]
    rows, notes = [], []
    for timing in result.timings:
        name = timing.backend if backends.count(timing.backend) == 1 else f"{timing.backend} ({timing.impl.location})"
        if seconds := timing.seconds:
            bar = "█" * max(round(_BAR * seconds / max(times)), 1)
            speed = f"{timing.gigabytes_per_second:8.2f}"
            rows.append((name, f"{seconds * 1e6:11,.2f}", speed, f"{seconds / min(times):7.2f}x", bar))
        if timing.failed:
            notes.append(f"  {name} FAILED: {timing.note}")
        elif timing.note:
            notes.append(f"  {name}: {timing.note}" if seconds else f"  {name} skipped: {timing.note}")
    header = ("backend", "µs per call", "GB/s".rjust(8), "relative", "")
    lines = [f"{op.definition.label}({result.inputs})", *([table(header, rows, "  ")] if rows else []), *notes]
    if recorded and result.winner:
        lines.append(f"  recorded {result.winner.backend} as the winner for {result.shape_class}")
    return "\n".join(lines)
