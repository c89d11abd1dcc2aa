"""Our readers give only our errors, soon, whatever they are fed."""

import pytest

import opreg
from fault_support import IS_FULL, program


def test_fuzzed_readers(tmp_path):
    results = program("fuzz", tmp_path, 3000 if IS_FULL else 80, 0)
    assert results["faults"] == {}
    assert len(results["counts"]) == 9
    for reader, counts in results["counts"].items():
        assert counts.keys() == {"taken", "refused"}, reader


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("x[0, 1:]", "one index or one slice"),
        ("len([2 [0]])", "is a comma missing"),
        ("len(reduce(x, axes=0, axes=0))", "a keyword twice"),
        ("len(reduce(*[x], __debug__=0))", "unexpected keyword"),
        ("max(*x, **x)", "unexpected keyword"),
        ("len(einsum(2, [x]))", "cannot work out y"),
        ("len([[[1] * 128] * 128] * 128)", "a list of lists has more than"),
    ],
)
def test_a_senseless_rule_is_named(reg, rule, words):
    with pytest.raises(opreg.OpregError, match=words):
        op = reg.op("Op", inputs={"x": "float32[N]"}, outputs={"y": f"float32[{rule}]"}, backend="pyfunc")(print)
        op.infer("float32[2]")


def test_more_names_than_python_has_frames(reg):
    op = reg.op("Op", inputs={"x": {"type": "float32[3]", "variadic": True}}, outputs={}, backend="pyfunc")(print)
    assert op.infer(*(f"float32[n{at}]" for at in range(256))) == ()
    with pytest.raises(opreg.InferError, match="more than 256 named sizes"):
        op.infer(*(f"float32[n{at}]" for at in range(257)))


def test_a_value_beyond_any_float():
    with pytest.raises(opreg.ArgumentError, match="too large for float32"):
        opreg.TensorSpec.parse(f"float32[]={10**400}")


def test_the_limit_on_mistakes_is_for_each_file(reg, write):
    for name, count in (("a", 150), ("b", 500), ("c", 150)):
        path = write(f"{name}.yaml", f"op: {name}\noutputs: {{}}\n" + "".join(f"k{n}: 1\n" for n in range(count)))
    mistakes = reg.check(path.parent).mistakes
    assert len(mistakes) == 150 + 201 + 150
    assert [mistake.location.file[-6:] for mistake in mistakes if "reading stops" in mistake.message] == ["b.yaml"]
