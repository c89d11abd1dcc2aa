import json
import os
import subprocess
import sys

import numpy as np
import pytest

from support import RMS_NORM, floats, needs_compiler, opreg_cli, python

FILE = ("-f", RMS_NORM)
CALL = (*FILE, "RmsNorm", "float32[2,4]", "float32[4]")


def test_list_and_show(monkeypatch):
    assert "RmsNorm" in opreg_cli("list", *FILE, "Rms*", "--backend", "aot").stdout
    assert "no op matches" in opreg_cli(*FILE, "list", "Rms*", "--dtype", "int8").stdout
    monkeypatch.setenv("OPREG_PATH", f"{RMS_NORM.parent}{os.pathsep}")
    assert (
        "user::RmsNorm(x: T[*B, D], gamma: T[D], eps: float = 1e-06) -> (y: T[*B, D])"
        in opreg_cli("show", "RmsNorm").stdout
    )
    assert json.loads(opreg_cli("show", "RmsNorm", "--json").stdout)["impls"][-1]["rows"] == [[["float32", "ND"]] * 3]
    assert json.loads(opreg_cli("show", "RmsNorm", "--as", "op-info").stdout.splitlines()[0])["op_name"] == "RmsNorm"


def test_show_and_docs_tell_of_gradients_codes_and_the_reference(write, tmp_path):
    path = write(
        "op.yaml",
        """
        template: Unary
        inputs: {x: "float32[N]"}
        outputs: {y: "float32[N]"}
        ---
        op: A
        like: Unary
        attrs: {mode: {type: str, default: up, codes: {0: up, 1: down}}}
        grad: AGrad
        test: {values: {x: [0, N]}, tolerance: .inf, examples: [{inputs: [[1.5]]}]}
        impls: [{backend: pyfunc, func: "numpy:abs", reference: true}]
        """,
    )
    opreg_cli("docs", path, "-o", tmp_path / "site")
    for text in (opreg_cli("show", "-f", path, "A").stdout, (tmp_path / "site" / "index.html").read_text()):
        for said in ("x: float32[N]", "mode has the codes 0=up, 1=down", "its backward op is AGrad", "reference: true"):
            assert said in text
    data = json.loads(opreg_cli("show", "-f", path, "A", "--json").stdout)
    assert data["test"] == {"values": {"x": ["0", "N"]}, "examples": [{"inputs": [[1.5]]}], "tolerance": "Infinity"}
    assert (data["grad"], data["attrs"][0]["codes"]) == ("AGrad", {"0": "up", "1": "down"})
    assert data["impls"][0]["reference"] is True


def test_text_from_a_definition_cannot_steer_the_terminal(write):
    path = write("op.yaml", r'{op: A, outputs: {}, doc: "\e]0;title\a[bold]"}')
    assert r"\x1b]0;title\x07[bold]" in opreg_cli("list", "-f", path, "A").stdout


def test_infer():
    arguments = ("infer", *FILE, "RmsNorm", "float32[batch,128]", "float32[128]", "-a", "eps=1e-3")
    assert opreg_cli(*arguments).stdout == "y: float32[batch,128]\n"
    assert json.loads(opreg_cli("--json", *arguments).stdout)["outputs"][0]["shape"] == ["batch", 128]


def test_select_prints_the_rejections():
    assert "rejected aot [dtype]" in opreg_cli("select", *FILE, "RmsNorm", "float64[4]", "float64[4]").stdout
    failed = opreg_cli("select", *FILE, "RmsNorm", "float16[4]", "float16[4]", "--json", status=1)
    assert "nearest is (x: float32" in failed.stderr
    assert {rejection["code"] for rejection in json.loads(failed.stdout)["rejected"]} == {"dtype"}


def test_run_on_files(tmp_path):
    x, gamma = floats(2, 4), floats(4)
    np.save(tmp_path / "x.npy", np.asfortranarray(x).astype(">f4"))
    np.save(tmp_path / "y.npy", gamma)  # the output will replace it
    opreg_cli("run", *FILE, "RmsNorm", tmp_path / "x.npy", tmp_path / "y.npy", "-a", "eps=1", "-o", tmp_path)
    np.testing.assert_allclose(
        np.load(tmp_path / "y.npy"), x / np.sqrt((x * x).mean(1, keepdims=True) + 1) * gamma, rtol=1e-5
    )


def test_run_on_seeded_random_data_with_timings():
    first, again, other = (
        opreg_cli("run", *CALL, "--backend", "pyfunc", "--seed", seed, "--timings") for seed in (1, 1, 2)
    )
    assert first.stdout == again.stdout != other.stdout
    assert ["run", "pyfunc", "1"] in [line.split()[:3] for line in first.stderr.splitlines()]


@needs_compiler
def test_build_and_cache(cache, tmp_path):
    opreg_cli("build", *CALL, "--backend", "aot", "-o", tmp_path / "out")
    assert (tmp_path / "out" / "rms_norm.so").read_bytes().startswith(b"\x7fELF")
    assert "rms_norm.cc" in opreg_cli("cache").stdout
    assert "removed 0 builds" in opreg_cli("cache", "prune", "--max-size", "1G").stdout
    assert len(json.loads(opreg_cli("cache", "clear", "--json").stdout)["entries"]) == 2  # the kernel and the shim
    assert json.loads(opreg_cli("cache", "--json").stdout)["entries"] == []


@needs_compiler
def test_build_emits_the_graph_and_the_c():
    shown = opreg_cli("build", *CALL, "--backend", "akg", "--emit").stdout
    assert "float32[2, 1] = sqrt(" in shown and "int Kernel(int nparam" in shown


def test_numbers_and_text_as_inputs(write):
    path = write("op.yaml", "{op: A, inputs: {x: 'float32[]', s: 'string[]'}, outputs: {y: 'float32[]'}}")
    assert opreg_cli("infer", "-f", path, "A", "-1.5", "hello").stdout == "y: float32[]\n"
    opreg_cli("infer", "-f", path, "A", "--bakend", "x", status=2)


def test_check(write):
    assert "1 op checked, 0 mistakes" in opreg_cli("check", RMS_NORM).stdout
    path = write("bad.yaml", "op: A\ninptus: {}\noutputs: {y: 'float32[N]'}\nimpls: [{backend: pyfunc}]")
    assert [line.split(": ")[0] for line in opreg_cli("check", path, status=1).stdout.splitlines()[:-1]] == [
        f"{path}:{place}" for place in ("2:1", "3:23", "4:9")
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("show", *FILE, "RmsNrom"), 1, "did you mean 'RmsNorm'"),
        (("list", "-f", "absent.yaml"), 1, "No such file"),
        (("list", "-f", RMS_NORM.parents[1] / "rms_nrom"), 1, f"did you mean '{RMS_NORM.parent}'"),
        (("run", *CALL, "--backend", "pyfunc", "-o", RMS_NORM / "out"), 1, "cannot write"),
        (("run", *FILE, "RmsNorm", "é" * 200, "float32[4]"), 1, "is not a spec"),
        (("infer", *FILE, "RmsNorm", "float32[2,4]", "float32[5]"), 1, "5 is not 4"),
        (("run", *FILE, "RmsNorm", "absent.npy", "float32[4]"), 1, "cannot read absent.npy"),
        (("run", *FILE, "RmsNorm", RMS_NORM, "float32[4]"), 1, "as a .npy file"),
        (("run", *FILE, "RmsNorm", "float32[n,4]", "float32[4]"), 1, "every size"),
        (("run", *FILE, "RmsNorm", "float32[999999999999,4]", "float32[4]"), 1, "GiB"),
        (("infer", *CALL, "-a", "eps=small"), 1, "expected float"),
        (("infer", *CALL, "-a", "eps"), 2, "NAME=VALUE"),
        (("check",), 2, "Name a file"),
        (("cache", "prune", "--max-size", "big"), 2, "such as 500M"),
    ],
)
def test_errors(arguments, status, words):
    assert words in opreg_cli(*arguments, status=status).stderr


def test_an_error_in_user_code_shows_its_traceback(write):
    write("k.py", "def f():\n    return 1 / 0")
    path = write("op.yaml", "{op: A, outputs: {}, impls: [{backend: pyfunc, func: 'k.py:f'}]}")
    said = opreg_cli("run", "-f", path, "A", status=1).stderr
    assert 'k.py", line 2, in f' in said and "A: run failed in pyfunc" in said and "dispatch.py" not in said


def test_a_broken_plugin_is_shown_and_help_imports_none(install):
    install("broken", "raise RuntimeError('no driver')")
    install("slow", "import time\ntime.sleep(600)", module="slow")
    assert "Usage" in python("from opreg.cli import main; main(['--help'])")
    install("slow", "", module="slow")
    shown = opreg_cli("plugins").stdout
    assert "RuntimeError: no driver" in shown and 'plugin_broken.py", line 2' in shown and "pyfunc" in shown


def test_completion():
    assert "_OPREG_COMPLETE" in opreg_cli("completion", "bash").stdout
    asked = {"_OPREG_COMPLETE": "bash_complete", "COMP_WORDS": f"opreg show -f '{RMS_NORM}' RmsN", "COMP_CWORD": "4"}
    answer = subprocess.run([sys.executable, "-m", "opreg"], env=os.environ | asked, capture_output=True, text=True)
    assert answer.stdout == "plain,RmsNorm\n"


def test_a_list_of_dtypes_and_a_negative_code_as_attributes(write):
    text = """
        op: A
        attrs: {kinds: "list[dtype]", mode: {type: str, codes: {-1: last}}}
        outputs: {y: "float32[len(kinds), len(mode)]"}
    """
    result = opreg_cli("infer", "-f", write("a.yaml", text), "A", "-a", "kinds=float32,int8", "-a", "mode=-1")
    assert result.stdout == "y: float32[2,4]\n"
