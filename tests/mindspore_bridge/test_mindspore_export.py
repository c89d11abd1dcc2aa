"""An exported op in eager and in graph mode, beside the same op on NumPy arrays."""

import copy
import subprocess
import sys

import numpy as np
import pytest

import opreg
from support import ROOT, floats, needs_compiler

ms = pytest.importorskip("mindspore")

pytestmark = needs_compiler


@pytest.fixture(params=["eager", "graph"])
def mode(request):
    ms.set_context(mode=ms.GRAPH_MODE if request.param == "graph" else ms.PYNATIVE_MODE)
    yield request.param
    ms.set_context(mode=ms.PYNATIVE_MODE)


class Net(ms.nn.Cell):
    def __init__(self, function, body):
        super().__init__()
        self.function, self.body = function, body

    def construct(self, *inputs):
        return self.body(self.function, *inputs)


def plainly(f, *inputs):
    return f(*inputs)


def with_attribute(f, x, weight):
    return f(x, weight, None, scale=2.5)


def with_two_attributes(f, x, weight):
    return (f(x, weight, scale=1e-9) - f(x, weight, scale=3e-9)) * 1e9


def with_list(f, a, b):
    return f([a, b, a])


def with_array(f, x):
    return f(x, WEIGHT)


def with_number(f, mask, a):
    return f(mask, a, 2)


def tensors(arrays):
    return [ms.Tensor(array) for array in arrays]


def assert_close(ours, theirs):
    for a, b in zip(*map(opreg.bridging.as_outputs, (ours, theirs)), strict=True):
        np.testing.assert_allclose(a.asnumpy(), b, rtol=1e-4, atol=1e-5, strict=True)


def slopes(function, arrays, at):
    """Of the sum of the floating outputs, by central differences. They are exact for a quadratic."""
    result = np.zeros_like(arrays[at])
    for index in np.ndindex(result.shape):
        for step in (0.5, -0.5):
            moved = [array.copy() for array in arrays]
            moved[at][index] += step
            outputs = opreg.bridging.as_outputs(function(*moved))
            result[index] += 2 * step * sum(y.sum() for y in outputs if y.dtype != bool)
    return result


WEIGHT = floats(3, seed=2)
PORTS = {
    "an array": ("Affine", with_array, [floats(2, 3)]),
    "absent": ("Affine", with_attribute, [floats(2, 3), floats(3)]),
    "close attributes": ("Affine", with_two_attributes, [floats(2, 3), floats(3)]),
    "optional": ("Affine", plainly, [floats(2, 3, dtype="float64"), *floats(2, 3, dtype="float64", seed=1)]),
    "empty": ("Join", plainly, [floats(0), floats(3)]),
    "a list": ("Join", with_list, [floats(2), floats(3)]),
    "outputs": ("Moments", plainly, [floats(4)]),
    "a scalar": ("Total", plainly, [floats(2, 2)]),
    "bool": ("Choose", with_number, [floats(3) > 0, np.array(1.5, "float32")]),
}


@pytest.mark.parametrize("backend", ["akg", "pyfunc"])
@pytest.mark.parametrize(("name", "body", "arrays"), PORTS.values(), ids=PORTS)
def test_every_kind_of_port(ops, mode, backend, name, body, arrays):
    op = ops[name].using(backend=backend)
    wrt = tuple(at for at, x in enumerate(arrays) if x.dtype != bool)
    outputs, gradients = ms.value_and_grad(Net(op.export("mindspore"), body), wrt)(*tensors(arrays))
    assert_close(outputs, body(op, *arrays))
    assert_close(gradients, tuple(slopes(lambda *xs: body(op, *xs), arrays, at) for at in wrt))


@pytest.mark.parametrize(("backend", "kind"), [("aot", "aot"), ("akg", "aot"), ("pyfunc", "pyfunc")])
def test_it_is_a_custom_primitive_with_everything_filled_in(ops, backend, kind):
    op, arrays = ops["RmsNorm"].using(backend=backend), [floats(2, 3), floats(3)]
    custom = op.export("mindspore")
    assert isinstance(custom, ms.ops.Custom) and custom.func_type == kind
    assert [port["name"] for port in custom.reg_info["inputs"]] == ["x", "gamma"]
    assert (("float32", "DefaultFormat"),) * 3 in custom.reg_info["dtype_format"]
    assert tuple(custom.out_shape([2, 3], [3])) == (2, 3)
    assert custom.out_dtype(ms.float32, ms.float32) == ms.float32

    def primitive(*inputs):
        return ms.ops.Custom.__call__(custom, *inputs)

    outputs, gradients = ms.value_and_grad(primitive, (0, 1))(*tensors(arrays))
    assert_close(outputs, op(*arrays))
    assert_close(gradients, op.backward((0, 1))(arrays, (), [np.ones((2, 3), "float32")], {}))


@pytest.mark.parametrize(("backend", "python_runs"), [("aot", False), ("akg", False), ("pyfunc", True)])
def test_a_native_kernel_runs_in_a_graph_with_no_python(ops, backend, python_runs):
    op, arrays = ops["RmsNorm"].using(backend=backend), [floats(2, 3), floats(3)]
    exported = op.export("mindspore")

    @ms.jit
    def twice(x, gamma):
        return exported(exported(x, gamma, eps=0.5)[:1], gamma)

    expected = op(op(*arrays, eps=0.5)[:1], arrays[1])
    with ops.timed() as timings:
        assert_close(twice(*tensors(arrays)), expected)
    assert any(timing.stage == "run" for timing in timings) == python_runs


@pytest.mark.parametrize("capture", ["ast", "bytecode"])
def test_each_way_of_capturing_a_graph(ops, capture):
    exported = ops["Total"].export("mindspore")

    def total(x):
        return exported(x + 1)

    jitted = ms.jit(total, capture_mode=capture)
    for x in floats(2, 3):
        assert_close(jitted(ms.Tensor(x)), ops["Total"](x + 1))
        assert_close(ms.grad(jitted)(ms.Tensor(x)), 2 * (x + 1))


def test_a_trace_does_not_take_the_result_for_a_constant(write):
    """In a script, since MindSpore's tracer needs the source of every frame on the stack."""
    script = """
        import contextlib, sys, mindspore as ms, opreg
        with contextlib.suppress(SystemError):  # see conftest.py
            ms.Tensor([[1.0]]).permute(1, 0)
        registry = opreg.Registry(packs=False)
        registry.load(sys.argv[1])
        native, in_python = (registry["Total"].using(backend=name).export("mindspore") for name in ("akg", "pyfunc"))

        @ms.jit(capture_mode="trace")
        def total(x):
            return native(x) * in_python(x)

        print([total(ms.Tensor([x])).item() for x in (1.0, 2.0)], ms.grad(total)(ms.Tensor([3.0])).item())
    """
    command = [sys.executable, write("trace_it.py", script), ROOT / "tests" / "bridged_ops" / "ops.yaml"]
    assert subprocess.check_output(command, text=True, timeout=100).endswith("[1.0, 16.0] 108.0\n")


def test_a_copied_cell_trains(ops, mode):
    class Scale(ms.nn.Cell):
        def __init__(self):
            super().__init__()
            self.affine, self.weight = ops["Affine"].export("mindspore"), ms.Parameter(ms.Tensor([0.0, 0.0]))

        def construct(self, x):
            return self.affine(x, self.weight, scale=2.0)

    net, x = copy.deepcopy(Scale()), ms.Tensor([1.0, 1.0])
    optimizer = ms.nn.SGD(net.trainable_params(), 0.125)
    step = ms.nn.TrainOneStepCell(ms.nn.WithLossCell(net, ms.nn.MSELoss()), optimizer)
    assert [step(x, x).item() for _ in range(3)] == [1, 0.25, 0.0625]


def test_it_goes_straight_to_grad(ops):
    assert ms.grad(ops["Total"].export("mindspore"))(ms.Tensor([3.0])).tolist() == [6]


def test_vmap(ops):
    x = floats(2, 3)
    assert_close(ms.vmap(Net(ops["Total"].export("mindspore"), plainly))(ms.Tensor(x)), (x * x).sum(1))


def test_bfloat16(ops, mode):
    x = ms.Tensor([1.0, 2.5]).astype(ms.bfloat16)
    y = Net(ops["Affine"].export("mindspore"), plainly)(x, x)
    assert y.dtype == ms.bfloat16 and y.float().tolist() == [1, 6.25]


def test_the_rule_reads_a_constant(ops, mode):
    shape = ms.Tensor([3, 2])

    def twice(f, x):
        return f(x, [2, -1]), f(x, shape)

    x = floats(6)
    assert_close(Net(ops["Shaped"].export("mindspore"), twice)(ms.Tensor(x)), (x.reshape(2, 3), x.reshape(3, 2)))


def test_an_in_place_op_updates_a_parameter(ops, mode):
    total = ms.Parameter(ms.Tensor([1.0, 2.0]), name="total")

    def accumulate(f, x):
        return f(total, x)

    net = Net(ops["Accumulate"].export("mindspore"), accumulate)
    for expected in [2, 3], [3, 4]:
        assert net(ms.Tensor([1.0, 1.0])).tolist() == total.tolist() == expected


@pytest.mark.parametrize(
    ("backend", "words"), [("aot", "Root returned 7"), ("pyfunc", "ValueError: a negative number")]
)
def test_a_kernels_error_reaches_the_user(ops, mode, backend, words):
    with pytest.raises((opreg.KernelError, RuntimeError), match=f"Root: run failed.*{words}"):
        Net(ops["Root"].using(backend=backend).export("mindspore"), plainly)(ms.Tensor([-1.0])).asnumpy()


def test_a_gradient_is_refused_only_where_one_is_needed(ops, mode):
    def masked(f, x, mask):
        return f(x, mask)

    def rooted(f, x):
        return x * f(ms.ops.ones(2) * 4)

    net, (x, mask) = Net(ops["Masked"].export("mindspore"), masked), floats(2, 2)
    assert_close(ms.grad(net, 0)(*tensors([x, mask])), np.exp(x) * mask)
    assert ms.grad(Net(ops["Root"].export("mindspore"), rooted))(ms.Tensor(x)).tolist() == [2, 2]
    with pytest.raises((opreg.GradientError, RuntimeError), match="no gradient for mask"):
        ms.grad(net, 1)(*tensors([x, mask])).asnumpy()
    with pytest.raises((opreg.GradientError, RuntimeError), match="Root has no gradient"):
        ms.grad(Net(ops["Root"].export("mindspore"), plainly))(ms.Tensor([4.0])).asnumpy()
    with pytest.raises((opreg.GradientError, RuntimeError), match="only a first derivative"):
        ms.grad(ms.grad(Net(ops["Total"].export("mindspore"), plainly)))(ms.Tensor([4.0])).asnumpy()


@pytest.mark.parametrize("mode", ["graph"], indirect=True)
def test_a_graph_refuses_sizes_that_are_not_known(ops, mode):
    x = ms.Tensor(floats(6))
    with pytest.raises((opreg.InferError, RuntimeError), match="only its data decides"):
        Net(ops["Positives"].export("mindspore"), plainly)(x)
    with pytest.raises((opreg.InferError, RuntimeError), match="give shape as a constant"):
        Net(ops["Shaped"].export("mindspore"), plainly)(x, ms.Tensor([2, 3]))
    net = Net(ops["Total"].export("mindspore"), plainly)
    net.set_inputs(ms.Tensor(shape=[None], dtype=ms.float32))
    with pytest.raises((opreg.InferError, RuntimeError), match=r"needs fixed sizes in a graph, but x is float32\[\?\]"):
        net(x)


def test_a_white_list_without_the_cache_leaves_pyfunc(ops, monkeypatch, tmp_path):
    monkeypatch.setenv("MS_CUSTOM_AOT_WHITE_LIST", str(tmp_path))
    exported = ops["Total"].export("mindspore")

    @ms.jit
    def total(x):
        return exported(x)

    assert exported.func_type == "pyfunc" and total(ms.Tensor([3.0])).item() == 9
