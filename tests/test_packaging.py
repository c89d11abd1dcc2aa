"""A wheel has every file of the source roots."""

import shutil
import subprocess
import sys
import zipfile

from support import ROOT

ROOTS = ("registry", "plugins", "opdefs")


def test_a_wheel_is_complete(tmp_path):
    scraps = shutil.ignore_patterns("__pycache__", "*.egg-info", "opreg-julia", ".*")
    for name in ROOTS:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=scraps)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    files = {str(file.relative_to(tmp_path / r)) for r in ROOTS for file in (tmp_path / r).rglob("*") if file.is_file()}
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert files - set(zipfile.ZipFile(wheel).namelist()) == set()
