"""Libraries that were built without opreg."""

import shutil

import pytest
from numpy.testing import assert_array_equal

import opreg
from aot_support import ADD, ATTRIBUTES, KERNELS, OLD_ABI, ROW_SUM, native, prebuild, seen
from support import floats, needs_clang, needs_compiler

pytestmark = needs_compiler
CONSTANT = "int Value(int count, void **params) { *(int *)params[0] = %d; return 0; }"
VALUE = {"outputs": {"y": "int32[]"}}


@pytest.mark.parametrize("abi", [OLD_ABI, "-D_GLIBCXX_USE_CXX11_ABI=1"])
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("c++", ["-O0"]),
        ("c++", ["-O2", "-s"]),
        ("c++", ["-O1", "-static-libstdc++"]),
        pytest.param("clang++", ["-O2"], marks=needs_clang),
    ],
)
def test_both_string_abis_work(reg, tmp_path, abi, compiler, flags):
    library = prebuild(KERNELS / "extra.cc", tmp_path / "extra.so", abi, *flags, compiler=compiler)
    op = native(reg, library, "Attributes", ATTRIBUTES)
    for first, second in [("", ""), ("a" * 15, "b"), ("a" * 16, "b" * 30)]:
        assert op(floats(64), text=first, a_text_with_a_rather_long_name=second).tolist() == seen(first, second)


def test_with_no_compiler_a_c_library_runs(reg, write, tmp_path, no_compiler):
    library = prebuild(write("value.c", CONSTANT % 5), tmp_path / "value.so", compiler="cc")
    no_compiler()
    assert native(reg, library, "Value", VALUE)() == 5


def test_with_no_compiler_a_cxx_library_runs_and_its_exceptions_are_errors(reg, tmp_path, no_compiler):
    library = prebuild(KERNELS / "plain.cc", tmp_path / "plain.so")
    no_compiler()
    assert_array_equal(native(reg, library, "Add", ADD)(floats(5), floats(5)), floats(5) * 2)
    for name, words in [("Throws", "out of cheese"), ("Returns7", "returned 7")]:
        with pytest.raises(opreg.KernelError, match=words):
            native(reg, library, name, {"outputs": {}})()


def test_with_no_compiler_aot_extra_is_a_clear_error(reg, tmp_path, no_compiler):
    library = prebuild(KERNELS / "extra.cc", tmp_path / "extra.so", OLD_ABI)
    no_compiler()
    with pytest.raises(opreg.SelectionError, match=r"has RowSumInit.*AotExtra.*no C\+\+ compiler"):
        native(reg, library, "RowSum", ROW_SUM)(floats(2, 2))
    with pytest.raises(opreg.KernelError, match=r"uses AotExtra.*no C\+\+ compiler"):
        native(reg, library, "Attributes", ATTRIBUTES)(floats(64))


def test_a_symbol_that_the_kernel_does_not_need_may_be_missing(reg, write, tmp_path):
    source = write("value.c", CONSTANT % 5 + "void missing(void); void Other(void) { missing(); }")
    assert native(reg, prebuild(source, tmp_path / "value.so", compiler="cc"), "Value", VALUE)() == 5


def test_a_rebuilt_library_is_not_mistaken_for_the_loaded_one(write, tmp_path):
    for value in (1, 2, 3):
        library = prebuild(write("value.c", CONSTANT % value), tmp_path / "value.so", compiler="cc")
        assert native(opreg.Registry(), library, "Value", VALUE)() == value


@pytest.mark.parametrize(("keep", "words"), [(3, "not a 64-bit ELF"), (3000, "cut short")])
def test_a_file_that_is_no_library(reg, write, tmp_path, keep, words):
    library = prebuild(write("value.c", CONSTANT % 1), tmp_path / "value.so", compiler="cc")
    library.write_bytes(library.read_bytes()[:keep])
    with pytest.raises(opreg.PluginError, match=words):
        native(reg, library, "Value", VALUE)()


def test_the_white_list_goes_by_real_paths_and_whole_names(write, tmp_path, monkeypatch):
    inside = write("allowed/value.c", CONSTANT % 1)
    beside = shutil.copy(inside, write("allowed_not/value.c", ""))
    (link := inside.with_name("link.c")).symlink_to(beside)
    library = prebuild(inside, tmp_path / "value.so", compiler="cc")
    monkeypatch.setenv("MS_CUSTOM_AOT_WHITE_LIST", str(inside.parent))
    assert native(opreg.Registry(), inside, "Value", VALUE)() == 1
    for file, options in [(beside, {}), (link, {}), (library, {}), (inside, {"sources": [str(beside)]})]:
        with pytest.raises(opreg.BuildError, match="MS_CUSTOM_AOT_WHITE_LIST"):
            native(opreg.Registry(), file, "Value", VALUE, **options)()
