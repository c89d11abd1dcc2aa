import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opreg
from opreg import Dim, TensorSpec
from opreg.model.dtypes import DTYPES, Cast, cast_between
from opreg.shapes.syntax import parse_size


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("float32[8,128]", (8, 128)),
        ("float32[]", ()),
        ("bfloat16[batch,128]", ("batch", 128)),
        ("int8[?,0]", (-1, 0)),
        ("bool[...]", None),
        ("float16[2,3,4,4]@NC1HWC0", (2, 3, 4, 4)),
        ("float32[2*batch + 1]", ("2*batch + 1",)),
    ],
)
def test_text_comes_back(text, shape):
    spec = TensorSpec.parse(text)
    assert (str(spec), spec.shape) == (text, shape)
    assert TensorSpec(spec.dtype, shape, spec.format) == spec == pickle.loads(pickle.dumps(spec))


def test_text_as_people_type_it():
    assert str(TensorSpec.parse(" Float32 [ -1 , ? , 3, ] @ nhwc ")) == "float32[?,?,3]@NHWC"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("float32", "for a scalar"),
        ("flaot32[2]", "did you mean 'float32'"),
        ("float[2]", "width"),
        ("float32[-3]", "negative"),
        ("float32[1.5]", "not a size"),
        ("float32[1//0]", "zero"),
        ("float32[2]@NHCW", "did you mean"),
        ("float32[...,2]", "unknown rank"),
        ("float32[9**9**9]", "too large"),
    ],
)
def test_bad_text(text, words):
    with pytest.raises(opreg.ArgumentError, match=words):
        TensorSpec.parse(text)


@pytest.mark.parametrize("text", ["int64[2]=[3,-1]", "float32[]=0.5", "string[]='a=b@c'", "int32[2,1]=[[1],[2]]"])
def test_a_spec_with_a_value_gives_its_text_back(text):
    assert str(TensorSpec.parse(text)) == text


@pytest.mark.parametrize("text", ["int64[2]=[3]", "int64[]=0.5", "int64[...]=1", "int64[]=x", "int64[?]=[1]"])
def test_a_value_must_fit_its_spec(text):
    with pytest.raises(opreg.ArgumentError):
        TensorSpec.parse(text)


def test_an_unknown_size_stays_unknown_in_users_arithmetic():
    (size,) = TensorSpec.parse("float32[?]").shape
    assert str(TensorSpec("float32", (2 * size + 3, size // 2))) == "float32[?,?]"


_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "0", "1", "2", "3", "7"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "//", "%"]), inner),
    max_leaves=7,
)


@given(_EXPRESSIONS, st.integers(0, 40), st.integers(0, 40))
def test_a_simplified_size_keeps_its_value(text, a, b):
    try:
        expected = eval(text, {"a": a, "b": b})
    except ZeroDivisionError:
        return
    size = parse_size(text)
    assert eval(str(size), {"a": a, "b": b}) == expected
    assert parse_size(str(size)) == size
    if isinstance(size, Dim):
        low, high = size.bounds()
        assert low <= expected <= high


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_widening_keeps_every_value():
    import ml_dtypes

    real = [name for name, dtype in DTYPES.items() if dtype.kind in "iuf" and name != "float128"]
    for source in real:
        dtype = opreg.numpy_dtype(source)
        assert dtype.itemsize == DTYPES[source].itemsize
        info = ml_dtypes.finfo(dtype) if DTYPES[source].kind == "f" else np.iinfo(dtype)
        edges = np.array(
            [info.min, info.max, *([1 + info.eps, info.tiny] if DTYPES[source].kind == "f" else [])], dtype
        )
        for target in real:
            cast = edges.astype(opreg.numpy_dtype(target))
            keeps = cast.tolist() == edges.tolist()
            assert keeps == (cast_between(source, target) <= Cast.WIDEN), (source, target)
