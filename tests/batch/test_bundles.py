"""Bundles, opened where there is no compiler and no source."""

import hashlib
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest

import opreg
from opreg.reading import archive
from support import RMS_NORM, ROOT, floats, needs_compiler, opreg_cli, python

pytestmark = needs_compiler
BUILDS = [("Scale", "float32[2]"), ("Dense", "float32[5,3]"), ("Halves", "float32[6]")]


def opened(path, **keys):
    reg = opreg.Registry(**{"packs": False} | keys)
    reg.load(path)
    return reg


def test_a_bundle_needs_no_compiler_and_no_source(library, tmp_path, no_compiler, cache):
    library.load(RMS_NORM)
    library.load(ROOT / "examples" / "aicpu")
    above = library["Above"].using(target="ascend")
    calls = {
        "Scale": [floats(7)],  # a size that was not built
        "Dense": [floats(5, 3)],
        "Halves": [floats(6)],
        "RmsNorm": [floats(3, 4), floats(4)],
    }
    expected = {name: library[name](*inputs) for name, inputs in calls.items()}
    batch = library.build([*BUILDS, "RmsNorm", above], bundle=tmp_path / "lib.opreg")
    assert [line.split(" (")[0].split(":")[0] for line in batch.not_held] == [
        "Dense [pyfunc]",
        "Halves",
        "RmsNorm [pyfunc]",
        "RmsNorm [akg]",
    ], str(batch)
    shutil.rmtree(tmp_path / "src")
    cache.clear()
    no_compiler()

    reg = opened(batch.bundle)
    assert reg.load(batch.bundle) == ["Scale", "Dense", "Halves", "RmsNorm", "Above"]
    for name, inputs in calls.items():
        np.testing.assert_allclose(reg[name](*inputs), expected[name], rtol=1e-5)
    assert reg["RmsNorm"](np.ones((1, 1), "f4"), np.ones(1, "f4"), eps=3).item() == 0.5  # through the glue
    assert reg["Above"].using(target="ascend").build("float32[3]").artifacts["host_emulation.so"]
    with pytest.raises(opreg.SelectionError, match=r"only for \(float32\[5,3\], shift=1.0\)"):
        reg["Dense"](floats(5, 3), shift=2)
    with pytest.raises(opreg.OpregError, match="holds no infer function"):
        reg["Halves"](floats(8))
    with pytest.raises(opreg.GradientError, match="no function to derive"):
        reg["Dense"].backward((0,))([floats(5, 3)], (), [floats(5, 2)], {})
    assert "does not hold Dense [pyfunc]" in str(reg.check(batch.bundle).notes)
    assert not cache.entries()


@pytest.mark.parametrize("bundle_first", [False, True])
def test_a_bundle_joins_the_op_that_it_was_made_from(library, tmp_path, bundle_first):
    path = library.build(BUILDS[1:2], bundle=tmp_path / "lib.opreg", cpu="native").bundle
    reg = opreg.Registry(packs=False)
    for source in [path, tmp_path / "src", path][1 - bundle_first :]:
        reg.load(source)
    assert [reg["Dense"].select(f"float32[{n},3]").impl.location.file.endswith(".opreg") for n in (5, 6)] == [1, 0]
    assert len(reg["Dense"].impls) == 3


def test_the_command_bundles_a_packs_op(tmp_path, no_compiler):
    built = opreg_cli("build", "Softmax", "float32[4,8]", "-o", tmp_path / "a.opreg", "--cpu", "portable")
    assert "wrote" in built.stdout
    no_compiler()
    for _ in range(2):  # an index would outlive the unpacked files
        assert " ran on pyfunc" not in opreg_cli("run", "-f", tmp_path / "a.opreg", "Softmax", "float32[4,8]").stdout


def test_open_sizes_cost_no_other_kernel_its_place_and_no_folder_is_named(library, tmp_path):
    batch = library.build([("Dense", "float32[n,3]"), BUILDS[1]], bundle=tmp_path / "lib.opreg", cpu="native")
    assert [result.status == "skipped" for result in batch.results] == [True, False]  # either may compile for both
    assert opened(batch.bundle)["Dense"](floats(5, 3)).shape == (5, 2)
    with zipfile.ZipFile(batch.bundle) as content:
        assert not any(bytes(tmp_path) in content.read(name) for name in content.namelist())


@pytest.mark.skipif("x86-64-v3" not in opreg.cpu.levels(), reason="needs AVX")
def test_a_source_with_intrinsics_goes_without_a_portable_variant(reg, write, tmp_path):
    source = """
        #include <immintrin.h>
        int Ones(int count, void **params) { _mm256_storeu_ps(params[0], _mm256_set1_ps(1)); return 0; }
    """
    write("ones.c", source)
    reg.load(write("a.yaml", 'op: Ones\noutputs: {y: "float32[8]"}\nimpls: [{backend: aot, func: "ones.c:Ones"}]'))
    batch = reg.build(["Ones"], bundle=tmp_path / "lib.opreg")
    assert "for a portable CPU" in batch.not_held[0]
    assert opened(batch.bundle)["Ones"]().sum() == 8
    (failure,) = reg.build(["Ones"], bundle=tmp_path / "lib.opreg", cpu=["native", "portable"]).failures
    assert "for the CPU level x86-64," in str(failure)


def test_a_winner_outlives_the_folder_that_its_bundle_was_unpacked_to(library, tmp_path):
    path = library.build(BUILDS[1:2], bundle=tmp_path / "lib.opreg", cpu="native").bundle
    call = ["-f", str(path), "-f", str(tmp_path / "src"), "Dense", "float32[5,3]"]
    opreg_cli("bench", *call, "--record", "--seconds", "0.01")
    assert b"benchmark winner" in subprocess.check_output([sys.executable, "-m", "opreg", "select", *call])


def test_a_bundles_files_outlast_a_forked_child_but_not_their_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (path := tmp_path / "lib.opreg").write_bytes(archive.pack({"ops": [], "not_held": []}, {"kernel.so": b"code"}))
    code = """
        import os, sys
        from opreg.reading.bundle import open_bundle
        folder = open_bundle(sys.argv[1]).folder
        os.waitpid(os.fork() or sys.exit(), 0)
        print((folder / "kernel.so").read_text())
    """
    assert python(code, path) == "code\n"
    assert list(tmp_path.iterdir()) == [path]


def test_every_definition_of_the_pack_comes_back_from_a_bundle(tmp_path):
    pack = opreg.Registry()
    reg = opened(
        pack.build([op.using(backend="akg") for op in pack if op.inputs], bundle=tmp_path / "lib.opreg").bundle
    )
    assert len(list(reg)) > 100
    for op in reg:
        own = pack[op.qualified_name].definition
        assert (op.definition.signature, op.definition.test.where) == (own.signature, own.test.where)


def test_a_failure_writes_no_bundle(library, tmp_path):
    (tmp_path / "lib.opreg").write_text("the old one")
    assert library.build([*BUILDS[:1], ("Scale", "int8[1]")], bundle=tmp_path / "lib.opreg").bundle is None
    assert (tmp_path / "lib.opreg").read_text() == "the old one"


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64-static") or len(opreg.cpu.levels()) < 3,
    reason="needs qemu, and a CPU with AVX2",
)
def test_an_older_cpu_gets_the_portable_variant_or_a_refusal(library, tmp_path):
    library.load(RMS_NORM)
    library.add_impl("Scale", backend="aot", func=f"{tmp_path}/src/ops/scale.cc:Scale", flags="-mavx2", priority=1)
    assert library.build([*BUILDS[:2], "RmsNorm"], bundle=tmp_path / "lib.opreg").ok
    # The emulated CPU has no AVX, but /proc/cpuinfo is still the host's.
    script = f"""if True:
        import numpy as np, opreg
        opreg.cpu.features = lambda: opreg.cpu.needs("x86-64-v2")
        reg = opreg.Registry(packs=False)
        reg.load({str(tmp_path / "lib.opreg")!r})
        x = np.ones((5, 64), "f4")
        print(reg["Dense"](x[:, :3] * 0).round(2).max(), reg["RmsNorm"](x, x[0]).max().round())
        reg["Scale"](np.ones(64, "f4"))
    """
    command = ["qemu-x86_64-static", "-cpu", "Nehalem", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "0.76 1.0\n"), done.stderr
    assert "only for machines with" in done.stderr


def test_any_damage_is_refused(library, tmp_path):
    whole = library.build(BUILDS[:1], bundle=tmp_path / "lib.opreg", cpu="portable").bundle.read_bytes()
    random, path = Random(0), tmp_path / "damaged.opreg"
    for at in [*range(90), *random.sample(range(len(whole)), 100)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(opreg.DefinitionError, match="cannot open this bundle"):
                opened(path)
    body = whole.partition(b"\n")[2]
    path.write_bytes(f"opreg bundle 2 {hashlib.sha256(body).hexdigest()}\n".encode() + body)
    with pytest.raises(opreg.DefinitionError, match="version 2"):
        opened(path)
    path.write_bytes(archive.pack({"ops": [], "not_held": []}, {"../escape": b""}))
    with pytest.raises(opreg.DefinitionError, match="escape"):
        opened(path)


def test_version_1_opens():
    """Its kernels are for a CPU that does not exist, so the file holds no binary."""
    reg = opened(Path(__file__).with_name("version_1.opreg"))
    assert {op.name: [impl.backend for impl in op.impls] for op in reg} == {
        "Scale": ["aot"],
        "Dense": ["akg"],
        "Halves": ["akg"],
    }
    assert str(reg["Dense"]) == "<op user::Dense(x: T[M, 3], shift: float = 1.0) -> (y: T[M, 2])>"
    assert str(reg["Halves"].infer("float32[6]")[0]) == "float32[3]"
    with pytest.raises(opreg.SelectionError, match="only for machines with"):
        reg["Scale"](floats(2))
