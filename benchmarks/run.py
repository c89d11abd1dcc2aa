"""Runs every benchmark, or those named, and draws the chart of docs/performance.md from what they report.

python benchmarks/run.py [NAME...]
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

HERE = Path(__file__).parent
CHART = HERE.parent / "docs" / "performance.svg"
_LABELS, _PER_DOUBLING, _ROW = 470, 52, 22  # pixels


def scripts():
    return [file.stem for file in sorted(HERE.glob("*.py")) if file.name != "run.py" and "__main__" in file.read_text()]


def chart(headlines):
    """Bars on a log scale: to the right of the line opreg is faster than its peer, to the left slower."""
    headlines = sorted(headlines, key=lambda headline: -headline[1])
    steps = [math.log2(speed_up) * _PER_DOUBLING for _, speed_up in headlines]
    zero = _LABELS - min(*steps, 0) + 10
    width, height = zero + max(*steps, 0) + 60, _ROW * len(steps) + 40
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" font-family="sans-serif" '
        f'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{zero:.0f}" y="18" text-anchor="middle" font-weight="bold">Speed-up over the peer, log scale</text>',
    ]
    for row, ((label, speed_up), step) in enumerate(zip(headlines, steps, strict=True)):
        y, colour = 30 + row * _ROW, "#2b7bba" if step >= 0 else "#d1603d"
        parts += [
            f'<text x="{_LABELS}" y="{y + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{zero + min(step, 0):.0f}" y="{y}" width="{abs(step):.0f}" height="17" fill="{colour}"/>',
            f'<text x="{zero + max(step, 0) + 5:.0f}" y="{y + 13}">{speed_up:.2g}x</text>',
        ]
    return "\n".join([*parts, f'<path d="M{zero:.0f} 26V{height - 8}" stroke="#444"/></svg>\n'])


def main(names):
    failed = []
    with tempfile.NamedTemporaryFile("r") as log:
        for name in names or scripts():
            print(f"## {name}\n", flush=True)
            if subprocess.run(
                [sys.executable, HERE / f"{name}.py"], env=os.environ | {"HEADLINES": log.name}
            ).returncode:
                failed.append(name)
        if failed:
            sys.exit(f"failed: {', '.join(failed)}")
        if not names:
            CHART.write_text(chart([json.loads(line) for line in log]))


if __name__ == "__main__":
    main(sys.argv[1:])
