"""The stand-in for an array. NumPy hands it every ufunc and function that it meets, and it records them."""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

import opreg
from opreg_akg.ir import graph as ir
from opreg_akg.ir.graph import Node
from opreg_akg.refusal import Refused
from opreg_akg.tracing import indexing
from opreg_akg.tracing.operands import Traced, is_weak, name_of, node_of
from opreg_akg.tracing.ufuncs import call_ufunc

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # NumPy's function -> ours; the modules beside this one fill it

_METHODS = frozenset(
    """sum mean var std max min prod any all argmax argmin cumsum cumprod clip round take dot repeat
    squeeze swapaxes ravel copy conj conjugate""".split()  # noqa: SIM905
)
_NO_KEY = object()


def implements(*functions: Any) -> Callable[[F], F]:
    def register(ours: F) -> F:
        FUNCTIONS.update(dict.fromkeys(functions, ours))
        return ours

    return register


class Tensor(Traced, NDArrayOperatorsMixin):
    """It holds a node, and another after each write. A view follows its parent's writes, as an array's does."""

    __slots__ = ("_derive", "_key", "_node", "_parent", "_seen", "is_array", "weak")
    _seen: Node | None  # the parent's node that this one was derived from
    _derive: Callable[[Node], Node] | None
    _key: Any  # where in the parent a write goes

    def __init__(self, node: Node, *, weak: bool = False, is_array: bool = False) -> None:
        self._node: Node | None = node
        self._parent: Tensor | None = None
        self.weak = weak
        self.is_array = is_array or bool(node.shape)  # most of NumPy gives a number, not an array, for rank 0

    @property
    def node(self) -> Node:  # type: ignore[override]
        if self._parent is not None and self._parent._current() is not self._seen:
            self._seen = self._parent._current()
            self._node = self._derive(self._seen) if self._derive and self._seen else None
        if self._node is None:
            raise Refused("aliasing", "this array may share memory with one that was written since; write to a copy")
        return self._node

    def _current(self) -> Node | None:
        try:
            return self.node
        except Refused:
            return None

    def alias(self, derive: Callable[[Node], Node], *, is_view: bool = True, key: Any = _NO_KEY) -> "Tensor":
        """`is_view` is False where NumPy gives a view or a copy, depending on strides."""
        alias = Tensor(derive(self.node), is_array=self.is_array)
        alias._parent, alias._seen, alias._derive, alias._key = self, self.node, derive if is_view else None, key
        return alias

    def write(self, node: Node | None) -> None:
        """None says that the contents are no longer known."""
        self._node = node
        if (parent := self._parent) is not None:
            old = parent._current()
            parent.write(
                indexing.write(old, self._key, Tensor(node)) if old and node and self._key is not _NO_KEY else None
            )
            self._seen = parent._current()

    # What an array tells of itself

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(x, np.ndarray)` takes the branch that it takes on a real array."""
        return np.ndarray if self.is_array else self.dtype.type

    @property
    def shape(self) -> tuple[int, ...]:
        return self.node.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return opreg.numpy_dtype(self.node.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(indexing.probe(self.shape))

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[at] for at in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced {self.node.dtype}{list(self.shape)}>"

    # What would need the data

    def _needs_data(self, *_: Any, **__: Any) -> NoReturn:
        raise Refused("data-dependent", "Python needs this value here, as for a branch; np.where chooses by data")

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __contains__ = item = tolist = _needs_data

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Refused("unknown-call", "this call needs a real array, so it cannot be traced")

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(getattr(np, name), self)
        if hasattr(np.ndarray, name) and not name.startswith("_"):
            raise Refused("unknown-call", f"an array's .{name} is not compiled")
        raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")

    # What is recorded

    def __array_function__(self, function: Any, _types: Any, args: Any, keywords: Any) -> Any:
        if function not in FUNCTIONS:
            raise Refused("unknown-call", f"{function.__name__} is not among the functions that are compiled")
        out = keywords.get("out")
        keywords = {key: value for key, value in keywords.items() if key != "out" and (key != "order" or value != "C")}
        try:
            _signature(function).bind(*args, **keywords)
        except TypeError as error:
            raise Refused("unknown-call", f"this form of {function.__name__} is not compiled: {error}") from None
        result = FUNCTIONS[function](*args, **keywords)
        return result if out is None else _write_out(out, result.node)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None, **keywords: Any) -> Any:
        if any(type(operand) is complex or hasattr(operand, "parts") for operand in operands):
            from opreg_akg.tracing.complex import complex_ufunc

            return complex_ufunc(ufunc, method, operands, out or keywords)
        if (ufunc, method) in FUNCTIONS and out is None:
            return FUNCTIONS[ufunc, method](*operands, **{"axis": 0} | keywords)
        if ufunc is np.divmod and out is None:
            return np.floor_divide(*operands, **keywords), np.remainder(*operands, **keywords)
        if method != "__call__" or keywords.keys() - {"dtype"}:
            used = method if method != "__call__" else f"{next(iter(keywords.keys() - {'dtype'}))}="
            raise Refused("unknown-call", f"{ufunc.__name__} with {used} is not compiled")
        node = call_ufunc(ufunc, operands, keywords.get("dtype"))
        if out is not None:
            return _write_out(out[0], node)
        return Tensor(node, weak=all(map(is_weak, operands)))

    def __getitem__(self, key: Any) -> "Tensor":
        if not indexing.is_basic(key):
            return Tensor(indexing.read(self.node, key))
        view = self.alias(partial(indexing.read, key=key), key=key)
        is_number = not view.shape and ... not in (key if isinstance(key, tuple) else (key,))
        return Tensor(view.node) if is_number else view

    def __setitem__(self, key: Any, value: Any) -> None:
        # `x[key] += y` has already written through the view that it now assigns back.
        if not (isinstance(value, Tensor) and value._parent is self and value._key is key):
            self.write(indexing.write(self.node, key, value))

    def __pow__(self, exponent: Any) -> Any:
        """As an array does; for bools the dtype differs."""
        return np.square(self) if type(exponent) is int and exponent == 2 else super().__pow__(exponent)

    def astype(self, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True) -> "Tensor":
        name = name_of(np.empty(0, self.dtype).astype(dtype, casting=casting).dtype)
        is_same = name == self.node.dtype and not copy and order == "K"
        return self if is_same else Tensor(ir.cast(self.node, name), is_array=self.is_array)

    def reshape(self, *shape: Any, **keywords: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **keywords)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> "Tensor":
        return Tensor(ir.reshape(self.node, [self.size]))

    def fill(self, value: Any) -> None:
        self[...] = value

    T = property(lambda self: self.transpose())
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    real = property(lambda self: self)
    imag = property(lambda self: np.zeros_like(self))

    def __opreg_inline__(self, *call: Any) -> Any:
        from opreg_akg.tracing.trace import inline

        return inline(*call)


@cache
def _signature(function: Any) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[function])


def _write_out(out: Any, node: Node) -> Tensor:
    if not isinstance(out, Tensor):
        raise Refused("unknown-call", "this writes into a real array; start from np.zeros_like(x), or use + for +=")
    if not out.is_array:
        return Tensor(node)  # NumPy has a number here, not an array, and `+=` makes a new one
    if not np.can_cast(opreg.numpy_dtype(node.dtype), out.dtype, "same_kind"):
        raise TypeError(f"cannot write {node.dtype} into {out.dtype}")
    out[...] = Tensor(node)
    return out


def tensor(value: Any, dtype: str | None = None) -> Tensor:
    """A stand-in for a constant too."""
    return value if isinstance(value, Tensor) and dtype in (None, value.node.dtype) else Tensor(node_of(value, dtype))
