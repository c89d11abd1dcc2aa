"""All our use of Hypothesis: it makes random choices, and simpler ones once a case has failed."""

from collections.abc import Callable
from contextlib import suppress
from random import Random

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers

from opreg.cache import BuildCache


class _Failed(Exception):
    """Tells Hypothesis to shrink."""


class _Enough(BaseException):
    """Ends its search. It would take an Exception for a failing case."""


def keep_to_the_seed() -> None:
    """For a process of our own.

    Hypothesis also draws the numbers that it finds in imported sources, so a seed's cases would depend on what was
    tested before. It has no setting for that.
    """
    vars(providers)["is_local_module_file"] = lambda _path: False
    set_hypothesis_home_dir(BuildCache().folder("hypothesis"))  # not the user's working directory


def draw_and_shrink(fails: Callable[[Random], bool], draws: int, seed: int, is_late: Callable[[], bool]) -> None:
    """`fails` keeps its own record of what it found."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=draws,
        database=None,
        deadline=None,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategies.randoms(use_true_random=False))
    def holds(random: Random) -> None:
        if is_late():
            raise _Enough
        if fails(random):
            raise _Failed

    with suppress(_Failed, _Enough, hypothesis.errors.Flaky, hypothesis.errors.Unsatisfiable):
        holds()
