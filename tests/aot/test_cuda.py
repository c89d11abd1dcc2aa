"""CUDA sources. All but the last tests need nvcc only, and no GPU."""

import ctypes.util
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import opreg
from aot_support import ADD, KERNELS, native
from opreg_aot import INCLUDE_DIR
from support import ROOT, floats

EXAMPLE = ROOT / "examples" / "cuda"
RECORD = {
    "inputs": {"x": "float16[M, N]", "bias": {"type": "float16[N]", "optional": True}},
    "attrs": {"workspace": {"type": "int", "default": 0}, "end": {"type": "str", "default": ""}},
    "outputs": {"seen": "int64[12]"},
}
VALUE = """
    #include "outer.h"
    __global__ void Fill(int *y) { *y = 0; }
    extern "C" int Value(int, void **params) { return VALUE; }
"""
X, STREAM = 0x7F00_0000_1000, 0x5500_0000_0010  # never followed

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
needs_no_driver = pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="needs a machine with no GPU")


@pytest.fixture
def center(reg):
    reg.load(EXAMPLE / "center.yaml")
    return reg["Center"]


@pytest.fixture
def record(reg):
    """Launches the recording kernel, and gives what it saw."""
    op = native(reg, "recording.cu", "Record", RECORD, target="gpu", flags=["-include", str(KERNELS / "no_gpu.h")])

    def record(**attrs):
        seen = np.zeros(12, "int64")
        op.using(target="gpu").build("float16[3,5]", **attrs).launch([X, 0, seen.ctypes.data], STREAM)
        return seen

    return record


@pytest.fixture
def value(write):
    """Builds value.cu in a new registry."""

    def value(folder=".", **options):
        reg = opreg.Registry(packs=False)
        source = write(f"{folder}/value.cu", VALUE)
        return native(reg, source, "Value", {"outputs": {"y": "int32[]"}}, **options).using(target="gpu").build()

    return value


def returned(kernel):
    with pytest.raises(opreg.KernelError, match="Value returned") as caught:
        kernel.launch([X], 0)
    return int(re.search(r"returned (\d+)", str(caught.value))[1])


@needs_nvcc
def test_the_example_builds_with_device_code_and_refuses_host_arrays(center):
    on_gpu = center.using(target="gpu")
    kernel = on_gpu.build("float32[4,3]")
    library = kernel.artifacts["center.so"]
    assert library.startswith(b"\x7fELF") and b".nv_fatbin" in library and b"RowMeans" in library
    for call in (on_gpu, kernel):
        with pytest.raises(opreg.KernelError, match="Center is a GPU kernel, and these arrays are on the host"):
            call(floats(4, 3))
    assert on_gpu.build("float32[m,3]").artifacts["center.so"] == library


@pytest.mark.parametrize("target", [{"target": "gpu"}, {}])
def test_selection_for_the_cpu_passes_it_over(reg, center, target, cache):
    reg.remove("Center", backend="aot")
    reg.add_impl("Center", backend="aot", func=f"{EXAMPLE}/center.cu:Center", **target)
    choice = center.select(floats(4, 3))
    assert (choice.backend, choice.rejected[0].code) == ("pyfunc", "target")
    assert cache.entries() == []


def test_a_kernel_for_the_cpu_is_never_given_device_memory(reg):
    with pytest.raises(opreg.SelectionError, match=r"\[target\]: plain.cc is taken to be for the cpu"):
        native(reg, "plain.cc", "Add", ADD).using(target="gpu").select("float32[2]")


def test_without_nvcc_it_is_unavailable(center, no_compiler, monkeypatch):
    no_compiler()
    monkeypatch.delenv("CUDACXX", raising=False)
    with pytest.raises(opreg.SelectionError, match=r"\[unavailable\]: no CUDA compiler: nvcc is not in PATH"):
        center.using(target="gpu").build("float32[4,3]")


@needs_nvcc
def test_pointers_shapes_and_the_stream_reach_the_entry_function(record):
    seen = record()
    assert list(seen[:5]) == [STREAM, 2, 3, 5, True]
    assert list(seen[6:]) == [3, X, 0, seen.ctypes.data, 0, 0]


@needs_nvcc
def test_init_waits_for_the_first_launch_and_runs_once(reg, record):
    before, seen = record()[5], np.zeros(12, "int64")
    kernels = [reg["Record"].using(target="gpu").build(f"float16[{rows},2]") for rows in (1, 2)]
    for _ in range(2):
        kernels[0].launch([X, X, seen.ctypes.data], 0)
    assert seen[5] == before + 1


@needs_nvcc
def test_workspaces_are_allocated_and_freed_on_the_stream(record, capfd):
    assert list(record(workspace=40)[[6, 10, 11]]) == [5, 40 * 256, 5 * 256]
    both = "".join(f"{step} on {STREAM}\n" for step in ("allocate 40", "allocate 5", "free 40", "free 5"))
    assert capfd.readouterr().out == both
    for end, message in [("fail", "Record returned 7$"), ("throw", "exception: thrown on the host")]:
        with pytest.raises(opreg.KernelError, match=message):
            record(workspace=40, end=end)
        assert capfd.readouterr().out == both
    with pytest.raises(opreg.KernelError, match="cannot have a workspace of 10000 bytes"):
        record(workspace=10000)


@needs_nvcc
@pytest.mark.parametrize(("pointers", "message"), [([X], "takes 2 pointers"), ([X, X + 4], "pointer 1 is not")])
def test_wrong_pointers_are_refused(center, pointers, message):
    with pytest.raises(opreg.ArgumentError, match=message):
        center.using(target="gpu").build("float32[4,3]").launch(pointers, 0)


@needs_nvcc
@needs_no_driver
def test_a_launch_that_fails_unnoticed_by_the_kernel_is_an_error(reg, write):
    source = write("quiet.cu", '__global__ void Idle() {}\nextern "C" int Quiet() { Idle<<<1, 1>>>(); return 0; }')
    kernel = native(reg, source, "Quiet", {"outputs": {"y": "int32[]"}}).using(target="gpu").build()
    with pytest.raises(opreg.KernelError, match=r"Quiet did not launch; CUDA says: .*driver"):
        kernel.launch([X], 0)


@needs_nvcc
@needs_no_driver
def test_a_library_built_elsewhere_launches_and_asks_cuda_for_its_workspaces(reg, tmp_path):
    library, seen = tmp_path / "recording.so", np.zeros(12, "int64")
    command = ["nvcc", "-std=c++17", "--shared", "-Xcompiler=-fPIC", f"-I{INCLUDE_DIR}", "-o", library]
    subprocess.run([*command, KERNELS / "recording.cu"], check=True)
    op = native(reg, library, "Record", RECORD, target="gpu").using(target="gpu")
    op.build("float16[3,5]").launch([X, 0, seen.ctypes.data], STREAM)
    assert list(seen[[0, 7]]) == [STREAM, X]
    with pytest.raises(opreg.KernelError, match=r"workspace of 8 bytes: .*driver"):
        op.build("float16[3,5]", workspace=8).launch([X, 0, seen.ctypes.data], STREAM)


@needs_nvcc
def test_the_key_covers_headers_flags_architectures_and_compilers(value, write, cache, monkeypatch):
    folder = "a b #1; é"
    write(f"{folder}/outer.h", '#include "inner.h"')

    def builds():
        return sum(entry.label == "value.cu" for entry in cache.entries())

    for number, expected in [(1, 1), (1, 1), (2, 2)]:
        write(f"{folder}/inner.h", f"#ifndef VALUE\n#define VALUE {number}\n#endif")
        assert (returned(value(folder)), builds()) == (number, expected)
    write(f"{folder}/inner.h", "#define VALUE __CUDA_ARCH_LIST__")
    monkeypatch.setenv("OPREG_CUDA_ARCHS", "8.6")
    assert returned(value(folder)) == 860
    assert returned(value(folder, flags="-arch=sm_80")) == 800
    monkeypatch.delenv("OPREG_CUDA_ARCHS")
    write("bin/nvidia-smi", "#!/bin/sh\necho 9.0; echo 9.0").chmod(0o755)
    monkeypatch.setenv("PATH", str(cache.root.parent / "bin"), prepend=":")
    assert returned(value(folder)) == 900
    for variable in ("NVCC_CCBIN", "CUDACXX"):
        monkeypatch.setenv(variable, "/bin/false")
        with pytest.raises(opreg.BuildError, match="does not compile"):
            value(folder)
        monkeypatch.delenv(variable)


@needs_nvcc
def test_other_sources_and_libraries_join_in(value, write, tmp_path):
    write("outer.h", 'extern "C" { int c(); int shared(); }\n#define VALUE c() + shared()')
    library = tmp_path / "my libs" / "libopregcuda.so.1"
    subprocess.run(
        ["cc", "-shared", "-o", library, write("my libs/s.c", "int shared(void) { return 20; }")], check=True
    )
    part = write("part.c", "int c(void) { int class = 1; return class; }")
    assert returned(value(sources=[str(part)], libraries=[str(library)])) == 21


@needs_nvcc
def test_mistakes_in_a_build(value, write, monkeypatch):
    write("outer.h", "")
    with pytest.raises(opreg.BuildError, match=r'value\.cu\(3\): error: identifier "VALUE" is undefined'):
        value()
    with pytest.raises(opreg.BuildError, match=r"nvcc cannot take a path with '\$' in it"):
        value("$HOME")
    with pytest.raises(opreg.BuildError, match="as the name of a library"):
        value(libraries=["m; true"])
    monkeypatch.setenv("OPREG_CUDA_ARCHS", "hopper")
    with pytest.raises(opreg.BuildError, match="OPREG_CUDA_ARCHS must list compute capabilities"):
        value()


@needs_nvcc
def test_the_example_says_whether_it_launched():
    torch = pytest.importorskip("torch")
    said = subprocess.check_output([sys.executable, EXAMPLE / "run.py"], text=True)
    assert "built: center.so" in said and ("matches pyfunc" if torch.cuda.is_available() else "not launched") in said


@needs_nvcc
def test_a_real_launch_runs_in_the_order_of_the_callers_stream(center):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    expected = center(floats(300, 70), scale=2)
    source = torch.from_numpy(floats(300, 70)).cuda()
    x = torch.zeros_like(source)
    center(x, scale=2)  # builds
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # on any other stream, the kernel would run meanwhile and see zeros
        y = center(x.copy_(source), scale=2).cpu()
    np.testing.assert_allclose(y.numpy(), expected, rtol=1e-4, atol=1e-5)
