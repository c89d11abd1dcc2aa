"""The plugin as pip and the command line see it."""

import json
import os
import re
import shutil
import site
import subprocess
import sysconfig
import venv
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import opreg
from support import ROOT, floats, needs_pip, python

PLUGIN = ROOT / "plugins" / "opreg-julia"


@needs_pip
def test_pip_adds_the_backend_and_removes_it(tmp_path):
    if entry_points(group="opreg.backends", name="julia"):
        pytest.skip("opreg-julia is already installed")
    venv.create(home := tmp_path / "venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "outer.pth").write_text(f"import site; list(map(site.addsitedir, {site.getsitepackages()!r}))")
    copy = shutil.copytree(PLUGIN, tmp_path / "plugin", ignore=shutil.ignore_patterns("build", "*.egg-info"))

    def run(*arguments, **variables):
        command = [home / "bin" / "python", "-m", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)

    def listed(**variables):
        plugins = json.loads(run("opreg", "plugins", "--json", **variables))["plugins"]
        return next((plugin for plugin in plugins if plugin["name"] == "julia"), None)

    run("pip", "install", "--no-index", "--no-build-isolation", "--no-deps", copy)
    shutil.rmtree(copy)
    without_julia = listed(PATH="/nonexistent", OPREG_JULIA="")
    assert without_julia["status"] == "unavailable"
    assert "conda install -c conda-forge julia" in without_julia["detail"]
    if shutil.which(os.environ.get("OPREG_JULIA", "julia")):
        inputs = ["[[1.0, 2.0]]", "[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]", "[0.0, 0.0, 1.0]"]
        said = json.loads(run("opreg", "run", "-f", PLUGIN / "example", "Linear", *inputs, "--json"))
        assert (said["backend"], said["outputs"][0]["preview"]) == ("julia", "[[ 9. 12. 16.]]")
    run("pip", "uninstall", "--yes", "opreg-julia")
    assert listed() is None


def test_without_julia_selection_moves_on_and_says_why(backend, monkeypatch):
    monkeypatch.setenv("OPREG_JULIA", "no-such-julia")
    reg = opreg.Registry(packs=False, backends=[backend])
    reg.load(PLUGIN / "example")
    reg.add_impl("Linear", backend="pyfunc", func=lambda x, w, b, scale: x @ w + b)
    choice = reg["Linear"].select(floats(2, 3), floats(3, 4), floats(4))
    assert (choice.backend, choice.rejected[0].code) == ("pyfunc", "unavailable")
    assert "OPREG_JULIA is 'no-such-julia'" in choice.rejected[0].reason


def test_selecting_starts_no_julia_and_a_broken_one_is_quoted(backend, write, monkeypatch):
    broken = write("julia", "#!/bin/sh\necho 'cannot open libjulia' >&2\nexit 127\n")
    broken.chmod(0o755)
    monkeypatch.setenv("OPREG_JULIA", str(broken))
    code = """
        import sys, opreg, opreg_julia
        reg = opreg.Registry(packs=False, backends=[opreg_julia])
        reg.load(sys.argv[1])
        specs = "float32[2,3]", "float32[3,4]", "float32[4]"
        print(reg["Linear"].select(*specs).backend)
        try:
            reg["Linear"].build(*specs)
        except opreg.BuildError as error:
            print(error)
    """
    assert python(code, PLUGIN / "example") == (
        "julia\nLinear: build failed in julia: Julia ended with exit status 127\ncannot open libjulia\n"
    )


def test_the_guides_quote_the_real_files():
    files = [file.read_text("utf-8") for pattern in ("src/*/*.py", "example/*") for file in PLUGIN.glob(pattern)]
    for page in (ROOT / "docs" / "backends.md", PLUGIN / "README.md"):
        quotes = re.findall(r"^```(?:py|julia)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
        assert quotes and [quote for quote in quotes if not any(quote in file for file in files)] == []
