import json
import subprocess
import sys
from hashlib import sha256

import numpy as np
import pytest

import opreg
from fault_support import eventually, has_ended
from opreg_tbe import ParallelCompiler, export_kernel_meta
from support import ROOT, floats, needs_compiler, opreg_cli

pytestmark = needs_compiler

EXAMPLE = ROOT / "examples" / "tbe" / "scale_shift.yaml"
OPERATOR = """
import os, time
import te.lang.cce as dsl
from te import tvm

def operator(*tensors, kernel_name):
    a, b = (tvm.placeholder(x["shape"], x["dtype"]) for x in tensors[:2])
    results = [{results}]
    dsl.cce_build_code(dsl.auto_schedule(results), {{"name": kernel_name, "tensor_list": [a, b, *results]}})
"""
A, B = 3 * floats(4, 5), np.abs(floats(4, 5, seed=1)) + 0.5
FORMULAS = {
    "dsl.vrec(dsl.vexp(a))": np.exp(-A),
    "dsl.vlog(dsl.vrsqrt(b))": -np.log(B) / 2,
    "dsl.vaxpy(a, b, tvm.const(2, 'float32'))": 2 * A + B,
    "dsl.vmla(a, b, dsl.vrelu(a))": A * B + np.maximum(A, 0),
    "dsl.vmod(a, b)": A % B,
    "dsl.vlrelu(a, 0.5)": np.maximum(A, A / 2),
    "dsl.vsel(dsl.vlogic(dsl.vcmp(a, b, 'gt'), operation='logic_not'), a, 1.0)": np.where(A > B, 1, A),
    "dsl.vlrelu(a)": np.maximum(A, 0),
    "dsl.vsub(rhs=a, lhs=b)": B - A,
    "dsl.round_to(a, min_value=-1, max_value=2)": A.clip(-1, 2),
    "dsl.clip(a, 2, -1)": A.clip(-1, 2),
    "dsl.vsqrt(b, 'high_precision')": np.sqrt(B),
    "dsl.vmadd(a, b, a)": A * A + B,
    "dsl.vmaddrelu(b, a, b)": np.maximum(B * B + A, 0),
    "dsl.vsubrelu(a, b)": np.maximum(A - B, 0),
    "dsl.vdiv(dsl.vaddrelu(a, b), b)": np.maximum(A + B, 0) / B,
    "dsl.vand(dsl.vnot(dsl.floor(a)), dsl.trunc(a))": ~np.floor(A).astype("int32") & A.astype("int32"),
    "dsl.round_half_up(dsl.vadds(dsl.floor(a, 'float32'), 0.5))": (np.floor(A) + (A >= 0)).astype("int32"),
    "dsl.cast_to(a, 'int32')": A.astype("int32"),
    "dsl.reduce_min(a, [0, 1])": A.min().reshape(1),
    "dsl.vcmpsel(a)": np.where(A < 2, A, 0),
    "dsl.vcmpsel(a, b)": np.minimum(A, B),
    "dsl.vcmp(a, 0.0, 'le')": A <= 0,
    "dsl.ceil(a)": np.ceil(A).astype("int32"),
    "dsl.round(a)": np.rint(A).astype("int32"),
    "dsl.cast_to(a, 'float16')": A.astype("float16"),
    "dsl.reduce_prod(b, -1, keepdims=True)": B.prod(-1, keepdims=True),
    "dsl.broadcast(2.0, a.shape, 'float32')": np.full_like(A, 2),
    "dsl.vmuls(a, -tvm.const(2, 'float32') * 3 + 1)": -5 * A,
    "dsl.vmuls(a, tvm.const(0.1, 'float16'))": A * np.float32(0.1),
    "dsl.vsel(dsl.vcmp(a, b), 1, 0)": (A < B).astype("float16"),
    "dsl.round(a, 'float16')": A.astype("float16"),
    "dsl.sum(a, [-1, 1])": A.sum(1),
}
WHOLE, DIVISORS = np.int32([-7, 7, 70000, 3, 100, -100, 0, 5]), np.int32([2, -2, 3, 3, 100, -100, 1, 8])
HALVES = np.float16([-200, 200, 300, -1.75, 2.75, np.nan, np.inf, 12])
SMALL = WHOLE.clip(-128, 127).astype("int8")
CASES = {
    "float32": ((A, B), FORMULAS),
    "integers are cast to float32 and back": (
        (WHOLE, DIVISORS),
        {
            "dsl.vdiv(a, b)": (WHOLE / DIVISORS).astype("int32"),
            "dsl.vmul(dsl.vdiv(a, dsl.vabs(b)), dsl.broadcast(0.5, a.shape))": np.int32(WHOLE / abs(DIVISORS) / 2),
            "dsl.vmuls(a, 0.5)": (WHOLE / 2).astype("int32"),
            "dsl.vcmp(a, 3.5)": WHOLE < 3.5,
            "dsl.vmul(a, a)": WHOLE * WHOLE,
            "dsl.vsel(dsl.vcmp(a, b), 1, 0)": (WHOLE < DIVISORS).astype("int32"),
        },
    ),
    "8 bits saturate": (
        (SMALL, SMALL),
        {
            "dsl.vadd(a, b)": (2 * WHOLE).clip(-128, 127).astype("int8"),
            "dsl.vmuls(dsl.vadd(a, b), 0.5)": SMALL,
            "dsl.reduce_max(a, 0)": np.int8([127]),
        },
    ),
    "float16 and masks": (
        (HALVES, WHOLE),
        {
            "dsl.cast_to(a, 'int8')": np.int8([-128, 127, 127, -1, 2, 0, 127, 12]),
            "dsl.cast_to(a, 'uint8')": np.uint8([0, 200, 255, 0, 2, 0, 255, 12]),
            "dsl.cast_to(b, 'int8')": SMALL,
            "dsl.floor(a)": np.int32([-200, 200, 300, -2, 2, 0, 2**31 - 1, 12]),
            "dsl.vadd(a, b)": HALVES.astype("float32") + WHOLE.astype("float32"),
            "dsl.vsqrt(dsl.vmul(a, a))": np.where(HALVES == 300, np.inf, abs(HALVES)),
            "dsl.vcmp(a, 0, 'gt', 'bit')": np.packbits(HALVES > 0, bitorder="little"),
            "dsl.vsel(dsl.vcmp(a, 0, 'gt', 'bit'), b, 1)": np.where(HALVES > 0, WHOLE, 1),
        },
    ),
}


@pytest.fixture
def operator(write):
    def make(results, outputs=(A,), inputs=(A, B), **options):
        file = write("operator_file.py", OPERATOR.format(results=results))
        ports = {f"y{at}": str(opreg.TensorSpec.of(array)) for at, array in enumerate(outputs)}
        impl = {"backend": "tbe", "func": f"{file}:operator", **options}
        own = opreg.Registry(packs=False)
        given = {name: str(opreg.TensorSpec.of(array)) for name, array in zip("ab", inputs, strict=True)}
        own.load({"op": "Op", "inputs": given, "outputs": ports, "impls": [impl]})
        return own["Op"].using(target="ascend")

    return make


@pytest.fixture
def job(write):
    def make(name, results):
        tensor = {"shape": [4], "ori_shape": [4], "format": "NCHW", "ori_format": "NCHW", "dtype": "float32"}
        slot = [tensor | {"param_type": "required"}]
        info = {"name": "operator", "kernel_name": name, "inputs": [slot, slot], "outputs": [slot]}
        return json.dumps({"impl_path": str(write(f"{name}.py", OPERATOR.format(results=results))), "op_info": info})

    return make


@pytest.mark.parametrize(("inputs", "formulas"), CASES.values(), ids=CASES)
def test_the_dsl(operator, inputs, formulas):
    results = operator(", ".join(formulas), formulas.values(), inputs)(*inputs)
    for result, (text, wanted) in zip(results, formulas.items(), strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-6, err_msg=text)
    assert "te" not in sys.modules


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ("dsl.vadd(a, dsl.sum(b, 0))", r"operator_file.py:7: ValueError: vadd needs tensors of one shape"),
        ("dsl.vsub(a)", r"vsub\(lhs, rhs\): missing a required argument: 'rhs'"),
        ("getattr(dsl, 'matmul')(a, b)", "cube operators need CANN"),
        ("tvm.compute(a.shape, a)", "te.tvm.compute: formulas and schedules in plain TVM need CANN"),
        ("__import__('te.lang.dynamic')", "te.lang.dynamic: the dynamic-shape DSL needs CANN"),
        ("dsl.vcmp(a, b, 'lt', 'bit')", "if 8 divides the last size"),
        ("print('so far') or 1 / 0", "division by zero\nso far"),
        ("dsl.cast_to(dsl.vabs(a), 'float16')", r"y0 is float32\[4, 5\] in NCHW, but the kernel writes float16"),
        ("dsl.floor(a)", r"y0 is float32\[4, 5\] in NCHW, but the kernel writes int32"),
    ],
)
def test_mistakes_are_named(operator, results, message):
    with pytest.raises(opreg.BuildError, match=message):
        operator(results)(A, B)


BROADCASTING = """
import te.lang.cce as dsl
import te.platform as platform
from te import tvm
from te.utils import shape_util

def add(x, y, z, kernel_name):
    assert platform.cce_conf.api_check_support("te.lang.cce.vadd", "float32")
    a, b = map(tvm.placeholder, shape_util.refine_shapes_for_broadcast(x["shape"], y["shape"]))
    total = dsl.vadd(a, dsl.broadcast(b, a.shape))
    dsl.build(dsl.auto_schedule(total), {"name": kernel_name, "tensor_list": [a, b, total]})
"""


def test_an_operator_that_asks_the_chip_and_refines_its_shapes(reg, write):
    impl = {"backend": "tbe", "func": f"{write('add.py', BROADCASTING)}:add"}
    ports = {"inputs": {"x": "float32[N, M]", "y": "float32[M]"}, "outputs": {"z": "float32[N, M]"}}
    reg.load({"op": "Add", **ports, "impls": [impl]})
    np.testing.assert_array_equal(reg["Add"].using(target="ascend")(A, B[0]), A + B[0])


def test_a_hanging_build_has_the_implementations_time_limit(operator):
    with pytest.raises(opreg.BuildError, match=r"timed out after 0\.2 s"):
        operator("time.sleep(50)", time_limit=0.2)(A, B)


def test_the_command_line_says_host_emulation():
    for command in ("select", "build", "run"):
        arguments = [command, "-f", EXAMPLE, "ScaleShift", "float16[1,3,2,2]", "float16[3]", "--target", "ascend"]
        assert "host emulation" in opreg_cli(*arguments).output


def test_a_job_fails_alone(job, tmp_path):
    compiler = ParallelCompiler(2, kernel_meta=tmp_path / "kernel_meta")
    jobs = {"crash": "os.abort()", "good": "dsl.vadd(a, b)", "wrong": "1 / 0"}
    assert [compiler.start_compile_op(job(*pair)) for pair in jobs.items()] == [1, 2, 3]
    crash, good, wrong = (compiler.wait_one() for _ in jobs)
    assert crash[1].startswith("TBEException:") and "SIGABRT" in crash[1] and "crash.py" in crash[1]
    assert good == (2, "Success", "good")
    assert "ZeroDivisionError" in wrong[1] and wrong[1].splitlines()[-1].startswith("input_args: {")
    compiler.time_limit = 0.5
    compiler.start_compile_op(job("hang", "time.sleep(50)"))
    assert "timed out after 0.5 s" in compiler.wait_one()[1]
    compiler.time_limit = 50
    compiler.start_compile_op(job("good", jobs["good"]))
    assert compiler.wait_one() == (5, "Success", "good")
    compiler.start_compile_op(job("hang", "time.sleep(50)"))
    compiler.exit()
    assert compiler.wait_one() == (-1, "Failed", "Failed")

    folder = tmp_path / "kernel_meta"
    meta = json.loads((folder / "good.json").read_text())
    assert meta["sha256"] == sha256((folder / f"good{meta['binFileSuffix']}").read_bytes()).hexdigest()
    assert json.loads((folder / "good.info").read_text())["op_info"]["kernel_name"] == "good"


def test_the_cache_follows_the_modules_that_an_operator_imports(operator, write, tmp_path):
    runs = tmp_path / "runs"
    for factor in (2, 2, 3):
        write("beside.py", f"open({str(runs)!r}, 'a').write('.')\nFACTOR = {factor}")
        np.testing.assert_array_equal(operator("dsl.vmuls(a, __import__('beside').FACTOR)")(A, B), A * factor)
    assert runs.read_text() == ".."


def test_an_importable_cann_gets_the_job(write, tmp_path, monkeypatch):
    write("site/te/__init__.py", "")
    source = """
        import pathlib, te

        def built_in(kernel_name):
            pathlib.Path("kernel_meta").mkdir()
            pathlib.Path("kernel_meta", kernel_name + ".json").write_text(te.__file__)
    """
    write("site/impl/built_in.py", source)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("TBE_IMPL_PATH", str(tmp_path / "site"))
    info, meta = export_kernel_meta('{"op_info": {"name": "built_in", "kernel_name": "k"}}', tmp_path / "out")
    assert (info.name, meta.read_text()) == ("k.info", str(tmp_path / "site" / "te" / "__init__.py"))


def test_only_the_kernels_files_are_exported(job, tmp_path):
    files = export_kernel_meta(job("manifest", "dsl.vadd(a, b)"), tmp_path / "out")
    assert [file.suffix for file in files] == [".c", ".so", ".info", ".json", ".program"]
    assert json.loads(files[3].read_text())["binFileName"] == "manifest"


def test_the_number_of_workers(monkeypatch):
    monkeypatch.setenv("MS_BUILD_PROCESS_NUM", "1")
    assert ParallelCompiler().workers == 1
    with pytest.raises(opreg.ArgumentError, match="must be positive"):
        ParallelCompiler(0)


def test_no_worker_outlives_its_parent(job, tmp_path):
    pid = tmp_path / "pid"
    child = "__import__('subprocess').Popen(['sleep', '50'], process_group=0).pid"
    text = job("orphan", f"open({str(pid)!r}, 'w').write(str([os.getpid(), {child}])), time.sleep(50)")
    code = "import sys, opreg_tbe; opreg_tbe.export_kernel_meta(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", code, text], cwd=tmp_path) as parent:
        started = eventually(lambda: pid.exists() and pid.read_text(), seconds=30)
        parent.kill()
    assert started
    assert eventually(lambda: all(map(has_ended, json.loads(started))), seconds=30)  # before their sleeps end
