"""What a Julia function gets, and what comes back."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opreg
from support import AWKWARD, ROOT, floats

KERNELS = ROOT / "tests" / "julia" / "kernels.jl"
ELEMENT_TYPES = {
    **{name.lower(): name for name in ("Bool", "Float16", "Float32", "Float64")},
    **{f"{kind}{bits}".lower(): f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)},
    "complex64": "ComplexF32",
    "complex128": "ComplexF64",
}
drawn = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def text(array):
    return array.tobytes().rstrip(b"\0").decode()


@pytest.fixture
def unary(define):
    """An op from float32[N] to the same, on this `func`."""
    op = "{op: Unary, inputs: {x: 'float32[N]'}, outputs: {y: 'float32[N]'}, impls: [{backend: julia, func: \"%s\"}]}"
    return lambda func: define(op % func)


def test_the_example_multiplies_matrices_that_are_not_square(reg):
    reg.load(ROOT / "plugins" / "opreg-julia" / "example")
    x, w, b = floats(2, 3), floats(3, 5, seed=1), floats(5)
    y = reg["Linear"](x, w, b, scale=0.5)
    np.testing.assert_allclose(y, 0.5 * x @ w + b, rtol=1e-5)
    assert y.flags.c_contiguous and y.flags.owndata


@drawn
@given(st.lists(st.integers(0, 5), max_size=4))
def test_an_index_names_the_same_element_on_both_sides(reg, shape):
    x = 10**6 * np.arange(np.prod(shape, dtype=int)).reshape(shape)
    digits = sum(10**place * (index + 1) for place, index in enumerate(np.indices(shape)[::-1]))
    np.testing.assert_array_equal(reg["Index"](np.asarray(x)), x + digits, strict=True)


@pytest.mark.parametrize("shape", [(301, 517), (3, 70001), (70001, 3), (67, 5, 333), (1, 70001), (2, 200, 200, 2)])
def test_large_arrays_arrive_whole(reg, shape):
    x = np.arange(np.prod(shape)).reshape(shape)
    digits = sum(10**place * (index + 1) for place, index in enumerate(np.indices(shape)[::-1]))
    for order in "CF":
        np.testing.assert_array_equal(reg["Index"](x.copy(order)), x + digits)


@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_every_dtype_keeps_its_type_and_bits(reg, dtype):
    noise = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, 15 * np.dtype(dtype).itemsize, "uint8")
    x = noise.view(dtype).reshape(3, 5)
    assert reg["Copy"](x).tobytes() == x.tobytes()
    assert text(reg["ElementType"](x)) == ELEMENT_TYPES[dtype]


@pytest.mark.parametrize("dtype", ["bfloat16", "string", "float128"])
def test_other_dtypes_are_left_to_other_backends(reg, dtype):
    with pytest.raises(opreg.SelectionError, match=rf"\[unsupported\]: the julia backend has no {dtype}"):
        reg["Copy"].select(f"{dtype}[2]")


@pytest.mark.parametrize("layout", AWKWARD)
def test_any_strides_will_do(reg, layout):
    np.testing.assert_array_equal(reg["Copy"](AWKWARD[layout](floats(3, 5))), floats(3, 5))


def test_attributes_come_by_keyword(reg):
    assert text(reg["Attributes"](np.float32(0))) == (
        '(flag = true, end = -7, real = 2.0, to = "float16", axes = (1,), rows = ((), (0.5, 1.0)), absent = nothing)'
    )


@drawn
@given(st.text(max_size=30) | st.sampled_from(['$(exit(1))\n"\\', "\0"]))
def test_text_stays_text(reg, value):
    assert reg["Echo"](value=value).tobytes().startswith(value.encode())


@pytest.mark.parametrize("value", [-0.0, 5e-324, 1e22, 0.1, -np.inf, np.inf, np.nan, -(2**63), 2**63 - 1])
def test_numbers_keep_their_value(reg, value):
    expected = np.array(value)
    assert reg["Number"](value=value, to=expected.dtype.name).tobytes() == expected.tobytes()


def test_several_outputs_and_an_absent_input(reg):
    x, weights = floats(2, 3), floats(3, seed=1)
    for given_weights, expected in [(weights, x @ weights), (None, x.sum(1))]:
        sums, largest = reg["Statistics"](x, given_weights)
        np.testing.assert_allclose(sums, expected, rtol=1e-5)
        assert (largest.shape, largest) == ((), x.max())
    np.testing.assert_array_equal(x, floats(2, 3))  # though the kernel zeroes its x


def test_results_outlast_the_next_call_and_may_go_to_out(reg):
    first, out = reg["Copy"](floats(4, 3)), np.empty((4, 3), "float32")
    assert reg["Copy"](floats(4, 3, seed=1), out=out) is out
    np.testing.assert_array_equal([first, out], [floats(4, 3), floats(4, 3, seed=1)])


def test_variadic_inputs_and_an_output_in_place(reg):
    total, a, b = (floats(2, 3, seed=seed) for seed in range(3))
    expected = total + a + b
    assert reg["Accumulate"](total, a, b) is total
    np.testing.assert_array_equal(total, expected)


def test_raw_memory_serves_a_kernel_written_for_mindspore(reg):
    np.testing.assert_array_equal(reg["RawTranspose"](floats(2, 3)), floats(2, 3).T)


def test_register_custom_and_a_nested_module(reg):
    description = {"inputs": ["x"], "outputs": ["y"], "out_shape": lambda x: x, "out_dtype": "float32"}
    reg.register_custom("Twice", func=f"{KERNELS}:Kernels.Inner:twice!", func_type="julia", **description)
    np.testing.assert_array_equal(reg["Twice"](floats(2, 3)), 2 * floats(2, 3))


def test_a_kernel_built_with_open_sizes_runs(reg):
    kernel = reg["Copy"].build("float32[n,3]")
    assert kernel.artifacts == {"kernels.jl": KERNELS.read_bytes()}
    np.testing.assert_array_equal(kernel(floats(2, 3)), floats(2, 3))


def test_a_size_that_depends_on_data_is_refused(define):
    op = define(f"""
        {{op: Some, inputs: {{x: 'int8[N]'}}, outputs: {{y: 'int8[?]'}},
          impls: [{{backend: julia, func: '{KERNELS}:Kernels:copy!'}}]}}""")
    with pytest.raises(opreg.SelectionError, match="sizes are known ahead"):
        op(np.zeros(2, "int8"))


def test_a_result_that_is_returned_and_not_written_is_an_error(unary):
    with pytest.raises(opreg.KernelError, match=r"left y unwritten; write `y \.= \.\.\.`"):
        unary(f"{KERNELS}:Kernels:rebind")(floats(3))


def test_what_a_kernel_leaves_unwritten_is_nan_and_not_an_earlier_result(reg, unary):
    reg["Copy"](floats(3))
    np.testing.assert_array_equal(unary(f"{KERNELS}:Kernels:half!")(floats(3)), [floats(3)[0], np.nan, np.nan])


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("throw", r"Act: run failed in julia: no good: é\n.*act!.* at .*kernels\.jl:\d+"),
        ("bounds", r"BoundsError: attempt to access 0-dimensional Array\{Int64, 0\} at index \[5\]"),
        ("recurse", "StackOverflowError"),
    ],
)
def test_an_exception_has_julias_message_and_the_worker_lives_on(reg, how, message):
    pid = reg["Act"]()
    with pytest.raises(opreg.KernelError, match=message):
        reg["Act"](how=how)
    assert reg["Act"]() == pid


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("module M\nf(x, y) = (\nend", opreg.BuildError, r"(?s)ParseError.*k\.jl:2:12"),
        ("module M\nusing NoSuchPackage\nend", opreg.BuildError, "NoSuchPackage not found"),
        ("module N end", opreg.BuildError, "k.jl has no module M; it has: N"),
        ("module M\ng(x, y) = 0\nend", opreg.BuildError, "the module M has no function f; it has: g"),
        ("module M\nf(x) = 0\nend", opreg.KernelError, r"no method matching f\(::Vector\{Float32\}, ::Vector"),
    ],
)
def test_mistakes_in_the_file(unary, write, source, error, message):
    write("k.jl", source)
    with pytest.raises(error, match=message):
        unary("k.jl:M:f")(floats(2))


@pytest.mark.parametrize(("func", "message"), [("k.jl:f", "expected file.jl:Module:func"), ("j.jl:M:f", "'k.jl'")])
def test_mistakes_in_func(unary, write, func, message):
    write("k.jl", "")
    with pytest.raises(opreg.DefinitionError, match=message):
        unary(func)(floats(2))


def test_an_edit_counts_once_the_op_is_loaded_again(unary, write):
    folder = "odd $name: é #1"
    write(
        f"{folder}/k.jl", 'module M\ninclude("value.jl")\nconst RUNS = [0]\nf(x, y) = y .= VALUE + (RUNS[1] += 1)\nend'
    )
    seen = []
    for value in (10, 10, 20):
        write(f"{folder}/value.jl", f"const VALUE = {value}")
        seen += unary(f"{folder}/k.jl:M:f")(floats(1)).tolist()
    assert seen == [11, 12, 21]  # a file that is unchanged does not run again


@pytest.mark.parametrize("module", ["Main", "M"])
def test_a_function_may_be_at_the_top_of_its_file_or_be_imported(unary, write, module):
    write("k.jl", "module Own\nf(x, y) = y .= 7\nend\nusing .Own: f\nmodule M\nusing ..Own: f\nend")
    assert unary(f"k.jl:{module}:f")(floats(1)) == 7


def test_a_missing_function_is_not_taken_from_base(unary, write):
    write("k.jl", "module M end")
    with pytest.raises(opreg.BuildError, match="has no function copy!"):
        unary("k.jl:M:copy!")(floats(1))


def test_two_files_may_use_one_module_name(reg, unary, write):
    write("k.jl", "module Kernels\ncopy!(x, y) = y .= 7\nend")
    assert unary("k.jl:Kernels:copy!")(floats(1)) == 7
    assert reg["Copy"](floats(1)) == floats(1)
