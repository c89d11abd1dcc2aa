import sys
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

import opreg
from support import UNARY, floats

SCALED = """
@opreg.hookimpl
def opreg_backend():
    return opreg.Backend(name="scaled", targets=("cpu",))

@opreg.hookimpl
def opreg_infer(request):
    return [request.inputs[0]]

@opreg.hookimpl
def opreg_select_format(request):
    return [{"x": "NHWC", "y": "NHWC"}]

@opreg.hookimpl
def opreg_check_supported(request):
    return "empty input" if 0 in request.inputs[0].shape else None

@opreg.hookimpl
def opreg_build(request):
    def run(x):
        SEEN.append(x.shape)
        return x * request.options["factor"]
    return opreg.Kernel(run=run)

SEEN = []
"""
OP = """
    op: Scale
    inputs: {x: "float32[*S]"}
    outputs: {y: "float32[%s]"}
    impls:
      - {backend: scaled, factor: 3}
      - {backend: pyfunc, func: "numpy:negative"}
"""


def backend(**hooks):
    hooks = {"backend": lambda: opreg.Backend("mine"), "build": lambda: opreg.Kernel(np.negative)} | hooks
    return SimpleNamespace(**{f"opreg_{name}": opreg.hookimpl(hook) for name, hook in hooks.items()})


def test_all_hooks_of_an_installed_backend(install, define):
    install("scaled", SCALED)
    op, x = define(OP % "..."), floats(2, 3, 4, 5)
    assert str(op.infer("float32[n,2]")[0]) == "float32[n,2]"
    np.testing.assert_array_equal(op(x), 3 * x)
    assert sys.modules["plugin_scaled"].SEEN == [(2, 4, 5, 3)]
    choice = op.select("float32[0]")
    assert (choice.backend, choice.rejected[0].code, choice.rejected[0].reason) == (
        "pyfunc",
        "unsupported",
        "empty input",
    )


def test_a_plugin_is_imported_only_when_needed(install, define, reg):
    install("scaled", SCALED)
    op = define(OP % "*S")
    op.infer("float32[2]")
    op.using(backend="pyfunc")(floats(2))
    reg.find(backend="scaled")
    assert "plugin_scaled" not in sys.modules


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("raise ImportError('no libfoo')", "no libfoo"),
        ("raise SystemExit(3)", "SystemExit"),
        (SCALED.replace("opreg_select_format(request)", "opreg_select_format(reqest)"), "reqest"),
        (SCALED.replace("opreg_select_format", "opreg_select_formats"), "unknown hook"),
        (SCALED.replace('name="scaled"', 'name="other"'), "entry point is named 'scaled'"),
        (SCALED.replace('name="scaled"', 'name="scaled", api_version=99'), "hook API 99"),
        (SCALED.replace('name="scaled"', 'name="scaled", rank="high"'), "rank is an int"),
        (
            SCALED.replace('name="scaled"', 'name="scaled", options={"k": opreg.Option("flaot")}'),
            "did you mean 'float'",
        ),
        ("", "no opreg_backend"),
    ],
    ids=range(9),
)
def test_a_broken_plugin_leaves_the_rest_working(install, define, reg, source, words):
    install("scaled", source)
    op = define(OP % "*S")
    assert op(np.float32(1)) == -1
    (rejection,) = op.select("float32[]").rejected
    assert rejection.code == "broken-plugin" and words in rejection.reason
    assert [plugin.name for plugin in reg.plugins() if plugin.error] == ["scaled"]


def test_two_packages_with_one_name_are_both_named(install, reg):
    install("scaled", SCALED)
    install("scaled", SCALED, module="rival")
    (error,) = [str(plugin.error) for plugin in reg.plugins() if plugin.error]
    assert "rival" in error and "plugin_scaled" in error


def _explode(request):
    raise ZeroDivisionError("boom")


@pytest.mark.parametrize("stage", ["infer", "select_format", "check_supported", "build", "run"])
def test_an_exception_comes_back_with_plugin_op_stage_and_traceback(stage):
    hooks = {"build": lambda: opreg.Kernel(_explode)} if stage == "run" else {stage: _explode}
    reg = opreg.Registry(backends=[backend(**hooks)])
    keys = UNARY | {"outputs": {"y": "T[...]"}} if stage == "infer" else UNARY
    op = reg.op("Op", backend="mine", **keys)(print)
    reg.add_impl("Op", backend="pyfunc", func=np.negative)  # an error must not fall through to this
    for _ in range(2):
        with pytest.raises(opreg.PluginError, match=f"Op: {stage} failed in mine: ZeroDivisionError: boom") as caught:
            op(floats(2))
        assert (caught.value.plugin, caught.value.op, caught.value.stage) == ("mine", "Op", stage)
        assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "_explode"


@pytest.mark.parametrize(
    ("hooks", "words"),
    [
        ({"build": lambda: np.negative}, "must return an opreg.Kernel"),
        ({"check_supported": lambda: True}, "None or the reason"),
        ({"select_format": lambda: [{"z": "ND"}]}, "no port 'z'"),
    ],
)
def test_a_wrong_answer_from_a_hook_is_named(hooks, words):
    op = opreg.Registry(backends=[backend(**hooks)]).op("Op", backend="mine", **UNARY)(print)
    with pytest.raises(opreg.PluginError, match=words):
        op(floats(2))


def test_packs(install, write):
    source = "@opreg.hookimpl\ndef opreg_pack(): return opreg.Pack({!r}, {!r})"
    install("good", source.format("vendor", str(write("good.yaml", OP % "*S"))), group="packs")
    install("bad", source.format("bad", str(write("bad.yaml", "op: [")).strip()), group="packs")
    reg = opreg.Registry()
    assert reg["Scale"].qualified_name == "vendor::Scale"
    assert ["bad.yaml" in str(plugin.error) for plugin in reg.plugins() if plugin.error] == [True]
    assert "Scale" not in opreg.Registry(packs=False)


KERNEL = "{op: %s, inputs: {x: 'int64[]'}, outputs: {y: 'int64[]'}, impls: {backend: pyfunc, func: 'kernel.py:f'}}"


@pytest.mark.parametrize("on_path", [False, True])
def test_files_of_one_name_and_their_helpers_stay_apart(reg, write, tmp_path, monkeypatch, on_path):
    if on_path:  # as for a script that stands beside its definitions
        monkeypatch.syspath_prepend(tmp_path / "A")
    for name, step in [("A", 1), ("B", 2)]:
        write(f"{name}/helpers.py", f"STEP = {step}")
        write(f"{name}/kernel.py", "from helpers import STEP\ndef f(x): return x + STEP")
        reg.load(write(f"{name}/op.yaml", KERNEL % name))
    assert (reg["A"](0), reg["B"](0)) == (1, 2)
    reg.load(write("A/helpers.py", "STEP = 7").parent)
    assert reg["A"](0) == 7


def test_user_code_that_fails_on_import(define, write):
    write("kernel.py", "import no_such_module")
    with pytest.raises(opreg.BuildError, match=r"A: build failed in pyfunc.*no_such_module"):
        define(KERNEL % "A")(0)
