"""`op.export("torch")`, for every kind of port and attribute."""

import io
import math
import pickle

import numpy as np
import pytest

import opreg
from support import UNARY, needs_compiler
from torch_support import accumulate, compiled, leaves, torch, torch_rms_norm

same, opcheck = torch.testing.assert_close, torch.library.opcheck
CompileCounterWithBackend = pytest.importorskip("torch._dynamo.testing").CompileCounterWithBackend
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def saved_and_loaded(function, inputs, **options):
    file = io.BytesIO()
    torch.export.save(torch.export.export(Module(function), inputs, **options), file)
    return torch.export.load(file).module()


def compiles_once(function, reference, *calls):
    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(function, counter)
    for inputs in calls:
        same(function(*inputs), reference(*inputs))
    assert counter.frame_count == 1


@needs_compiler
def test_opcheck_and_gradcheck(rms_norm):
    f = rms_norm.export("torch")
    assert f is rms_norm.export("Torch") and isinstance(f, torch._ops.OpOverload)
    assert pickle.loads(pickle.dumps(f)) is f
    assert str(f._schema).partition("(")[2].startswith("Tensor x, Tensor gamma, *, float eps=9.99")
    opcheck(f, leaves((2, 3, 4), (4,)), {"eps": 0.1})
    assert torch.autograd.gradcheck(f, leaves((3, 4), (4,)))
    x, gamma = leaves((3, 4), (4,))
    assert torch.autograd.gradcheck(lambda gamma: f(x.detach(), gamma=gamma, eps=0.5).relu_(), gamma)


@needs_compiler
def test_sizes_need_no_recompile_and_stay_symbolic(rms_norm):
    f = rms_norm.export("torch")

    def gradients(function):
        return lambda x, gamma: torch.func.grad(lambda x: function(x, gamma, eps=0.1).sin().sum())(x)

    calls = [(torch.randn(rows, width), torch.randn(width)) for rows, width in ((3, 4), (5, 7), (6, 6))]
    compiles_once(gradients(f), gradients(torch_rms_norm), *calls)
    rows, width = torch.export.Dim("rows"), torch.export.Dim("width")
    for strict in (False, True):
        program = saved_and_loaded(f, calls[0], dynamic_shapes=[({0: rows, 1: width}, {0: width})], strict=strict)
        same(program(*calls[1]), torch_rms_norm(*calls[1]))


def test_tracers_and_the_profiler_see_the_op(rms_norm):
    f, inputs = rms_norm.using(backend="pyfunc").export("torch"), (torch.randn(2, 4), torch.randn(4))
    others = (torch.randn(2, 4), torch.randn(4))
    with pytest.warns(DeprecationWarning):
        traced = torch.jit.trace(lambda *xs: f(*xs), inputs)
    for graph in (traced, make_fx(lambda x, g: f(x, g))(*inputs), torch.fx.symbolic_trace(lambda x, g: f(x, g))):
        same(graph(*others), torch_rms_norm(*others))
    with torch.autograd.profiler.profile() as profile:
        f(*inputs)
    assert f.name() in [event.name for event in profile.function_events]


def test_vmap_keeps_the_rows_of_a_batch_apart(reg):
    f = reg.op("Centre", **UNARY, backend="pyfunc")(lambda x: x - x.mean()).export("torch")
    x = torch.randn(2, 3, 4)
    same(torch.vmap(torch.vmap(f, 1), 1, 2)(x), torch.vmap(torch.vmap(lambda x: x - x.mean(), 1), 1, 2)(x))
    same(compiled(torch.vmap(f))(x), x - x.mean((1, 2), keepdim=True))
    assert torch.vmap(f)(x[:0]).shape == (0, 3, 4)


@needs_compiler
def test_optional_and_variadic_inputs_and_several_outputs(reg):
    inputs = {"bias": {"type": "T[N]", "optional": True}, "xs": {"type": "T[N]", "variadic": True}}
    outputs = {"y": "T[N]", "is_big": "bool[N]", "total": {"type": "T[]", "optional": True}}

    @reg.op("Product", types={"T": "floating"}, inputs=inputs, outputs=outputs, backend="akg")
    def op(bias, *xs):
        y = math.prod(xs) + (0 if bias is None else bias)
        return y, y > 0, y.sum()

    f, (bias, a, b) = op.export("torch"), leaves(3, 3, 3)
    assert str(f._schema).endswith("(Tensor? bias, Tensor[] xs) -> (Tensor, Tensor, Tensor)")
    same(f(bias, a, b), op.definition.impls[0].options["func"](bias, a, b))
    opcheck(f, (None, [a, b.detach()]))
    assert torch.autograd.gradcheck(lambda a, b: f(None, [a, torch.full((3,), 2.0).double(), b])[::2], (a, b))
    same(torch.vmap(lambda a: f(bias, [a, b])[0])(torch.stack([a, b])), torch.stack([a, b]) * b + bias)
    fewer = op.using(outputs=2).export("torch")
    assert len(fewer(bias, [a])) == 2 and torch.autograd.gradcheck(lambda *xs: fewer(*xs)[0], (bias, a, b))


@needs_compiler
def test_variadic_outputs(reg):
    outputs = {"whole": "T[]", "parts": {"type": "T[N // count]", "variadic": True, "count": "n"}}

    @reg.op("Cut", types={"T": "floating"}, inputs={"x": "T[N]"}, attrs={"n": "int"}, outputs=outputs, backend="akg")
    def op(x, n):
        return x.sum(), *(x[at::n] for at in range(n))

    f, (x,) = op.export("torch"), leaves(6)
    same(f(x, n=2), (x.sum(), [x[::2], x[1::2]]))
    same(op(x, n=2), (x.sum(), x[::2], x[1::2]))
    opcheck(f, (x,), {"n": 3})
    assert torch.autograd.gradcheck(lambda x: f(x, n=3)[1][1], x)


ATTRS = {  # the type, a default, and another value
    "i": ("int", -3, 2**40),
    "f": ("float", 0.0, -0.5),
    "big": ("float", math.inf, 1e-300),
    "b": ("bool", True, False),
    "s": ("str", 'a"b\\', "é\n"),
    "word": ("str", "same", ""),
    "maybe": ("int", None, 0),
    "d": ("dtype", "float32", "int8"),
    "lambda": ("float", 0.1, 2.0),
    "n": ("number", 1, True),
    "a": ("any", "text", (1, ("x", 2.5))),
    "li": ("list[int]", (1, -2), ()),
    "lf": ("list[float]", (), (1.0, math.inf)),
    "lb": ("list[bool]", (True,), (False, True)),
    "ls": ("list[str]", ("a",), ("b", "c")),
    "ld": ("list[dtype]", (), ("bool",)),
    "ln": ("list[number]", (1,), (1, 1.0, True)),
    "lli": ("list[list[int]]", ((1,), ()), ((2, 3),)),
    "llf": ("list[list[float]]", (), ((0.5,),)),
}
OTHERS = {name.replace("lambda", "lambda_"): row[2] for name, row in ATTRS.items()}  # a graph is Python code


def echo(reg, seen):
    attrs = {name: {"type": type_, "default": default} for name, (type_, default, _) in ATTRS.items()}
    attrs["d"] |= {"codes": {1: "float32", 3: "int8"}, "aliases": ["to"]}

    @reg.op("Echo", **UNARY, attrs=attrs, backend="pyfunc")
    def op(x, **attrs):
        seen.append(repr(attrs))
        return x.T.copy().T

    return op.export("torch")


@pytest.mark.parametrize("column", [1, 2])
def test_every_type_of_attribute_arrives_as_it_was_given(reg, column):
    seen, x = [], torch.ones(2, 3, requires_grad=True)
    f, attrs = echo(reg, seen), {name: row[column] for name, row in ATTRS.items()}

    def call(x):
        return f(x, **OTHERS) if column == 2 else f(x)

    for function in (call, compiled(call), saved_and_loaded(call, (x,))):
        function(x)
    assert seen == [repr(attrs)] * 3


def test_attributes_in_other_spellings(reg):
    seen, x = [], torch.ones(2, requires_grad=True)
    f = echo(reg, seen)
    for attrs in ({"d": "int8"}, {"d": torch.int8}, {"d": np.int8}, {"d": 3}, {"to": 3}):
        f(x, **attrs), f(x.detach(), **attrs)
    assert len(seen) == 10 and len(set(seen)) == 1 and "'d': 'int8'" in seen[0]
    f(x, f=-0.0)
    assert "'f': -0.0" in seen[-1]
    with pytest.raises(opreg.ArgumentError, match="cannot take this as i"):
        f(x, i=1.5)


def test_sizes_that_depend_on_data(reg, rms_norm):
    op = reg.op("Positive", **{**UNARY, "outputs": {"y": "T[?, 1]"}}, backend="pyfunc")(lambda x: x[x > 0][:, None])
    f, norm = op.export("torch"), rms_norm.using(backend="pyfunc").export("torch")
    opcheck(f, (torch.randn(5),))
    calls = [(torch.randn(5),), (torch.randn(9),), (-torch.ones(4),)]
    compiles_once(lambda x: norm(f(x), x[:1]) + 1, lambda x: torch_rms_norm(x[x > 0][:, None], x[:1]) + 1, *calls)
    with pytest.raises(opreg.InferError, match="differ in shape"):
        torch.vmap(f)(torch.tensor([[1.0, 1], [1, -1]]))


@needs_compiler
def test_inputs_whose_value_the_rule_reads(reg):
    inputs, outputs = {"x": "T[*S]", "shape": "int64[R]"}, {"y": "T[*reshape(S, value(shape))]"}
    op = reg.op("Shape", types={"T": "floating"}, inputs=inputs, outputs=outputs, backend="pyfunc")(np.reshape)
    f, x = op.export("torch"), torch.randn(3, 4)
    opcheck(f, (x, torch.tensor([2, -1])))
    compiles_once(f, lambda x, shape: x.reshape(shape.tolist()), (x, torch.tensor([2, 6])), (x, torch.tensor([-1, 3])))
    calls = [(torch.randn(3, 4),), (torch.randn(5, 6),)]
    compiles_once(lambda x: f(x, [x.shape[1], -1]) @ x, lambda x: x.reshape(x.shape[1], -1) @ x, *calls)
    assert f(x.to("meta"), [-1, 2]).shape == (6, 2)


def test_rules_that_compare_and_rules_in_code(reg):
    inputs = {"a": "T[*A]", "b": "T[*B]"}
    add = reg.op("Add", types={"T": "real"}, inputs=inputs, outputs={"y": "T[*broadcast(A, B)]"}, backend="pyfunc")(
        np.add
    )
    f = add.export("torch")
    compiles_once(
        lambda a, b: f(f(a, b), 2) * a,
        lambda a, b: (a + b + 2) * a,
        *[(torch.randn(n, n + 1), torch.randn(n + 1)) for n in (2, 5)],
    )

    def open_op(name, infer, kernel):
        return reg.op(name, **{**UNARY, "outputs": {"y": "T[...]"}}, infer=infer, backend="pyfunc")(kernel).export(
            "torch"
        )

    twice = open_op("Twice", lambda x: [(2 * x.shape[0],)], lambda x: np.tile(x, 2))
    compiles_once(lambda x: twice(x).view(2, -1), lambda x: x.expand(2, -1), (torch.randn(3),), (torch.randn(4),))
    odd = open_op("Odd", lambda x: [(1 if x.shape[0] == 3 else 2,)], lambda x: x[: 1 if len(x) == 3 else 2])
    function = compiled(lambda x: torch.ones(odd(x).shape))
    assert [len(function(torch.ones(n))) for n in (3, 4)] == [1, 2]


@needs_compiler
def test_in_place(reg):
    f = accumulate(reg, "akg").export("torch")
    assert str(f._schema).endswith("(Tensor(a0!) total, Tensor x) -> (Tensor(a0!), Tensor)")
    opcheck(f, (torch.randn(3), torch.randn(3)))
    for function in (f, compiled(f), torch.vmap(f), saved_and_loaded(f, (torch.ones(2, 3), torch.ones(2, 3)))):
        total, x = torch.randn(2, 2, 3)
        wanted = total * x + x, x * x
        same(function(total, x), wanted)
        same(total, wanted[0])
    total, x = leaves(3, 3)
    assert torch.autograd.gradcheck(lambda total, x: f(total * 1, x), (total, x))
    same(torch.autograd.grad(compiled(lambda total, x: f(total * 1, x)[0])(total, x).sum(), (total, x)), (x, total + 1))


def test_ops_without_inputs_or_outputs(reg):
    seen = []
    count = reg.op("Count", attrs={"n": "int"}, outputs={"y": "int64[n]"}, backend="pyfunc")(lambda n: np.arange(n))
    note = reg.op("Note", inputs={"x": "int64[N]"}, outputs={}, backend="pyfunc")(
        lambda x: seen.append(x.tolist()) or ()
    )
    count, note = count.export("torch"), note.export("torch")
    assert compiled(lambda x: note(count(n=2) + x))(torch.ones(2, dtype=torch.int64)) is None
    assert seen == [[1, 2]]


def test_a_named_backward_op_that_takes_the_output(reg):
    op = reg.op("Exp", **UNARY, grad="ExpGrad", backend="pyfunc")(np.exp)
    f, (x,) = op.export("torch"), leaves(3)
    function = compiled(f)
    with pytest.raises(opreg.GradientError, match="ExpGrad"):
        function(x).sum().backward()  # it compiles, and fails only here
    inputs = {"y": "T[*S]", "dy": "T[*S]"}
    reg.op("ExpGrad", types=UNARY["types"], inputs=inputs, outputs={"dx": "T[*S]"}, backend="pyfunc")(np.multiply)
    assert torch.autograd.gradcheck(f, x) and torch.autograd.gradcheck(function, x)
    opcheck(f, (x,))


@needs_compiler
def test_inductor(reg, rms_norm):
    """It checks strides against the fake kernel's, and writes the calls out anew."""
    seen = []
    transposing, norm, add_to = echo(reg, seen), rms_norm.export("torch"), accumulate(reg).export("torch")

    def function(x, gamma, total):
        return norm(x, gamma), transposing(transposing(x.detach()), **OTHERS), add_to(total, x.detach())[1]

    function = compiled(function, "inductor")
    for rows in (3, 5, 0):
        (x, gamma), total = leaves((rows, 4), (4,)), torch.ones(rows, 4).double()
        results = function(x, gamma, total)
        same([*results, total], [torch_rms_norm(x, gamma), x, x * x, 2 * x])
        same(*(torch.autograd.grad(y, (x, gamma), x) for y in (results[0], torch_rms_norm(x, gamma))))
    assert seen[-2:] == [repr({name: row[column] for name, row in ATTRS.items()}) for column in (1, 2)]
