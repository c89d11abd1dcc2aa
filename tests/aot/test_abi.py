import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opreg
from aot_support import ADD, ATTRIBUTES, ROW_SUM, native, seen
from opreg_aot.abi import TYPE_IDS
from support import AWKWARD, floats, needs_compiler

pytestmark = needs_compiler
NOTHING = {"outputs": {}}


@pytest.fixture
def add(reg):
    return native(reg, "plain.cc", "Add", ADD)


@pytest.mark.parametrize("layout", AWKWARD.values(), ids=AWKWARD)
def test_a_kernel_gets_dense_aligned_memory(add, layout):
    a, b = floats(3, 5), floats(3, 5, seed=1)
    for _ in range(2):
        assert_array_equal(add(layout(a), layout(b)), a + b, strict=True)
    out = layout(np.zeros_like(a))
    if out.flags.writeable:
        assert add(layout(a), b, out=out) is out
        assert_array_equal(out, a + b)


def test_broadcast_empty_and_rank_0(add):
    assert_array_equal(add(np.broadcast_to(floats(4), (3, 4)), floats(3, 4)), floats(4) + floats(3, 4))
    assert add(floats(0, 3), floats(0, 3)).shape == (0, 3)
    assert_array_equal(add(1.5, np.float32(2)), np.array(3.5, "float32"), strict=True)


def test_an_absent_input_is_a_null_pointer(add):
    assert add(np.float32([1])) == add(np.float32([1]), None) == 101


def test_out_may_overlap_an_input(add):
    buffer = np.arange(12, dtype="float32")
    add(buffer[:8], buffer[:8], out=buffer[4:])
    assert buffer[4:].tolist() == list(range(0, 16, 2))


@pytest.mark.parametrize("layout", [np.copy, AWKWARD["stepped"], AWKWARD["column-major"]])
def test_in_place(reg, layout):
    op = native(reg, "plain.cc", "Add", ADD | {"outputs": {"y": {"type": "float32[*S]", "inplace": "a"}}})
    a = layout(floats(3, 4))
    assert op(a, floats(3, 4)) is a
    assert_array_equal(a, floats(3, 4) * 2)


def test_dtype_names(reg):
    op = native(
        reg, "plain.cc", "DtypeName", {"types": {"T": "any"}, "inputs": {"x": "T[1]"}, "outputs": {"y": "uint8[16]"}}
    )
    for name in TYPE_IDS:
        assert op(np.zeros(1, opreg.numpy_dtype(name))).tobytes().rstrip(b"\0").decode() == name
    with pytest.raises(opreg.SelectionError, match="no string"):
        op(np.array(["a"]))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Returns7", "Returns7: run failed in aot: Returns7 returned 7"),
        ("Throws", "threw a C\\+\\+ exception: out of cheese"),
        ("ThrowsInt", "no std::exception"),
        ("NotExternC", 'declare it extern "C"'),
        ("Addd", "did you mean 'Add'"),
        ("abs", "no function abs"),
    ],
)
def test_failures(reg, name, words):
    op = native(reg, "plain.cc", name, NOTHING)
    for _ in range(2):
        with pytest.raises(opreg.PluginError, match=words):
            op()


def test_attributes(reg):
    op = native(reg, "extra.cc", "Attributes", ATTRIBUTES)
    assert op(floats(64)).tolist() == seen()
    assert op(floats(64), text="").tolist() == seen("")


def test_an_attribute_of_an_open_type_goes_by_its_value(reg):
    attrs = {name: attr | {"type": "any"} for name, attr in ATTRIBUTES["attrs"].items() if name != "flag"}
    op = native(reg, "extra.cc", "Attributes", ATTRIBUTES | {"attrs": ATTRIBUTES["attrs"] | attrs})
    assert op(floats(64)).tolist() == seen()


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({}, "'factor' was read as float, but the op has no value"),
        ({"factor": {"type": "int", "default": 1}}, "declared as int"),
    ],
)
def test_a_misread_attribute_is_named(reg, attrs, words):
    with pytest.raises(opreg.BuildError, match=f"RowSumInit threw .*{words}"):
        native(reg, "extra.cc", "RowSum", ROW_SUM | {"attrs": attrs})(floats(1, 1))


def test_init_workspaces_and_inference(reg):
    op = native(reg, "extra.cc", "RowSum", ROW_SUM)
    assert [str(op.infer(f"float32[{shape}]")[0]) for shape in ("3,4", "n,4", "...")] == [
        "float64[3]",
        "float64[?]",
        "float64[...]",
    ]

    def work(seed):
        for rows in (1, 300, 7, 300):
            x = floats(rows, 500, seed=seed)
            assert_allclose(op(x, factor=seed % 2 + 1), x.sum(1) * (seed % 2 + 1), atol=1e-3)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))
    with pytest.raises(opreg.BuildError, match="RowSumInit returned 3"):
        op(floats(1, 1), factor=0)


def test_kernel_data_is_deleted_with_its_plan(reg):
    alive = native(reg, "extra.cc", "Alive", {"outputs": {"y": "int64[]"}})
    gc.collect()
    before = alive()
    native(reg, "extra.cc", "RowSum", ROW_SUM)(floats(2, 2))
    assert alive() == before + 1
    reg.remove("RowSum")
    gc.collect()
    assert alive() == before


def test_several_outputs_from_the_librarys_inference(reg):
    keys = {
        "types": {"U": "any", "V": "any"},
        "inputs": {"x": "float32[N]"},
        "outputs": {"twice": "U[...]", "length": "V[...]"},
    }
    twice, length = native(reg, "extra.cc", "Repeat", keys)(floats(3))
    assert_array_equal(twice, np.stack([floats(3)] * 2), strict=True)
    assert_array_equal(length, np.array([3]), strict=True)


def test_a_workspace_that_would_not_fit_is_refused(reg):
    with pytest.raises(opreg.BuildError, match="GiB"):
        native(reg, "extra.cc", "Greedy", NOTHING)()


def test_building_with_open_sizes(add):
    kernel = add.build("float32[n]", "float32[n]")
    assert kernel.artifacts["plain.so"].startswith(b"\x7fELF")
    assert kernel(floats(3), -floats(3)).tolist() == [0, 0, 0]
