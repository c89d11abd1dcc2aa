import os

import numpy as np
import pytest

import opreg
from support import RMS_NORM, UNARY, floats, python

TEXT = RMS_NORM.read_text()
ONE = "{op: %s, inputs: {x: 'float32[N]'}, outputs: {y: 'float32[N]'}}\n"


def test_registries_are_separate(reg):
    assert reg.load(RMS_NORM) == ["RmsNorm"]
    assert "RmsNorm" in reg and "RmsNorm" not in opreg.Registry()


def test_loading_twice_does_nothing(reg):
    reg.load(RMS_NORM)
    reg.add_impl("RmsNorm", backend="other")
    before = reg["RmsNorm"].definition
    assert reg.load(os.path.relpath(RMS_NORM)) == reg.load(RMS_NORM.parent) == ["RmsNorm"]
    assert reg["RmsNorm"].definition == before


def test_a_conflict_names_both_places_and_changes_nothing(reg, write):
    reg.load(RMS_NORM)
    other = write("other.yaml", ONE % "New" + "---\n" + TEXT.replace("1e-6", "1e-5"))
    with pytest.raises(opreg.DefinitionError, match=f"{other}:3:1.*already defined at {RMS_NORM}:1:1.*signature"):
        reg.load(other)
    assert [op.name for op in reg] == ["RmsNorm"]
    assert reg["RmsNorm"].attrs[0].default == 1e-6


def test_namespaces(reg, write):
    assert reg.load(write("a.yaml", ONE % "'a::Op'")) == ["a::Op"]
    assert reg["Op"].qualified_name == "a::Op"
    reg.load(write("b.yaml", ONE % "Op"), namespace="b")
    with pytest.raises(opreg.UnknownOpError, match="a::Op, b::Op"):
        reg["Op"]
    reg.load(write("c.yaml", ONE % "Op"))
    assert (reg["Op"].namespace, reg["b::Op"].namespace) == ("user", "b")
    with pytest.raises(KeyError, match="did you mean 'Op'"):
        reg["Opp"]


def test_aliases(reg, write):
    attrs = {"factor": {"type": "float", "default": 2, "aliases": ["k"]}}
    op = reg.op("Scale", aliases=["Times"], attrs=attrs, backend="pyfunc", **UNARY)(lambda x, factor: x * factor)
    assert reg["Times"] is op
    assert op(np.float32(2), k=3) == 6
    with pytest.raises(opreg.ArgumentError, match="twice"):
        op(floats(1), k=3, factor=3)
    with pytest.raises(opreg.DefinitionError, match="already taken by user::Scale"):
        reg.load(write("op.yaml", ONE % "Times"))


def test_a_held_op_follows_added_and_removed_implementations(reg, write):
    op = reg.op("Op", backend="pyfunc", **UNARY)(lambda x: x + 1)
    narrowed, x = op.using(backend="pyfunc"), np.zeros(1, "float32")
    assert op(x) == narrowed(x) == op(x) == 1
    write("more.py", "def two(x): return x + 2")
    more = write("more.yaml", "{op: Op, impls: [{backend: pyfunc, func: 'more.py:two', priority: 1}]}")
    reg.load(more)
    reg.load(more)
    assert (len(op.impls), op(x), narrowed(x)) == (2, 2, 2)
    write("more.py", "def four(x): return x + 4")
    reg.load(write("more.yaml", more.read_text().replace("two", "four") + "\n---\n{op: Op, impls: [{backend: other}]}"))
    assert (len(op.impls), op(x)) == (3, 4)
    reg.remove("Op", backend="other")
    reg.remove("Op", backend="pyfunc")
    with pytest.raises(opreg.SelectionError, match="no implementation"):
        op(x)
    reg.impl("Op", backend="pyfunc")(lambda x: x + 3)
    assert narrowed(x) == 3
    reg.remove("Op")
    assert "Op" not in reg
    with pytest.raises(opreg.UnknownOpError, match="removed"):
        narrowed(x)


def test_an_extension_may_come_before_its_op(reg, write):
    write("ops/a.yaml", "{op: Op, impls: [{backend: other}]}")
    reg.load(write("ops/b/b.yml", ONE % "Op").parents[1])
    assert [impl.backend for impl in reg["Op"].impls] == ["other"]


def test_the_decorator_twice(reg):
    def register(factor):
        @reg.op("Scale", backend="pyfunc", **UNARY)
        def scale(x):
            """Scales."""
            return factor * x

        return scale

    assert register(2) is register(2)
    assert (reg["Scale"].doc, reg["Scale"].location.file) == ("Scales.", __file__)
    with pytest.raises(opreg.DefinitionError, match="already defined"):
        register(3)


def test_the_filters_hold_for_one_row(define, reg):
    op = define("""
        op: Conv2D
        types: {T: [float16, float32]}
        inputs: {x: "T[*S]"}
        outputs: {y: "T[*S]"}
        impls:
          - {backend: tbe, target: ascend, formats: [{x: float16@NC1HWC0, y: NC1HWC0}, {x: float32}]}
          - {backend: pyfunc, func: "numpy:negative"}
    """)
    assert op.impls[0].rows == ((("float16", "NC1HWC0"),) * 2, (("float32", "ND"),) * 2)
    assert reg.find(name="Conv*", backend="tbe", dtype="float16", format="NC1HWC0") == [op]
    assert reg.find(target="cpu", dtype=np.float16) == reg.find("user::c*") == [op]
    assert reg.find(dtype="float32", format="NC1HWC0") == reg.find(backend="pyfunc", target="ascend") == []


def test_check_finds_bad_options_and_runs_nothing(reg, write):
    write("rms_norm.py", "raise SystemExit\ndef rmsnorm(x): pass")
    write("rms_norm.cpp", "")
    findings = reg.check(write("op.yaml", TEXT.replace("flags:", "flgs:") + "  - backend: aott\n"))
    assert [(place.line, message.partition("; ")[2]) for place, message in findings.mistakes] == [
        (16, "did you mean 'rmsnorm'?"),
        (18, "did you mean 'rmsnorm'?"),
        (20, ""),
        (22, "did you mean 'flags'?"),
    ]
    assert "did you mean 'aot'" in findings.notes[0].message
    assert len(reg) == 0


def test_timings_count_each_stage_and_plugin(reg):
    op = reg.op("Op", backend="pyfunc", **UNARY)(lambda x: -x)
    op(floats(2))
    op(floats(2))
    with reg.timed() as timings:
        for size in (2, 2, 3, 3):
            op(floats(size))
    op(floats(2))
    counts = {(row.stage, row.plugin): row.calls for row in timings}
    assert counts == {("run", "pyfunc"): 4, ("infer", "opreg"): 1, ("select", "opreg"): 1, ("build", "pyfunc"): 1}
    assert all(row.seconds > 0 for row in timings)


def test_a_query_needs_no_numpy_compiler_or_cache(no_compiler, monkeypatch):
    no_compiler()
    monkeypatch.setenv("OPREG_CACHE_DIR", "/dev/null/cache")
    code = """
        import sys, opreg
        reg = opreg.Registry()
        reg.load(sys.argv[1])
        (spec,) = reg.find("Rms*")[0].infer("float32[b,4]", "float32[4]")
        print(spec, "numpy" in sys.modules, "opreg_aot" in sys.modules)
    """
    assert python(code, RMS_NORM) == "float32[b,4] False False\n"


def test_every_public_name_is_there():
    assert [name for name in opreg.__all__ if not hasattr(opreg, name)] == []
    assert set(opreg.__all__) <= set(dir(opreg))
