import json
import os
import subprocess
import sys

import numpy as np

from support import floats, needs_compiler, needs_pip, opreg_cli


@needs_compiler
def test_a_new_op_works_on_both_backends(tmp_path, reg):
    opreg_cli("new", "op", "MyScale", "-o", tmp_path)
    opreg_cli("check", tmp_path)
    reg.load(tmp_path / "my_scale.yaml")
    for backend in ("aot", "pyfunc"):
        np.testing.assert_array_equal(reg["MyScale"].using(backend=backend)(floats(5), alpha=3), floats(5) * 3)
    assert "would be overwritten" in opreg_cli("new", "op", "MyScale", "-o", tmp_path, status=1).stderr
    opreg_cli("new", "op", "../escape", "-o", tmp_path, status=2)


@needs_pip
def test_a_new_plugin_installs_with_pip_and_runs(tmp_path):
    opreg_cli("new", "plugin", "my-chip", "-o", tmp_path)
    package, site = tmp_path / "opreg-my-chip", tmp_path / "site"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-build-isolation",
        "--no-deps",
        "--target",
        site,
        package,
    ]
    subprocess.run(pip, check=True, capture_output=True)
    run = [sys.executable, "-m", "opreg", "run", "-f", package / "example.yaml", "Scale", "[1.0, 2.0]", "--json"]
    said = json.loads(subprocess.check_output(run, env=os.environ | {"PYTHONPATH": str(site)}))
    assert (said["backend"], said["outputs"][0]["preview"]) == ("my-chip", "[3. 6.]")
