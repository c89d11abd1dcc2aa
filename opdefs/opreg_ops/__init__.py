"""The standard op pack."""

from pathlib import Path

import opreg


@opreg.hookimpl
def opreg_pack() -> opreg.Pack:
    return opreg.Pack("std", Path(__file__).parent)
