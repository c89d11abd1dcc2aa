"""Timing and tables for all benchmarks. Figures are only ever compared within one run."""

import gc
import time


def best_times(contenders, *, rounds=15, seconds=0.02, pause=0):
    """The least seconds per call of each function in a dict.

    Rounds take turns, so that a noisy moment hits all alike. A `pause` lets the last one's threads stop spinning.
    """
    repeats = {}
    for name, function in contenders.items():
        function()
        repeats[name] = 1
        while (taken := _time(function, repeats[name])) < seconds / 4:
            repeats[name] *= 4
        repeats[name] = max(1, round(repeats[name] * seconds / taken))
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, function in contenders.items():
            time.sleep(pause)
            best[name] = min(best[name], _time(function, repeats[name]) / repeats[name])
    return best


def _time(function, repeats):
    gc.disable()
    try:
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        return time.perf_counter() - start
    finally:
        gc.enable()


def print_table(header, rows):
    """As Markdown, for docs/performance.md."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def comparison(work, ours, peer_name, peer, bar=None):
    """A row for `print_comparisons`. `bar` is the most that the ratio should be."""
    verdict = "" if bar is None else f"{bar:.2g}, {'met' if ours / peer <= bar else 'MISSED'}"
    return work, f"{ours * 1e6:,.2f}", peer_name, f"{peer * 1e6:,.2f}", f"{ours / peer:.3f}", verdict


def print_comparisons(rows):
    print_table(("Work", "opreg, µs", "Peer", "Peer, µs", "Ratio", "Bar"), rows)
