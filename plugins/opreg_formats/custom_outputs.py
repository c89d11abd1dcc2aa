"""The `out_shape` and `out_dtype` of a custom op, as an infer function of ours."""

from collections.abc import Callable, Sequence
from typing import Any

import opreg

Answer = Callable[..., Any] | list[Any] | None  # a function, a fixed value per output, or None if the library answers


def infer(
    shapes: Answer, dtypes: Answer, count: int, is_dynamic: bool, /, *inputs: opreg.TensorSpec | None, **_attrs: Any
) -> Sequence[Any] | None:
    """MindSpore's two functions take a shape, or a dtype, per input. `count` is of the output ports."""
    if callable(shapes):
        given = [spec and _Shape((-2,) if spec.shape is None else spec.shape) for spec in inputs]
        shapes = per_output("shape", shapes(*given), count, or_more=is_dynamic)
    if callable(dtypes):
        dtypes = per_output("dtype", dtypes(*(spec and spec.dtype for spec in inputs)), count, or_more=is_dynamic)
    if shapes is None or dtypes is None:
        return shapes or dtypes
    dtypes = dtypes + dtypes[-1:] * (len(shapes) - len(dtypes))  # one will do for all of a dynamic output
    return [opreg.TensorSpec(*pair) for pair in zip(dtypes, shapes, strict=True)]


def per_output(what: str, value: Any, count: int, *, or_more: bool) -> list[Any]:
    """One output's shape or dtype stands alone; several stand in a tuple. Raises ValueError."""
    is_list = isinstance(value, list | tuple)
    nested = is_list and (what == "dtype" or any(isinstance(item, list | tuple) for item in value))
    values = list(value) if nested else [value]
    if len(values) < count or (len(values) > count and not or_more):
        raise ValueError(f"there are {count} outputs, but {value!r} gives {len(values)} {what}s")
    return list(map(read_dtype if what == "dtype" else _read_shape, values))


def read_dtype(value: Any) -> str:
    """There, `float` is float32; and a MindSpore dtype prints as its name."""
    name = str(value) if type(value).__module__.startswith("mindspore") else value
    return "float32" if isinstance(name, str) and name == "float" else opreg.dtype_name(name)


def _read_shape(value: Any) -> Any:
    if value is None:
        raise ValueError("None is not a shape")
    try:
        return None if value in ([-2], (-2,)) else opreg.TensorSpec("bool", value).shape
    except opreg.ArgumentError as error:
        raise ValueError(str(error)) from None


class _Shape(tuple[Any, ...]):
    """MindSpore passes a list or a tuple, by mode; functions written for either join it with their own kind."""

    def __add__(self, other: Any) -> Any:
        return _Shape((*self, *other))

    def __radd__(self, other: Any) -> Any:
        return _Shape((*other, *self))

    def __getitem__(self, key: Any) -> Any:
        return _Shape(tuple(self)[key]) if isinstance(key, slice) else super().__getitem__(key)
