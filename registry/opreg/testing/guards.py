"""Memory that shows what a kernel did to it: poison where it must write, and guard bytes where it must not."""

import ctypes
import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import plural
from opreg.model.arrays import Array

# As floats these are huge, so a kernel that adds to its output instead of setting it cannot come out right.
POISONS = (0x7B, 0xFB)
_GUARD = 1024  # bytes on each side
_M_PERTURB = -6  # for glibc's mallopt: malloc then fills what it gives with the complement of this byte
_mallopt = ctypes.CDLL(None).mallopt
_ALLOCATORS = ("empty", "empty_like", "zeros")


class _Guarded(NamedTuple):
    name: str
    buffer: Array
    byte: int
    itemsize: int


class Arena:
    """The arrays of one run."""

    def __init__(self, poison: int) -> None:
        self._poison = poison
        self._guarded: list[_Guarded] = []
        self._inputs: list[tuple[str, weakref.ref[Array]]] = []

    def output(self, name: str, shape: Any, dtype: np.dtype[Any], fill: int | None = None) -> Array:
        size = int(np.prod(shape, dtype=np.int64)) * dtype.itemsize
        # Each has a byte of its own: a copy that runs on would otherwise write one guard over an equal one.
        byte = 0x41 + len(self._guarded) % 0x30
        buffer = np.full(size + 2 * _GUARD, byte, np.uint8)
        buffer[_GUARD:-_GUARD] = self._poison if fill is None else fill
        self._guarded.append(_Guarded(name, buffer, byte, dtype.itemsize))
        return np.ndarray(shape, dtype, buffer, _GUARD)

    def input(self, name: str, values: Array, strides: str) -> Array:
        """The same values, with these strides. For "repeated", they do not change along the first axis."""
        if values.dtype.kind == "T":
            return values.copy()
        if strides == "dense" or not values.size or not values.ndim:
            array = self.output(name, values.shape, values.dtype)
        elif strides == "stepped":
            array = self.output(name, (*values.shape[:-1], 2 * values.shape[-1]), values.dtype)[..., ::2]
        elif strides == "transposed":
            array = self.output(name, values.shape[::-1], values.dtype).T
        elif strides == "repeated" and all(row.tobytes() == values[0].tobytes() for row in values[:, None]):
            first = self.output(name, values[:1].shape, values.dtype)
            array = np.ndarray(values.shape, values.dtype, first.base, _GUARD, (0, *first.strides[1:]))
        else:
            array = np.flip(self.output(name, values.shape, values.dtype))
        array[...] = values
        self._inputs.append((name, weakref.ref(self._guarded[-1].buffer)))
        return array

    @contextmanager
    def allocating(self) -> Iterator[None]:
        """For a kernel that allocates its own outputs and workspaces. Only a worker process may do this."""
        originals = {name: getattr(np, name) for name in _ALLOCATORS}

        def guarded(original: Callable[..., Array], fill: int | None) -> Callable[..., Array]:
            def allocate(*arguments: Any, **keywords: Any) -> Array:
                array = original(*arguments, **keywords)
                is_plain = type(array) is np.ndarray and array.flags.c_contiguous and array.dtype.kind not in "OTUS"
                name = "an output or workspace"
                return self.output(name, array.shape, array.dtype, fill) if is_plain else array

            return allocate

        vars(np).update({name: guarded(own, 0 if name == "zeros" else None) for name, own in originals.items()})
        _mallopt(_M_PERTURB, self._poison ^ 0xFF)
        try:
            yield
        finally:
            _mallopt(_M_PERTURB, 0)
            vars(np).update(originals)

    def overrun(self) -> str | None:
        for name, buffer, byte, itemsize in self._guarded:
            for guard, where in ((buffer[-_GUARD:], "past the end"), (buffer[_GUARD - 1 :: -1], "before the start")):
                if (touched := np.flatnonzero(guard != byte)).size:
                    reach = plural(int(touched[-1]) // max(itemsize, 1) + 1, "element")
                    more = " or more" if touched[-1] == _GUARD - 1 else ""
                    return f"it wrote {reach}{more} {where} of {name}"
        return None

    def kept_input(self) -> str | None:
        """The name of an input that something still refers to. Ask last, with no array of the run in hand."""
        self._guarded.clear()
        if any(buffer() is not None for _, buffer in self._inputs):
            gc.collect()
        return next((name for name, buffer in self._inputs if buffer() is not None), None)


def poisoned(array: Array, poison: int) -> Array:
    """Which elements are still all poison."""
    if array.dtype.kind in "TUS":
        return np.zeros(array.shape, bool)
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(-1, array.itemsize)
    return np.asarray((raw == poison).all(axis=1)).reshape(array.shape)
