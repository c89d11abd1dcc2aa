"""A tensor's dtype, logical shape and format, without its data."""

import ast
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from attrs import field, fields, frozen

import opreg
from opreg.errors import ArgumentError, brief
from opreg.model.dtypes import DTYPES, dtype_name
from opreg.model.formats import ND, format_name
from opreg.shapes import logic
from opreg.shapes.dims import UNKNOWN, Dim, Shape, Size, is_known, show
from opreg.shapes.syntax import parse_size, parse_type

_NO_OPTIONS: Mapping[str, Any] = {}
_set = object.__setattr__
MAX_VALUE_SIZE = 4096  # elements of an input that a rule reads
_CONTENT: dict[str, tuple[type, ...]] = {  # by a dtype's kind: the Python type of an element, then those that will do
    "b": (bool,),
    "i": (int,),
    "u": (int,),
    "f": (float, int),
    "c": (complex, float, int),
    "s": (str,),
}


@frozen(init=False, repr=False, weakref_slot=False)
class TensorSpec:
    """`TensorSpec("float32", (8, 128))`, which is `TensorSpec.parse("float32[8,128]")`.

    In `shape` an unknown size is -1, and a named one is a `Dim` (given as text). Unknown rank is None.
    `value` is the content, where it is known: of a string constant, and of an input that the op's rule reads.
    """

    dtype: str
    shape: Shape | None
    format: str
    layout_options: Mapping[str, Any] = field(eq=False)  # such as `groups`; selection sets them from the op
    value: Any  # a number, text, nested tuples of numbers, or None

    def __init__(self, dtype: Any, shape: Iterable[Size] | None, format: str = ND, value: Any = None) -> None:
        try:
            _set(self, "dtype", dtype_name(dtype))
            _set(self, "shape", None if shape is None else as_shape(shape))
            _set(self, "format", format_name(format))
            _set(self, "layout_options", _NO_OPTIONS)
            _set(self, "value", None if value is None else _as_content(value, self.dtype, self.shape))
        except ValueError as error:
            raise ArgumentError(str(error)) from None

    @staticmethod
    def parse(text: str) -> "TensorSpec":
        return _parse(str(text))

    @staticmethod
    def of(value: Any) -> "TensorSpec":
        """The spec that a spec, its text or an array stands for."""
        if isinstance(value, TensorSpec):
            return value
        if isinstance(value, str):
            return _parse(value)
        if hasattr(value, "dtype") and hasattr(value, "shape"):
            return TensorSpec(value.dtype, value.shape)
        raise ArgumentError(f"expected an array, a TensorSpec or text such as 'float32[8,128]', not {brief(value)}")

    @property
    def is_static(self) -> bool:
        """Whether every size is a number."""
        return self.shape is not None and all(map(is_known, self.shape))

    @property
    def device_shape(self) -> Shape | None:
        """The shape that the tensor is stored in."""
        if self.format == ND:
            return self.shape
        return opreg.layouts.device_shape(self.shape, self.format, self.dtype, **self.layout_options)

    @property
    def nbytes(self) -> int | None:
        """The size of the dense tensor, if it is known."""
        return math.prod(self.shape or ()) * DTYPES[self.dtype].itemsize if self.is_static else None

    def admits(self, shape: tuple[int, ...]) -> bool:
        """Whether a real shape has this rank and these known sizes."""
        if self.shape is None:
            return True
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(own == real or not is_known(own) for own, real in pairs)

    def __str__(self) -> str:
        shape = "[...]" if self.shape is None else show(self.shape)
        value = "" if self.value is None else f"={repr(self.value) if self.dtype == 'string' else show(self.value)}"
        return self.dtype + shape + ("" if self.format == ND else f"@{self.format}") + value

    def __repr__(self) -> str:
        return f"TensorSpec.parse({str(self)!r})"


_set_dtype, _set_shape, _set_format, _set_options, _set_value = (
    vars(TensorSpec)[own.name].__set__ for own in fields(TensorSpec)
)


def trusted_spec(
    dtype: str, shape: Shape | None, format: str = ND, options: Mapping[str, Any] = _NO_OPTIONS, value: Any = None
) -> TensorSpec:
    """A spec from parts that are already checked; the constructor's checks would double the time of `infer`."""
    spec = object.__new__(TensorSpec)
    _set_dtype(spec, dtype)
    _set_shape(spec, shape)
    _set_format(spec, format)
    _set_options(spec, options)
    _set_value(spec, value)
    return spec


def _as_content(value: Any, dtype: str, shape: Shape | None) -> Any:
    if shape:
        if not isinstance(value, list | tuple) or len(value) != shape[0]:
            raise ValueError(f"the value {brief(value)} does not have the shape {show(shape)}")
        return tuple(_as_content(item, dtype, shape[1:]) for item in value)
    kinds = _CONTENT.get(DTYPES[dtype].kind, ())
    if shape is None or type(value) not in kinds:
        raise ValueError(f"{brief(value)} is not a value of {dtype}{'[...]' if shape is None else '[]'}")
    try:
        return kinds[0](value)
    except OverflowError:
        raise ValueError(f"{brief(value)} is too large for {dtype}") from None


def as_shape(sizes: Any) -> Shape:
    try:
        if isinstance(sizes, str):
            raise TypeError("it is text")
        return logic.sizes([size if type(size) is int and size >= 0 else _as_size(size) for size in sizes])
    except (TypeError, ValueError, ArithmeticError, logic.Contradiction) as error:
        raise ValueError(f"{brief(sizes)} is not a shape: {error}") from None


def _as_size(size: Any) -> Size:
    if size is None or size == "?":
        return UNKNOWN
    if isinstance(size, str):
        size = parse_size(size)
    if isinstance(size, Dim):
        return size
    return UNKNOWN if size == -1 else operator.index(size)


@lru_cache(maxsize=1024)
def _parse(text: str) -> TensorSpec:
    head, has_value, value = text.partition("=")
    body, marked, format = head.partition("@")
    try:
        type_ = parse_type(body)
        if not type_.is_open and any(item.starred for item in type_.items):
            raise ValueError("an unknown rank is written [...], with no other sizes")
        shape = None if type_.is_open else [item.value.text for item in type_.items]
        return TensorSpec(type_.dtype, shape, format if marked else ND, _literal(value) if has_value else None)
    except (ValueError, ArgumentError) as error:
        raise ArgumentError(f"{brief(text)} is not a spec such as 'float32[8,128]': {error}") from None


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("after = comes a number, a list of numbers, or text in quotes") from None


def signature_text(inputs: Sequence[TensorSpec | None], attrs: Mapping[str, Any]) -> str:
    """What tells one call of an op from another, as far as a kernel can know."""
    specs = [str(spec or "none") for spec in inputs]
    return ", ".join([*specs, *(f"{name}={value!r}" for name, value in attrs.items())])
