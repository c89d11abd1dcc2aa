"""Finds the Julia that is installed. Nothing is ever downloaded."""

import os
import shutil
import sys

_ADVICE = (
    "Install Julia from https://julialang.org/install or with `conda install -c conda-forge julia`, "
    "then put it in PATH or set OPREG_JULIA to the program"
)


def find_julia() -> str | None:
    return shutil.which(os.environ.get("OPREG_JULIA") or "julia")


def why_unavailable() -> str | None:
    if sys.platform != "linux":
        return "the julia backend runs on Linux only"
    if find_julia():
        return None
    if setting := os.environ.get("OPREG_JULIA"):
        return f"OPREG_JULIA is {setting!r}, which is not a program here. {_ADVICE}"
    return f"there is no julia in PATH. {_ADVICE}"
