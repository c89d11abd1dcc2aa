"""Calls a function with the kernel ABI on NumPy arrays. All that a call can know ahead is prepared once."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_aot.abi import Tables, ffi

ALIGNMENT = 16  # what MindSpore's tensors have, so its kernels may use aligned vector loads
_UINTPTR = ffi.typeof("uintptr_t")

# Written out per number of tensors: a loop over them would cost more than a small kernel does.
# An array that owns its memory is aligned, and `pointer` refuses it if it is not in row-major order.
_LAUNCH = """
    def {name}({parameters}):
        {prepare}
        try:
            params = ({pointers})
        except ValueError:
            return {name}({dense_parameters})
        if status := entry({count}, {params}{tables}):
            raise fail(status)
        {finish}
"""


class Entry(NamedTuple):
    """A function to launch, with its last argument and the error for a status that is not 0."""

    function: Callable[..., int]
    extra: Any
    fail: Callable[[int], Exception]


class Launch(NamedTuple):
    """The tensors of a launch."""

    inputs: Sequence[opreg.TensorSpec | None]
    outputs: Sequence[opreg.TensorSpec]
    overwritten: Mapping[int, int]
    tables: Tables | None  # None if the function takes only the count and the params, which spares a call 0.3 µs
    constants: Sequence[Any] = ()  # arrays, or None, that go between the inputs and the outputs in every call
    aligned: bool = True  # whether the kernel may count on more than its elements' own alignment


def native_kernel(entry: Entry, launch: Launch, artifacts: Mapping[str, bytes]) -> opreg.Kernel:
    inputs, outputs, overwritten, tables, constants, aligned = launch
    present = tuple([spec is not None for spec in inputs])
    make = _factory(present, len(constants), len(outputs), tables is not None, *overwritten.items())
    run, fill = make(
        *entry,
        _aligned if aligned else dense,
        tables,
        *(ffi.NULL if array is None else ffi.from_buffer(array) for array in constants),
        *(part for spec in outputs for part in (spec.device_shape, opreg.numpy_dtype(spec.dtype))),
    )
    return opreg.Kernel(run, artifacts, fill=fill, exact=True, native=(entry, launch))


def dense(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The array, or a copy if it is not row-major."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else opreg.layouts.row_major(array)


def _aligned(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    array = dense(array)
    return array.copy() if int(ffi.cast(_UINTPTR, ffi.from_buffer(array))) % ALIGNMENT else array


@lru_cache(maxsize=256)
def _factory(present: tuple[bool, ...], constants: int, outputs: int, tables: bool, *overwritten: Any) -> Any:
    inputs, outs = [f"x{at}" for at in range(len(present))], [f"out{at}" for at in range(outputs)]
    xs = [x for x, there in zip(inputs, present, strict=True) if there]
    fixed, in_place = [f"constant{at}" for at in range(constants)], dict(overwritten)
    ys = [inputs[in_place[at]] if at in in_place else f"y{at}" for at in range(outputs)]

    pointers = [*(f"pointer({x})" if x in xs else "NULL" for x in inputs), *fixed, *(f"pointer({y})" for y in ys)]

    def function(name: str, parameters: list[str], prepare: list[str], finish: list[str]) -> str:
        return _LAUNCH.format(
            name=name,
            parameters=", ".join(parameters),
            prepare="\n        ".join([*(f"if {x}.base is not None: {x} = dense({x})" for x in xs), *prepare]),
            pointers="".join(f"{pointer}, " for pointer in pointers),
            dense_parameters=", ".join(f"dense({x})" if x in xs else x for x in parameters),
            count=len(pointers),
            params="params" if pointers else "NULL",
            tables=", tables.ndims, tables.shapes, tables.dtypes, NULL, extra" if tables else "",
            finish="\n        ".join(finish),
        )

    fresh = [at for at in range(outputs) if at not in in_place]
    closure = ", ".join([*fixed, *(f"shape{at}, dtype{at}" for at in range(outputs))])
    run = function("run", inputs, [f"y{at} = empty(shape{at}, dtype{at})" for at in fresh], [f"return {', '.join(ys)}"])
    fill = function(
        "fill",
        inputs + outs,
        [f"y{at} = out{at} if out{at}.base is None else dense(out{at})" for at in fresh],
        [f"if {y} is not {out}: {out}[...] = {y}" for y, out in zip(ys, outs, strict=True)],
    )
    source = f"def make(entry, extra, fail, dense, tables, {closure}):{run}{fill}    return run, fill"
    namespace = {"empty": np.empty, "pointer": ffi.from_buffer, "NULL": ffi.NULL}
    exec(compile(source, "<native launch>", "exec"), namespace)
    return namespace["make"]
