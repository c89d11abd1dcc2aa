"""The launch block, and kernels that get it under host emulation."""

import struct
import subprocess

import numpy as np
import pytest

import opreg
from opreg_aicpu import INCLUDE_DIR
from opreg_aicpu.block import ext_info, launch_block
from support import AWKWARD, ROOT, floats, needs_compiler

pytestmark = needs_compiler

EXAMPLE = ROOT / "examples" / "aicpu"
X, Y = {"x": "float32[*S]"}, {"y": "float32[*S]"}
KERNELS = """
#include <stdexcept>
#include "opreg_aicpu.h"

extern "C" uint32_t Twice(void *param) {
  AicpuTensor x = aicpu_input(param, 0), y = aicpu_output(param, 0);
  for (int64_t i = 0; i < x.count; i++) ((float *)y.data)[i] = 2 * ((float *)x.data)[i];
  return AICPU_OK;
}

extern "C" uint32_t Report(void *param) {
  AicpuTensor text = aicpu_input(param, 0), x = aicpu_input(param, 1);
  int64_t items[2] = {0, 0}, count = aicpu_attr_ints(param, "items", items, 2);
  float scales[2] = {0, 0};
  int64_t seen[] = {aicpu_input_count(param), aicpu_output_count(param), aicpu_input(param, 2).data == NULL,
                    text.dtype, text.shape[1], ((char *)text.data)[0], x.rank, x.shape[0], x.shape[1],
                    aicpu_attr_int(param, "number", 0), aicpu_attr_int(param, "absent", 7),
                    aicpu_attr_bool(param, "flag", 1), (int64_t)aicpu_attr_str(param, "word").size,
                    count, items[0], items[1], aicpu_attr_dtype(param, "to", -1),
                    aicpu_attr_floats(param, "scales", scales, 1), (int64_t)scales[0], (int64_t)scales[1]};
  memcpy(aicpu_output(param, 0).data, seen, sizeof seen);
  return AICPU_OK;
}

extern "C" uint32_t Claim(void *param) {
  int64_t size = aicpu_attr_int(param, "size", 0);
  return aicpu_set_output_shape(param, 0, 1, &size);
}

extern "C" uint32_t Throw(void *param) {
  if (aicpu_attr_bool(param, "standard", 0)) throw std::runtime_error("no such axis");
  throw 7;
}

extern "C" uint32_t Early(void *param) {
  float *x, *y;
  memcpy(&x, (char *)param + 8, 8);
  memcpy(&y, (char *)param + 16, 8);
  *y = *x + 1;
  return 0;
}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "k.cc").write_text(KERNELS)
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{INCLUDE_DIR}"]
    subprocess.run(["c++", *flags, "k.cc", "-o", "k.so"], cwd=folder, check=True)
    return folder / "k.so"


@pytest.fixture
def above(reg):
    reg.load(EXAMPLE)
    return reg["Above"].using(target="ascend")


@pytest.mark.parametrize("generation", ["current", "middle", "early"])
def test_the_block(aicpu, generation):
    node = aicpu("F", X, Y, generation=generation).build("float32[3]").node
    size = len(node.node_def)
    head = {
        "current": struct.pack("<IIIQQQI", 40 + size, 2, 0, 0, 111, 222, size),
        "middle": struct.pack("<IIIQQQ", 36 + size, 2, 0, 0, 111, 222),
        "early": struct.pack("<IIQQ", 24 + size, 2, 111, 222),
    }[generation]
    assert (launch_block(node, [111, 222]), ext_info(node)) == (head + node.node_def, b"")


def test_ext_info(above):
    node, end = above.build("float32[2,3]").node, -(2**63)
    records = struct.pack("<iIi iIQ", 0, 4, 4, 6, 8, 0)
    records += struct.pack("<iIi8q", 1, 68, 0, 2, 3, *[end] * 6) + struct.pack("<iIi8q", 2, 68, 0, 6, *[end] * 7)
    first, second = ext_info(node), ext_info(node)
    assert first[:-17] == records + struct.pack("<iI", 5, 17)
    assert first[-9:-1] != second[-9:-1]


@pytest.mark.parametrize("threshold", [-9, 0.25, 9])
def test_the_example_decides_its_shape(above, threshold):
    x = floats(4, 5)
    np.testing.assert_array_equal(above(x, threshold=threshold), x[x > threshold], strict=True)


def test_a_kernel_with_open_sizes_runs_on_real_ones(above):
    kernel = above.build("float32[n]")
    assert (kernel.output_sizes, kernel(np.float32([1, -1, 2])).tolist()) == ([-1], [1, 2])


@pytest.mark.parametrize("arrange", AWKWARD.values(), ids=AWKWARD)
def test_a_prebuilt_library_gets_dense_memory(aicpu, kernels, arrange):
    x = floats(3, 4)
    np.testing.assert_array_equal(aicpu("F", X, Y, func=f"{kernels}:Twice")(arrange(x)), 2 * x)


def test_an_output_in_place(aicpu, kernels):
    x = np.arange(4, dtype="float32")
    aicpu("F", X, {"y": {"type": "float32[*S]", "inplace": "x"}}, func=f"{kernels}:Twice")(x[::2])
    assert x.tolist() == [0, 1, 4, 3]


def test_the_early_block(aicpu, kernels):
    assert aicpu("F", X, Y, func=f"{kernels}:Early", generation="early")(np.float32([2])).tolist() == [3]


def test_the_header_reads_tensors_attributes_and_each_calls_own_text(aicpu, kernels):
    attrs = {
        "number": "int",
        "flag": "bool",
        "word": "str",
        "items": "list[int]",
        "to": "dtype",
        "scales": "list[float]",
    }
    op = aicpu("F", {"text": "string[]"} | X, {"y": "int64[20]"}, attrs, func=f"{kernels}:Report")
    for text, length in [("ab", 2), ("zé", 3)]:
        seen = op(
            text, floats(300, 0), number=-5, flag=False, word="four", items=[-1, 300, 2], to="float32", scales=[6, 8]
        )
        assert seen.tolist() == [2, 1, 1, 13, length, ord(text[0]), 2, 300, 0, -5, 7, 0, 4, 3, -1, 300, 0, 2, 6, 0]


@pytest.mark.parametrize(
    ("y", "options", "size", "message"),
    [
        ("float32[2]", {}, 1, r"Claim returned 1 \(invalid parameter\) under host emulation"),
        ("float32[...]", {"max_shapes": {"y": ["x"]}}, 4, r"the shape \[4\], but it has room for \[3\]"),
        ("float32[...]", {"max_shapes": {"y": [3]}}, -1, r"the shape \[-1\]"),
        ("float32[...]", {}, 1, "a launch needs its sizes"),
        ("float32[...]", {"max_shapes": {"y": ["z"]}}, 1, "names z, which is not among the inputs"),
        ("float32[...]", {"max_shapes": {"z": [1]}}, 1, "names 'z', which is no output"),
        ("float32[...]", {"max_shapes": {"y": 3}}, 1, "expected outputs with sizes"),
        ("float32[...]", {"max_shapes": {"y": [2**50]}}, 1, "memory"),
        ("float32[...]", {"max_shapes": {"y": [1] * 9}}, 1, "at most 8 dimensions"),
        ("float32[...]", {"max_shapes": {"y": [3]}, "generation": "early"}, 1, "cannot decide"),
        ("float32[...]", {"max_shapes": {"y": [3]}, "formats": [{"y": "NC1HWC0"}]}, 1, "read back from NC1HWC0"),
        ("float32[2]", {"flags": "-O1"}, 1, "already built, so flags would have no effect"),
    ],
)
def test_mistakes(aicpu, kernels, y, options, size, message):
    op = aicpu("F", X, {"y": y}, {"size": "int"}, func=f"{kernels}:Claim", **options)
    with pytest.raises(opreg.OpregError, match=message):
        op(floats(3), size=size)


@pytest.mark.parametrize(("standard", "words"), [(True, "an exception: no such axis"), (False, "something")])
def test_an_exception_is_an_error(aicpu, kernels, standard, words):
    with pytest.raises(opreg.KernelError, match=f"Throw threw {words}"):
        aicpu("F", X, Y, {"standard": "bool"}, func=f"{kernels}:Throw")(floats(3), standard=standard)


def test_a_variadic_input_makes_room_for_all_its_tensors(aicpu):
    op = aicpu("F", {"x": {"type": "int8[...]", "variadic": True}}, {"y": "int8[...]"}, max_shapes={"y": ["x"]})
    assert op.build("int8[2,3]", "int8[4]").output_sizes == [10]


def test_the_white_list_holds(aicpu, kernels, tmp_path, monkeypatch):
    monkeypatch.setenv("MS_CUSTOM_AOT_WHITE_LIST", str(tmp_path))
    with pytest.raises(opreg.OpregError, match="the one folder that MS_CUSTOM_AOT_WHITE_LIST allows"):
        aicpu("F", X, Y, func=f"{kernels}:Twice")(floats(3))


def test_a_namesake_of_a_loaded_library_is_refused(aicpu, write):
    def op(number):
        part = write(f"{number}/part.c", f"int part(void) {{ return {number}; }}")
        flags = ["-shared", "-fPIC", "-Wl,-soname,libaicpu_part.so"]
        subprocess.run(["cc", *flags, part, "-o", library := part.with_name("libaicpu_part.so")], check=True)
        source = write(f"{number}/k.c", "int part(void);\nunsigned F(void *param) { return part(); }")
        return aicpu(f"F{number}", X, Y, func=f"{source}:F", libraries=[str(library)])

    assert op(0)(floats(1)).tolist() == [0]
    with pytest.raises(opreg.BuildError, match=r"already has another libaicpu_part\.so"):
        op(1)(floats(1))


def test_a_source_needs_a_compiler(above, no_compiler):
    no_compiler()
    with pytest.raises(opreg.SelectionError, match=r"aicpu \[unavailable\]: no C compiler"):
        above.select("float32[3]")
