import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opreg
from opreg.calls.dispatch import MAX_PLANS
from opreg.model.dtypes import FAMILIES
from support import AWKWARD, UNARY, floats, needs_compiler


@pytest.fixture
def make(reg):
    return lambda function, **keys: reg.op("Op", **UNARY | {"backend": "pyfunc"} | keys)(function)


def cold_and_warm(call):
    """Both ways through a call must give the same."""
    first, second = call(), call()
    assert_array_equal(first, second, strict=True)
    return second


def refuses(error, words, call):
    for _ in range(2):
        with pytest.raises(error, match=words):
            call()


@pytest.mark.parametrize("dtype", FAMILIES["any"])
def test_every_dtype(make, dtype):
    x = np.arange(3).astype(opreg.numpy_dtype(dtype))
    op = make(lambda x: x[::-1], types={"T": "any"})
    assert_array_equal(cold_and_warm(lambda: op(x)), x[::-1], strict=True)


@pytest.mark.parametrize("layout", AWKWARD.values(), ids=AWKWARD)
def test_awkward_arrays(make, layout):
    op, x = make(lambda x: x * 2), floats(3, 4)
    op(x)
    y = cold_and_warm(lambda: op(layout(x)))
    assert_array_equal(y, x * 2, strict=True)
    assert y.flags.carray


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_rank_0_and_empty(make, shape):
    op = make(lambda x: x * 2)
    y = cold_and_warm(lambda: op(floats(*shape)))
    assert type(y) is np.ndarray and y.shape == shape


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (
            lambda x: x[:1],
            r"Op: run failed in pyfunc: the rule makes y float32\[2,3\], but the kernel gave float32\[1,3\]",
        ),
        (lambda x: x.view("int32"), "gave int32"),
        (lambda x: x.astype("float64"), "gave float64"),
        (lambda x: None, "not an array"),
        (lambda x: (x, x), "1 output .* gave 2"),
    ],
)
def test_a_result_that_differs_from_the_rule_is_an_error(make, kernel, words):
    op = make(kernel)
    refuses(opreg.KernelError, words, lambda: op(floats(2, 3)))


@pytest.mark.parametrize(
    "kernel",
    [lambda x: x, lambda x: x[::-1], np.transpose, lambda x: x.T + 0, lambda x: np.broadcast_to(x[0], x.shape)],
)
def test_a_result_is_dense_and_its_own(make, kernel):
    op, x = make(kernel), floats(3, 3)
    y = cold_and_warm(lambda: op(x))
    assert_array_equal(y, kernel(x))
    assert y.flags.carray and not np.shares_memory(x, y)


@pytest.mark.parametrize("view", [np.asarray, np.ravel])
def test_a_buffer_that_the_kernel_reuses_does_not_change_earlier_results(make, view):
    buffer = np.empty(1, "float32")
    op = make(lambda x: view(np.multiply(x, 2, out=buffer)))
    assert [y.item() for y in [op(np.float32([k])) for k in range(3)]] == [0, 2, 4]


@pytest.mark.parametrize("outputs", [["y"], ["y", "z"]])
def test_a_fresh_result_is_not_copied(make, outputs):
    addresses = []

    def kernel(x):
        results = [(x + 1).ravel() for _ in outputs]
        addresses.append(results[-1].ctypes.data)
        return results if outputs[1:] else results[0]

    op = make(kernel, outputs=dict.fromkeys(outputs, "T[*S]"))
    for _ in range(2):
        result = op(floats(3))
        assert (result[-1] if outputs[1:] else result).ctypes.data == addresses[-1]


def test_several_and_optional_outputs(make):
    op = make(lambda x: (y := x + 1, y), outputs={"a": "T[*S]", "b": {"type": "T[*S]", "optional": True}})
    a, b = op(floats(2))
    assert not np.shares_memory(a, b)
    assert_array_equal(op.using(outputs=1)(floats(2)), a, strict=True)
    refuses(opreg.ArgumentError, "1 to 2 outputs", lambda: op.using(outputs=3)(floats(2)))


def test_variadic_inputs_and_outputs(make):
    inputs, outputs = {"xs": {"type": "T[N]", "variadic": True}}, {"ys": {"type": "T[N // count]", "variadic": True}}
    op, x = make(lambda *xs, count: np.split(sum(xs), count), inputs=inputs, outputs=outputs), floats(6)
    for count in (1, 2, 3, 2):
        assert_array_equal(
            cold_and_warm(lambda count=count: op.using(outputs=2)(*[x] * count)), (x * count).reshape(2, 3)
        )
    assert_array_equal(op.using(outputs=3)([x, x]), (x * 2).reshape(3, 2))
    refuses(opreg.ArgumentError, "one or more", op.using(outputs=2))


def test_two_variadic_ports_take_lists(make):
    port, one = {"type": "T[]", "variadic": True}, np.ones((), "float32")
    op = make(lambda a, b: sum(a) - sum(b), inputs={"a": port, "b": port}, outputs={"y": "T[]"})
    assert (op([one, one], [one]), op([one], [one, one])) == (1, -1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_absent_optional_input(make, dtype):
    op = make(lambda x, b: x + (1 if b is None else b), inputs={"x": "T[*S]", "b": {"type": "T[*S]", "optional": True}})
    x = floats(2, dtype=dtype)
    for arguments, expected in [((x,), x + 1), ((x, x), x + x), ((x, None), x + 1), ((x,), x + 1)]:
        assert_array_equal(cold_and_warm(lambda arguments=arguments: op(*arguments)), expected, strict=True)
    refuses(opreg.ArgumentError, "needs its input x", lambda: op(None, x))
    refuses(opreg.ArgumentError, "takes 2 inputs", lambda: op(x, x, x))


def test_no_inputs_or_no_outputs(reg):
    iota = reg.op("Iota", attrs={"n": "int"}, outputs={"y": "int64[n]"}, backend="pyfunc")(lambda n: np.arange(n))
    assert cold_and_warm(lambda: iota(n=3)).tolist() == [0, 1, 2]
    said = []
    say = reg.op("Say", inputs={"text": "string[]"}, outputs={}, backend="pyfunc")(lambda text: said.append(str(text)))
    assert (say("héllo"), say.infer("héllo"), said) == (None, (), ["héllo"])


def test_a_size_that_only_the_kernel_knows(make):
    op = make(lambda x: x[x > 0], outputs={"y": "T[?]"})
    assert [op(np.float32(x)).tolist() for x in ([1, -1], [1, 2])] == [[1], [1, 2]]


def test_python_numbers_become_tensors(make):
    op = make(np.multiply, types={"T": ["int8", "float32", "float64"]}, inputs={"x": "T[*S]", "k": "T[]"})
    assert cold_and_warm(lambda: op(floats(2), 2)).dtype == op.infer(floats(2), 2.5)[0].dtype == "float32"
    assert cold_and_warm(lambda: op([1, 2], 0.5)).tolist() == [0.5, 1]
    small = np.ones(1, "int8")
    assert cold_and_warm(lambda: op(small, 3)).dtype == "int8"
    refuses(opreg.ArgumentError, "300 does not fit in int8", lambda: op(small, 300))
    refuses(opreg.ArgumentError, "does not fit in float32", lambda: op(floats(2), 1e300))
    refuses(opreg.SelectionError, "k is float64", lambda: op(small, 2.5))


@pytest.mark.parametrize(
    "value", [object(), [[1], [1, 2]], np.ma.masked_array(floats(2), [0, 1]), np.array([None]), "float32[2]"]
)
def test_what_is_no_tensor_is_refused(make, value):
    op = make(np.negative)
    op(floats(2))
    refuses(opreg.OpregError, "Op", lambda: op(value))


def test_attribute_values_that_compare_equal_get_their_own_plans(make):
    attrs = {
        "a": {"type": "float", "default": 1},
        "n": {"type": "int", "default": 0},
        "v": {"type": "list[float]", "default": 1},
    }
    op, x = make(lambda x, a, n, v: np.copysign(x, a * v[0]), attrs=attrs), np.ones(1, "float32")
    assert [op(x, a=a).item() for a in (0.0, -0.0, 0, np.float32(-0.0))] == [1, -1, 1, -1]
    assert [op(x, v=v).item() for v in ([0.0], [-0.0], np.array([-1.0]), np.array([1.0]))] == [1, -1, -1, 1]
    op(x, n=1)
    for n in (1.0, True, "1", 2**70):
        refuses(opreg.ArgumentError, "as n", lambda n=n: op(x, n=n))
    refuses(opreg.ArgumentError, "no attribute 'aa'; did you mean 'a'", lambda: op(x, aa=1))


def test_choices_and_required_attributes(make):
    op = make(lambda x, mode: x, attrs={"mode": {"type": "str", "choices": ["edge", "wrap"]}})
    refuses(opreg.ArgumentError, "needs a value for mode", lambda: op(floats(1)))
    refuses(opreg.ArgumentError, "did you mean 'wrap'", lambda: op(floats(1), mode="warp"))


def _add_in_place(x, step):
    x += step


@pytest.mark.parametrize("kernel", [_add_in_place, np.add])
@pytest.mark.parametrize("keys", [{}, {"formats": [{"x": "NHWC", "step": "NHWC", "y": "NHWC"}]}])
@pytest.mark.parametrize("layout", ["stepped", "byte-swapped", "column-major"])
def test_an_in_place_output_reaches_the_callers_array(make, kernel, keys, layout):
    op = make(kernel, inputs={"x": "T[*S]", "step": "T[*S]"}, outputs={"y": {"type": "T[*S]", "inplace": "x"}}, **keys)
    x = AWKWARD[layout](floats(2, 3))
    y = op(x, x[::-1])
    assert_array_equal(x, floats(2, 3) + floats(2, 3)[::-1])
    assert y is x
    refuses(opreg.ArgumentError, "overwrites", lambda: op(AWKWARD["read-only"](floats(2, 3)), x))
    refuses(opreg.ArgumentError, "overwrites", lambda: op(1.0, 1.0))


def test_out(make):
    op, x = make(lambda x: x[::-1]), floats(4)
    for out in (np.empty(4, "float32"), np.empty(8, "float32")[::2], x):
        assert op(x, out=out) is out
        assert_array_equal(out, floats(4)[::-1])
    for out in (np.empty(3, "float32"), np.empty(4), [0] * 4, np.broadcast_to(x, (4,))):
        refuses(opreg.ArgumentError, "out=", lambda out=out: op(x, out=out))


def test_outputs_that_would_not_fit_in_memory_are_refused(make):
    op = make(lambda x: pytest.fail("it ran"))
    for huge in (np.broadcast_to(np.array(0, order + "f4"), (10**7, 10**7)) for order in "<>"):
        refuses(opreg.ArgumentError, "GiB", lambda huge=huge: op(huge))
    refuses(opreg.ArgumentError, "GiB", lambda: op(range(10**13)))


def test_a_built_kernel_holds_to_what_it_was_built_for(make):
    op = make(lambda x, k: x * k, attrs={"k": "float"})
    kernel = op.build("float32[n,2]", k=3)
    for rows in (1, 5):
        assert_array_equal(cold_and_warm(lambda rows=rows: kernel(floats(rows, 2))), floats(rows, 2) * 3)
    refuses(opreg.ArgumentError, "built for x: float32", lambda: kernel(floats(2, 3)))
    refuses(opreg.ArgumentError, "built for the attributes", lambda: kernel(floats(2, 2), k=4))


def calls_made_by(op, inputs):
    op(*inputs), op(*inputs)
    events = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    op(*inputs)
    sys.setprofile(None)
    return events.count("call")


@pytest.mark.parametrize("backend", ["pyfunc", pytest.param("akg", marks=needs_compiler)])
def test_14_inputs_take_no_more_python_calls_than_2(reg, backend):
    counts = []
    for inputs in (2, 14):
        keys = UNARY | {"inputs": {f"x{at}": "T[*S]" for at in range(inputs)}}
        op = reg.op(f"Op{inputs}", **keys, backend=backend)(lambda *xs: xs[0] + xs[-1])
        counts.append(calls_made_by(op, [floats(4, seed=seed) for seed in range(inputs)]))
    assert counts[0] == counts[1] <= 3


def test_the_plan_cache_is_bounded_and_keeps_no_array():
    alive = weakref.WeakSet()

    class Backend:
        @opreg.hookimpl
        def opreg_backend(self):
            return opreg.Backend("mine")

        @opreg.hookimpl
        def opreg_build(self):
            alive.add(run := lambda x: -x)
            return opreg.Kernel(run)

    op = opreg.Registry(backends=[Backend()]).op("Op", backend="mine", **UNARY)(print)
    for size in range(MAX_PLANS + 200):
        op(x := np.zeros(size, "float32"))
    last = weakref.ref(x)
    del x
    gc.collect()
    assert len(alive) == MAX_PLANS and last() is None


def test_threads_with_mixed_calls(make, reg):
    op = make(lambda x, k: x * k, attrs={"k": {"type": "int", "default": 1}})

    def work(seed):
        random = np.random.default_rng(seed)
        for size, k in random.integers(0, 40, (1500, 2)).tolist():
            x = np.full(size, seed, ["float32", "float64"][k % 2])
            assert op(x, k=k).tolist() == [seed * k] * size
        reg.add_impl("Op", backend=f"absent{seed}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(op.impls) == 9
