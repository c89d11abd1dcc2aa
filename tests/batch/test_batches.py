"""Many builds at once: here, and on an executor."""

import json
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import opreg
from support import needs_compiler, opreg_cli

pytestmark = needs_compiler


def statuses(batch):
    return [(result.op, result.backend, result.status) for result in batch.results]


def test_it_drops_duplicates_goes_past_failures_and_resumes(library, write, cache):
    write("broken.c", "int oops(")
    library.load(write("broken.yaml", "op: Broken\noutputs: {}\nimpls: [{backend: aot, func: 'broken.c:oops'}]"))
    builds = [
        "Broken",
        ("Scale", "float32[4]"),
        opreg.Build(library["Scale"], [np.ones(4, "float32")]),
        ("Scale", "float32[4,4]"),
        ("Absent", "float32[4]"),
        opreg.Build("Dense", ["float32[5,3]"], {"shift": 1}),
        ("Dense", "float32[5,3]"),
    ]
    seen = []
    first = library.build(builds, progress=lambda *counts: seen.append(counts))
    failed = [("Broken", "aot", "failed"), ("Scale", "", "failed"), ("Absent", "", "failed")]
    assert statuses(first) == [failed[0], ("Scale", "aot", "built"), *failed[1:], ("Dense", "akg", "built")]
    assert seen == [(done, 4) for done in range(5)]
    assert all(text in str(first) for text in ("broken.c does not compile", "2 dimensions", "2 built, 0 cached"))
    assert [result.status for result in library.build(builds).results].count("cached") == 2
    entries = len(cache.entries())
    library["Dense"](np.ones((5, 3), "float32"))
    assert len(cache.entries()) == entries


def test_every_row(library):
    batch = library.build([opreg.Build("Dense", ["float32[5,3]"], every_row=True)])
    assert [(result.backend, result.signature[:7]) for result in batch.results] == [
        (backend, dtype) for backend in ("akg", "pyfunc") for dtype in ("float32", "float64")
    ]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["Halves"], "it is built per shape"),
        (["Dense", "float32[5,3]", "--every-row", "--backend", "aot"], "it has no such implementation"),
        (["Dense", "float32[5,3]", "--every-row", "--target", "ascend"], "akg runs on cpu"),
    ],
)
def test_building_nothing_says_why(library, tmp_path, words, reason):
    assert reason in opreg_cli("build", "-f", tmp_path / "src", *words, status=1).output


def _elsewhere(hidden):
    """A worker with none of the client's files: it cannot open them, and its cache is its own."""
    import sys

    os.environ["OPREG_CACHE_DIR"] = "/nonexistent"

    def refuse(event, arguments):
        if event in ("open", "subprocess.Popen") and f"'{hidden}" in repr(arguments).replace("-I", ""):
            raise PermissionError(hidden)

    sys.addaudithook(refuse)


def test_sources_go_out_and_artifacts_come_back_for_the_clients_level(library, tmp_path, write):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _elsewhere, (str(tmp_path),)) as executor:
        executor.submit(int).result()
        batch = library.build([("Scale", "float32[2]"), ("Dense", "float32[5,3]")], executor=executor)
        assert [result.status for result in batch.results] == ["built"] * 2, str(batch)
        kernel = library["Scale"].build("float32[2]")
        assert f"-march={opreg.cpu.levels()[0]} " in kernel.artifacts["build.log"].decode()
        assert kernel(np.ones(2, "float32")).tolist() == [3, 3]

        write("src/common/factor.h", "#error edited")
        (failure,) = library.build([("Scale", "float32[2]")], executor=executor).failures
        assert f"on {platform.node()}: scale.cc does not compile" in str(failure)
        assert str(tmp_path / "src/ops/../common/factor.h:1") in str(failure)


def test_a_batch_file_as_people_save_it(library, tmp_path):
    def run(text, *more, status=0):
        (tmp_path / "builds.txt").write_bytes(text.encode("utf-8-sig"))
        words = ["build", "-f", tmp_path / "src", "--batch", tmp_path / "builds.txt", "--json", *more]
        return json.loads(opreg_cli(*words, status=status).stdout)

    lines = "# ours\r\n\r\n  Dense 'float32[n, 3]' --size n=2,3 -a shift=2 # two\r\nDense float64[2,3] --backend akg"
    data = run(lines, "--backend", "pyfunc")
    assert [(result["signature"], result["backend"]) for result in data["results"]] == [
        ("float32[2,3], shift=2.0", "pyfunc"),
        ("float32[3,3], shift=2.0", "pyfunc"),
        ("float64[2,3], shift=1.0", "akg"),
    ]
    data = run("Dens float32[2,3]\nDense 'open\nDense float32[2,3] --casts odd\n--every-row", status=1)
    assert [mistake["line"] for mistake in data["mistakes"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"cpu": "pentium"}, "no CPU level"), ({"jobs": 0}, "1 or more"), ({"bundle": "lib.zip"}, "name ends in")],
)
def test_wrong_settings(library, keys, words):
    with pytest.raises(opreg.ArgumentError, match=words):
        library.build(["Scale"], **keys)
