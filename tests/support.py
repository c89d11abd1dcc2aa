"""What several test files share."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from click.testing import CliRunner

import opreg
from opreg.cli import main

ROOT = Path(__file__).parents[1]
RMS_NORM = ROOT / "examples" / "rms_norm" / "rms_norm.yaml"
UNARY = {"types": {"T": ["float32", "float64"]}, "inputs": {"x": "T[*S]"}, "outputs": {"y": "T[*S]"}}

needs_compiler = pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs cc and c++")
# Importing pip, or only looking for its module, would turn off setuptools' own distutils, which torch's compiler needs.
needs_pip = pytest.mark.skipif(not any(distributions(name="pip")), reason="needs pip")
needs_clang = pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang")


def corpus(folder):
    """A folder of real files, which are not part of the project; skips without them."""
    if "OPREG_CORPUS" not in os.environ:
        pytest.skip("OPREG_CORPUS is not set")
    path = Path(os.environ["OPREG_CORPUS"], folder)
    assert path.exists(), f"OPREG_CORPUS has no {folder}"  # or a loop over its files would check nothing
    return path


def bridged_ops():
    """A registry with an op for each kind of port and attribute that a bridge must carry."""
    registry = opreg.Registry(packs=False)
    registry.load(ROOT / "tests" / "bridged_ops" / "ops.yaml")
    registry.load(RMS_NORM)
    return registry


def floats(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def python(code, *arguments, **options):
    """Runs code in a new process, and gives what it printed."""
    command = [sys.executable, "-c", dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def opreg_cli(*arguments, status=0, input=None):
    """Runs the command in this process, checks its exit status, and gives click's result."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def _unaligned(array):
    copy = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    copy[...] = array
    return copy


def _read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


# Each gives the same values as its 2-D argument, laid out in another way.
AWKWARD = {
    "transposed": lambda a: a.T.copy().T,
    "column-major": np.asfortranarray,
    "stepped": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "offset": lambda a: np.concatenate([a.ravel()[:1], a.ravel()])[1:].reshape(a.shape),
    "read-only": _read_only,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": _unaligned,
}
