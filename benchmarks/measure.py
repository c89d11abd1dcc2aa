"""Timing and tables for all benchmarks. Figures are only ever compared within one run."""

import json
import os
from statistics import geometric_mean

from opreg.testing.timing import best_times

__all__ = ["best_times", "comparison", "headline", "print_comparisons", "print_table"]


def print_table(header, rows):
    """As Markdown, for docs/performance.md."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def headline(label, speed_up):
    """A bar in the chart that run.py draws."""
    with open(os.environ.get("HEADLINES", os.devnull), "a") as log:
        print(json.dumps([label, speed_up]), file=log)


def comparison(work, ours, peer_name, peer, bar=None):
    """A row for `print_comparisons`. `bar` is the most that the ratio should be."""
    verdict = "" if bar is None else f"{bar:.2g}, {'met' if ours / peer <= bar else 'MISSED'}"
    return work, f"{ours * 1e6:,.2f}", peer_name, f"{peer * 1e6:,.2f}", f"{ours / peer:.3f}", verdict


def print_comparisons(rows, label=None):
    """With a `label`, their geometric mean is a headline."""
    if label:
        headline(label, 1 / geometric_mean(float(row[4]) for row in rows))
    print_table(("Work", "opreg, µs", "Peer", "Peer, µs", "Ratio", "Bar"), rows)
