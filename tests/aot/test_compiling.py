import subprocess
import sys

import numpy as np
import pytest

import opreg
from aot_support import prebuild
from fault_support import eventually
from support import needs_clang, needs_compiler

pytestmark = needs_compiler
KERNEL = "int Value(int count, void **params) { *(int *)params[0] = VALUE; return 0; }\n"
OP = "{op: Value, outputs: {y: 'int32[]'}, impls: [{backend: aot, func: '%s:Value', %s}]}"
RUN = "import sys, opreg; reg = opreg.Registry(); reg.load(sys.argv[1]); print(reg['Value']())"


@pytest.fixture
def value(write):
    """Runs the kernel in a new registry."""

    def value(options="", source="value.c", folder="."):
        reg = opreg.Registry(packs=False)
        reg.load(write(f"{folder}/op.yaml", OP % (source, options)))
        return reg["Value"]()

    return value


@pytest.fixture
def wrapper(write, monkeypatch):
    """Makes CC a script that runs `before`, then cc. Gives a function that counts its compiles."""

    def install(before=""):
        log = write("compiles.log", "")
        script = write("bin/my cc", f'#!/bin/sh\necho "$@" >> "{log}"\n{before}\nexec cc "$@"\n')
        script.chmod(0o755)
        monkeypatch.setenv("CC", str(script))
        return lambda: log.read_text().count(" -c ")

    return install


def test_compiler_errors_show_the_compilers_words(value, write):
    write("value.c", KERNEL)
    for _ in range(2):
        with pytest.raises(opreg.BuildError, match=r"value\.c:1:\d+: error: .*VALUE"):
            value()


def test_an_edited_header_of_a_header_rebuilds(value, write, wrapper):
    compiles, folder = wrapper(), "odd #1 $HOME; 'é'"
    write(f"{folder}/value.c", '#include "outer.h"\n' + KERNEL)
    write(f"{folder}/outer.h", '#include "deep/inner one.h"')
    for number, expected in [(1, 1), (1, 1), (2, 2)]:
        write(f"{folder}/deep/inner one.h", f"#define VALUE {number}")
        assert (value(folder=folder), compiles()) == (number, expected)


def test_a_new_header_that_hides_the_old_one_rebuilds(value, write):
    write("value.c", '#include "config.h"\n' + KERNEL)
    write("first/other.h", "")
    for number, header in enumerate(["second/config.h", "first/config.h", "config.h"]):
        write(header, f"#define VALUE {number}")
        assert value("include_dirs: [first, second]") == number


def test_an_inline_static_is_not_shared_with_the_previous_build(value, write):
    for number in (1, 2):
        write("value.cpp", f'inline int &Kept() {{ static int kept = {number}; return kept; }}\nextern "C" {KERNEL}')
        assert value("flags: ['-DVALUE=Kept()++']", "value.cpp") == number


def test_one_cache_serves_two_sets_of_flags_and_two_settings_of_cc(value, write, monkeypatch):
    write("value.c", KERNEL)
    assert [value(f"flags: -DVALUE={number} -O1") for number in (1, 2, 1)] == [1, 2, 1]
    for number in (3, 4):
        monkeypatch.setenv("CC", f"cc -DVALUE={number}")
        assert value() == number


@needs_clang
def test_one_cache_serves_two_compilers(value, write, monkeypatch):
    write("value.cc", f'#ifdef __clang__\n#define VALUE 1\n#else\n#define VALUE 0\n#endif\nextern "C" {KERNEL}')
    for compiler in ("g++", "clang++", "g++"):
        monkeypatch.setenv("CXX", compiler)
        assert value(source="value.cc") == (compiler == "clang++")


def test_a_changed_compiler_at_the_same_path_rebuilds(value, write, wrapper):
    write("value.c", KERNEL)
    for number in (1, 22):
        wrapper(f'set -- -DVALUE={number} "$@"')
        assert value() == number


def test_a_compiler_that_is_named_but_missing_is_not_replaced(value, write, monkeypatch):
    write("value.c", KERNEL)
    monkeypatch.setenv("CC", "no-such-cc")
    with pytest.raises(opreg.SelectionError, match="CC is 'no-such-cc'"):
        value()


def test_several_sources_and_libraries(value, write, tmp_path):
    write(
        "value.cc",
        f'extern "C" int c(), shared(), fixed();\n#define VALUE c() + shared() + fixed()\nextern "C" {KERNEL}',
    )
    write("part/value.c", "int c(void) { int class = 1; return class; }")
    prebuild(
        write("my libs/s.c", "int shared(void) { return 20; }"), tmp_path / "my libs/libopregtest.so", compiler="cc"
    )
    options = (
        "sources: [part/value.c], libraries: [opregtest, libfixed.a], library_dirs: [my libs], flags: [-std=c++20]"
    )
    for number in (300, 400):
        write("fixed.c", f"int fixed(void) {{ return {number}; }}")
        subprocess.run("cc -c -fPIC fixed.c && ar rc libfixed.a fixed.o", shell=True, cwd=tmp_path, check=True)
        assert value(options, "value.cc") == 21 + number


def test_an_undefined_symbol_is_an_error_not_a_crash(value, write):
    write("value.c", "int missing(void);\n#define VALUE missing()\n" + KERNEL)
    with pytest.raises(opreg.BuildError, match="undefined symbol: missing"):
        value()


def test_processes_compile_once(write, wrapper):
    compiles = wrapper("sleep 0.3")
    write("value.c", "#define VALUE 9\n" + KERNEL)
    command = [sys.executable, "-c", RUN, write("op.yaml", OP % ("value.c", ""))]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate(timeout=120)[0] for process in processes] == [b"9\n"] * 4
    assert compiles() == 1


def test_fast_math_stays_inside_the_kernel(value, write):
    write("value.c", KERNEL)
    assert value("flags: [-DVALUE=1, -ffast-math, -Ofast]") == 1
    assert np.float32([1e-40]) * np.float32(1) != 0


def test_shared_libraries_of_one_name_are_never_mixed_up(value, write, tmp_path):
    def build(folder, number, *flags):
        write(f"{folder}/value.c", "int part(void);\n#define VALUE part()\n" + KERNEL)
        source = write(f"{folder}/part.c", f"int part(void) {{ return {number}; }}")
        prebuild(source, tmp_path / folder / "libopregpart.so", *flags, compiler="cc")
        return value("libraries: [opregpart], library_dirs: [.]", folder=folder)

    assert (build("a", 1), build("b", 2), build("c", 3, "-Wl,-soname,libopregpart.so")) == (1, 2, 3)
    for folder, flags in [("a", []), ("d", ["-Wl,-soname,libopregpart.so"])]:
        with pytest.raises(opreg.BuildError, match="already has another"):
            build(folder, 4, *flags)


def test_a_build_killed_in_mid_compile_leaves_no_lock(value, write, wrapper, tmp_path):
    pid = tmp_path / "pid"
    # The first compiler keeps writing to its output file until it is killed with its builder.
    orphan = f'echo $$ > "{pid}"; for last; do :; done; while :; do echo rubbish > "$last"; sleep 0.002; done'
    wrapper(f'[ -e "{pid}" ] || {{ exec 2>/dev/null; {orphan}; }}')
    write("value.c", "#define VALUE 9\n" + KERNEL)
    with subprocess.Popen([sys.executable, "-c", RUN, write("op.yaml", OP % ("value.c", ""))]) as builder:
        is_compiling = eventually(lambda: pid.exists() and pid.read_text())
        builder.kill()
    assert is_compiling
    assert value() == 9
