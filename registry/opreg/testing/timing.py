"""Times functions against one another on a noisy machine."""

import time
from collections.abc import Callable, Mapping
from timeit import Timer
from typing import TypeVar

K = TypeVar("K")


def best_times(
    contenders: Mapping[K, Callable[[], object]], *, rounds: int = 15, seconds: float = 0.02, pause: float = 0
) -> dict[K, float]:
    """The least seconds per call of each, over rounds that last about `seconds` for each.

    Rounds take turns, so that a noisy moment hits all alike. A `pause` lets the last one's threads stop spinning.
    """
    timers, repeats = {name: Timer(function) for name, function in contenders.items()}, {}
    for name, timer in timers.items():
        timer.timeit(1)
        repeats[name] = 1
        while (taken := timer.timeit(repeats[name])) < seconds / 4:
            repeats[name] *= 4
        repeats[name] = max(1, round(repeats[name] * seconds / taken))
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(pause)
            best[name] = min(best[name], timer.timeit(repeats[name]) / repeats[name])
    return best
