"""Refuses work that this machine could not hold, before anything is allocated."""

import math
import os
from collections.abc import Sequence

from opreg.errors import ArgumentError
from opreg.model.spec import TensorSpec

MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def check_fits_in_memory(subject: str, specs: Sequence[TensorSpec]) -> None:
    for spec in specs:
        if spec.nbytes == 0 and math.prod(filter(None, spec.shape or ())) >= 2**58:
            raise ArgumentError(f"{subject} needs {spec}, whose sizes are too large even for an empty array")
    needed = sum(spec.nbytes or 0 for spec in specs)
    if needed > MEMORY:
        raise ArgumentError(
            f"{subject} needs {needed >> 30:,} GiB for {', '.join(map(str, specs))}, "
            f"and this machine has {MEMORY >> 30:,} GiB of memory"
        )
