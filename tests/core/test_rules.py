import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opreg

MATMUL = {"a": "*A, M, K", "b": "*B, K, N"}, "*broadcast(A, B), M, N"
ADD = {"a": "*A", "b": "*B"}, "*broadcast(A, B)"


def rule(inputs, output, **keys):
    """An op on float32, with just the text between the brackets given."""
    ports = {name: f"float32[{text}]" for name, text in inputs.items()}
    return opreg.Registry(packs=False).op(
        "Op", inputs=ports, outputs={"y": f"float32[{output}]"}, backend="pyfunc", **keys
    )(print)


def infer(op, *shapes, **attrs):
    (spec,) = op.infer(*(f"float32[{shape}]" for shape in shapes), **attrs)
    return str(spec).removeprefix("float32[").removesuffix("]")


@pytest.mark.parametrize(
    ("inputs", "output", "shapes", "expected"),
    [
        (*MATMUL, ["5,1,2,3", "7,3,4"], "5,7,2,4"),
        (*MATMUL, ["batch,m,?", "3,n"], "batch,m,n"),
        (*MATMUL, ["...", "3,4"], "..."),
        (*ADD, ["n,1", "?"], "n,?"),
        (*ADD, ["n", "4"], "4"),
        (*ADD, ["n", "m"], "?"),
        ({"x": "N, D"}, "2 * N, D", ["batch,8"], "2*batch,8"),
        ({"x": "N, D"}, "2 * N, D", ["?,8"], "?,8"),
        ({"x": "N, D"}, "2 * N, D", ["..."], "?,?"),
        ({"x": "H"}, "(H + 2 * 1 - 3) // 2 + 1", ["h"], "(h + 1) // 2"),
        ({"x": "H"}, "(H + 2 * 1 - 3) // 1 + 1", ["h"], "h"),
        ({"x": "N", "z": "N"}, "N", ["?", "4"], "4"),
        ({"x": "N, M", "z": "N"}, "M", ["n,2*n", "4"], "8"),
        ({"x": "*B, 2 * D"}, "*B, D", ["3,10"], "3,5"),
        ({"x": "*B, 2 * D"}, "*B, D", ["2*d"], "d"),
        ({"x": "*S"}, "prod(S), len(S)", ["b,4,s"], "4*b*s,3"),
        ({"x": "*S"}, "prod(S), 3", ["..."], "?,3"),
        ({"x": "*S"}, "*reshape(S, [S[0], -1, 4])", ["b,s,16"], "b,4*s,4"),
        ({"x": "*S"}, "*[2 * s if s > 2 else s for s in S]", ["1,3,n"], "1,6,?"),
        ({"x": "*S"}, "*unsqueeze(squeeze(S, 0), [-1])", ["1,n"], "n,1"),
        ({"x": "N"}, "min(N, 4), max(N, 0), floor(N * 1.5), ceil_div(N, 2)", ["5"], "4,5,7,3"),
        ({"x": "N"}, "min(N, 4), max(N, 0), floor(N * 1.5)", ["n"], "?,n,?"),
        ({"x": "..., D", "z": "*x"}, "*x[:-1], ?", ["2,3", "2,?"], "2,?"),
        ({"x": "N"}, "ceil(0.5 * N), floor(1.5 + N), True + N", ["?"], "?,?,?"),
        ({"x": "N, K"}, "N // (K or 1), N * (0 or 3), K and 5", ["8,2"], "4,24,5"),
        ({"x": "N, K"}, "N * (K or 1)", ["8,k"], "?"),
        ({"W": "H, W"}, "W", ["2,3"], "3"),
    ],
)
def test_infers(inputs, output, shapes, expected):
    assert infer(rule(inputs, output), *shapes) == expected


@pytest.mark.parametrize(
    ("inputs", "output", "shapes", "words"),
    [
        (*MATMUL, ["2,3", "4,5"], r"Op: b does not fit .*4 is not 3, where K = 3 \(from a\).*a: float32\[2,3\]"),
        (*MATMUL, ["3", "3,4"], "1 dimension, not 2 or more"),
        (*ADD, ["n,2", "4"], "2 against 4"),
        ({"x": "A, B", "z": "A, B"}, "A", ["n,n", "3,4"], "given that n must be 3"),
        ({"x": "N", "z": "N"}, "N", ["n", "n + 1"], "n \\+ 1 is not n"),
        ({"x": "N", "z": "N"}, "N", ["2*n", "7"], "7 is not 2\\*n"),
        ({"x": "*S", "z": "*S"}, "*S", ["2", "2,1"], r"\[2,1\] is not \[2\]"),
        ({"x": "2 * D"}, "D", ["7"], "7 is not 6"),
        ({"x": "3"}, "", ["4"], "4 is not 3"),
        ({"x": "...", "z": "*x"}, "", ["2", "3"], r"\[3\] is not \[2\]"),
        ({"x": "N"}, "N - 3", ["2"], "-1 is negative"),
        ({"x": "N"}, "4 // N", ["0"], "zero"),
        ({"x": "N"}, "N * 0.5", ["4"], "whole number"),
        ({"x": "*A", "z": "*B"}, "*concat(A, B)", ["2", "3"], "list of shapes"),
        ({"x": "*A", "z": "*B", "w": "*C"}, "*broadcast(A, B, C)", ["...", "3", "4"], "3 against 4"),
        ({"x": "K + 1, K + 2", "z": "K"}, "", ["5,9", "?"], "9 is not 6"),
        ({"x": "N"}, "prod(range(1, 99))", ["1"], "too large"),
        ({"x": "N"}, "len([[0 for a in [*range(99), *range(99)]] for b in range(128)])", ["1"], "turns"),
        ({"x": "*S"}, "S[2]", ["4"], "out of range"),
        ({"x": "*S"}, "*reshape(S, [5, -1])", ["4,3"], "does not reshape"),
        ({"x": "N"}, "*([1] * N)", ["999999999999"], "longer than"),
        ({"x": "N"}, "N ** N ** N", ["99"], "too large"),
    ],
)
def test_a_contradiction_is_an_error(inputs, output, shapes, words):
    with pytest.raises(opreg.InferError, match=words):
        infer(rule(inputs, output), *shapes)


def test_requires_waits_for_real_sizes():
    op = rule({"x": "N, K"}, "N", requires=["N > 1 and K == 3", "N % 2 == 0 or N == 5"])
    assert [infer(op, shape) for shape in ("n,3", "?,?", "...", "5,3")] == ["n", "?", "?", "5"]
    for shape in ("n,4", "1,k", "3,3"):
        with pytest.raises(opreg.InferError, match="requires N"):
            infer(op, shape)


def test_equations_in_requires_hold_together():
    op = rule({"x": "H", "z": "W, V"}, "H", requires=["H == W", "H == V"])
    assert infer(op, "n", "3,3") == "3"
    with pytest.raises(opreg.InferError, match="given that n must be 3"):
        infer(op, "n", "3,4")


def test_a_guard_that_is_undecided_hides_no_error_behind_it():
    assert infer(rule({"x": "N, K"}, "N", requires="N == 0 or 4 // K > 0"), "n,0") == "n"


_SHAPES = st.lists(st.integers(0, 3), max_size=4)


def _text(shape):
    return ",".join(map(str, shape))


def _agrees_with_numpy(op, compute, shapes, **attrs):
    try:
        expected = compute(*map(np.zeros, shapes)).shape
    except ValueError:
        with pytest.raises(opreg.InferError):
            infer(op, *map(_text, shapes), **attrs)
    else:
        assert infer(op, *map(_text, shapes), **attrs) == _text(expected)


@given(_SHAPES, _SHAPES, st.lists(st.integers(-4, 3), max_size=4), st.integers(-4, 3), st.booleans())
def test_helpers_agree_with_numpy(a, b, axes, axis, keep):
    attrs = {"axes": {"type": "list[int]", "default": axes}, "axis": {"type": "int", "default": axis}}
    for output, compute in {
        "*broadcast(A, B)": np.add,
        "*concat([A, B], axis)": lambda x, z: np.concatenate([x, z], axis),
        f"*reduce(A, axes, {keep})": lambda x, _: x.sum(tuple(axes), keepdims=keep),
        "*permute(A, axes)": lambda x, _: x.transpose(axes),
        "*unsqueeze(A, axes)": lambda x, _: np.expand_dims(x, axes),
        "*squeeze(A, axes)": lambda x, _: x.squeeze(tuple(axes)),
        "*reshape(A, [*B, -1])": lambda x, _: x.reshape([*b, -1]),
    }.items():
        _agrees_with_numpy(rule(ADD[0], output, attrs=attrs), compute, [a, b])


@given(
    st.lists(st.integers(1, 3), min_size=2, max_size=4), st.lists(st.integers(1, 3), min_size=2, max_size=4), st.data()
)
def test_hiding_sizes_never_changes_an_answer(a, b, data):
    b[-2] = a[-1]
    op = rule(*MATMUL)
    try:
        (real,) = op.infer(np.zeros(a, "float32"), np.zeros(b, "float32"))
    except opreg.InferError:
        return
    hidden = [[data.draw(st.sampled_from([size, "?", f"n{size}"])) for size in shape] for shape in (a, b)]
    (vague,) = op.infer(*(opreg.TensorSpec("float32", shape) for shape in hidden))
    assert all(size in (known, -1, f"n{known}") for size, known in zip(vague.shape, real.shape, strict=True))


def test_the_same_rule_runs_on_torch_symbolic_ints():
    pytest.importorskip("torch")
    from torch._dynamo.source import ConstantSource
    from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

    env = ShapeEnv()
    n = env.create_symintnode(env.create_symbol(5, ConstantSource("n"), DimDynamic.DYNAMIC), hint=5)
    op = rule({"x": "*B, D", "g": "D"}, "*broadcast(B, [1]), (2 * D + 1) // 3", requires="D > 0")
    ((rows, width),) = op.definition.signature.rule([(n, n), (n,)], {})
    assert (str(rows), str(width)) == (str(n), str((2 * n + 1) // 3))


def test_variadic_and_optional_ports(define):
    op = define("""
        op: Cut
        types: {T: [float32, float64]}
        inputs:
          xs: {type: "T[...]", variadic: true}
          bias: {type: "T[N]", optional: true}
        outputs:
          parts: {type: "T[sum(x[0] for x in xs) // count, index + (0 if bias is None else N)]", variadic: true}
    """)
    specs = op.using(outputs=2).infer("float64[2]", "float64[2*n]", None)
    assert list(map(str, specs)) == ["float64[n + 1,0]", "float64[n + 1,1]"]
    assert str(op.using(outputs=1).infer(["float32[2]", "float32[3]"], "float32[7]")[0]) == "float32[5,7]"
    with pytest.raises(opreg.InferError, match=r"using\(outputs=n\)"):
        op.infer("float32[2]", None)


def test_an_attribute_may_give_the_dtype(define):
    op = define("{op: Cast, types: {T: real}, inputs: {x: 'T[*S]'}, attrs: {to: dtype}, outputs: {y: 'to[*S]'}}")
    assert [str(op.infer("int8[2]", to=to)[0]) for to in (np.float16, "bool")] == ["float16[2]", "bool[2]"]


@pytest.mark.parametrize("answer", ["(2 * x.shape[0],)", "'float32[2*n]'", "[opreg.TensorSpec(x.dtype, ['2*n'])]"])
def test_an_infer_function_says_what_no_rule_can(define, write, answer):
    write("shapes.py", f"import opreg\ndef twice(x): return {answer}")
    op = define("{op: A, inputs: {x: 'float32[N]'}, outputs: {y: 'float32[...]'}, infer: 'shapes.py:twice'}")
    assert infer(op, "n") == "2*n"


def test_an_infer_function_may_not_contradict_the_rule():
    with pytest.raises(opreg.InferError, match=r"makes y \[5\], but the rule makes it \[4\]"):
        infer(rule({"x": "N"}, "N", infer=lambda x: (5,)), "4")


def test_an_open_shape_that_nothing_answers_names_the_op():
    with pytest.raises(opreg.InferError, match="Op: nothing gives the shape of y"):
        infer(rule({"x": "N"}, "..."), "4")
