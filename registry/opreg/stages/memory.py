"""Refuses work that this machine could not hold, before anything is allocated."""

import os
from collections.abc import Sequence

from opreg.errors import ArgumentError
from opreg.model.spec import TensorSpec

MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def check_fits_in_memory(subject: str, specs: Sequence[TensorSpec]) -> None:
    needed = sum(spec.nbytes or 0 for spec in specs)
    if needed > MEMORY:
        raise ArgumentError(
            f"{subject} needs {needed >> 30:,} GiB for {', '.join(map(str, specs))}, "
            f"and this machine has {MEMORY >> 30:,} GiB of memory"
        )
