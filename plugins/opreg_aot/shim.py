"""The Python side of shim.cc: an AotExtra for one kernel at one set of shapes and attributes."""

import re
from array import array
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import opreg
from opreg_aot.abi import KERNEL, TYPE_IDS, UNKNOWN_RANK, Tables, ffi
from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library

_SOURCE = Path(__file__).with_name("shim.cc")
_FUNCTIONS = {
    "thrown": "char *(*)(void)",
    "create": "void *(*)(uintptr_t)",
    "destroy": "void(*)(void *)",
    "add_attribute": "void(*)(void *, char *, char *)",
    "add_row": "void(*)(void *, char *, size_t)",
    "answer": "int64_t *(*)(void *, size_t *)",
    "init": "int(*)(void *, uintptr_t, void *, void *, void *)",
    "infer_shape": "int(*)(void *, uintptr_t, int, void *, void *)",
    "infer_type": "int(*)(void *, uintptr_t, int, int, int *)",
    "call": KERNEL,
    "launch": KERNEL,
}
_DTYPES_BY_ID = {number: name for name, number in TYPE_IDS.items()}


def shim_library(built: Path | None) -> Library:
    """Raises NoCompiler."""
    return Library(built) if built else compile_library(Job("AotExtra shim", (_SOURCE,), flags=("-O1",)), Library)


def functions_of(library: Library) -> SimpleNamespace:
    return SimpleNamespace(
        **{name: ffi.cast(type_, library.find(f"opreg_{name}")) for name, type_ in _FUNCTIONS.items()}
    )


class Extra:
    def __init__(self, shim: SimpleNamespace, name: str, address: int, request: opreg.Request) -> None:
        self._shim, self._name, self._request = shim, name, request
        self.pointer = ffi.gc(shim.create(address), shim.destroy)
        for attr in request.op.attrs:
            if (value := request.attrs[attr.name]) is not None:
                type_ = _getter_type(attr.type, value)
                shim.add_attribute(self.pointer, attr.name.encode(), type_.encode())
                for row in _rows(type_, value):
                    shim.add_row(self.pointer, row, len(row))

    def thrown(self) -> str:
        """What the kernel did in this thread's latest failure, unless it returned a code."""
        return str(ffi.string(self._shim.thrown()).decode(errors="replace"))

    def init(self, function: int, tables: Tables) -> list[int]:
        """Runs NameInit, and returns the sizes of the workspaces that it asks for."""
        sizes = self._call("Init", self._shim.init, function, tables.ndims, tables.shapes, tables.dtypes)
        return [size % 2**64 for size in sizes]

    def infer_shapes(self, function: int) -> list[list[int] | None]:
        tables = Tables([spec for spec in self._request.inputs if spec])
        numbers = iter(
            self._call("InferShape", self._shim.infer_shape, function, self._several, tables.ndims, tables.shapes)
        )
        shapes = [[next(numbers) for _ in range(rank)] for rank in numbers]
        return [None if shape == UNKNOWN_RANK else [max(size, -1) for size in shape] for shape in shapes]

    def infer_dtypes(self, function: int) -> list[str]:
        given = [TYPE_IDS[spec.dtype] for spec in self._request.inputs if spec]
        numbers = self._call("InferType", self._shim.infer_type, function, self._several, len(given), given)
        if unknown := [number for number in numbers if number not in _DTYPES_BY_ID]:
            raise opreg.PluginError(
                f"{self._name}InferType returned {unknown[0]}, which is no TypeId of MindSpore 2.10"
            )
        return [_DTYPES_BY_ID[number] for number in numbers]

    @property
    def _several(self) -> bool:
        """Which of its two forms an infer function has. The symbol does not say; MindSpore goes by the outputs too."""
        outputs = self._request.op.outputs
        return len(outputs) > 1 or any(port.variadic for port in outputs)

    def _call(self, suffix: str, function: Any, *arguments: Any) -> list[int]:
        if status := function(self.pointer, *arguments):
            raise opreg.BuildError(failure(self._name + suffix, status, self.thrown()))
        count = ffi.new("size_t *")
        numbers = self._shim.answer(self.pointer, count)
        return list(ffi.unpack(numbers, count[0])) if count[0] else []


def failure(function: str, status: int, thrown: str) -> str:
    return f"{function} {thrown}" if thrown else f"{function} returned {status}"


def _getter_type(declared: str, value: Any) -> str:
    """Where the declared type leaves it open, the value decides."""
    if "number" not in declared and declared != "any":
        return declared.replace("dtype", "str")
    leaves, depth = [value], 0
    while any(isinstance(leaf, tuple) for leaf in leaves):
        leaves, depth = [part for leaf in leaves for part in (leaf if isinstance(leaf, tuple) else [None])], depth + 1
    kinds = {type(leaf).__name__ for leaf in leaves} or {"int"}
    kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else "any"
    return "list[" * depth + kind + "]" * depth


def _rows(type_: str, value: Any) -> Iterator[bytes]:
    if type_ == "str":
        yield value.encode()
    elif re.fullmatch(r"(list\[){0,2}(int|float|bool)\]*", type_):  # no getter reads any other
        lists = [[[value]], [value], value][type_.count("[")]
        yield from (array("f" if "float" in type_ else "q", numbers).tobytes() for numbers in lists)
