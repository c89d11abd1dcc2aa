"""Calls a function with the kernel ABI on NumPy arrays. All that a call can know ahead is prepared once."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_aot.abi import Tables, ffi, stored_shape

_ALIGNMENT = 16  # what MindSpore's tensors have, so its kernels may use aligned vector loads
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
        if status := entry({count}, {params}, ndims, shapes, dtypes, NULL, extra):
            raise fail(status)
        {finish}
"""


class Entry(NamedTuple):
    """A function to launch, with its last argument and the error for a status that is not 0."""

    function: Callable[..., int]
    extra: Any
    fail: Callable[[int], Exception]


def native_kernel(entry: Entry, request: opreg.Request, tables: Tables, artifacts: Mapping[str, bytes]) -> opreg.Kernel:
    """`tables` describes the request's inputs and outputs."""
    make = _factory(
        tuple([spec is not None for spec in request.inputs]), len(request.outputs), *request.overwritten.items()
    )
    constants = [part for spec in request.outputs for part in (stored_shape(spec), opreg.numpy_dtype(spec.dtype))]
    run, fill = make(*entry, tables.ndims, tables.shapes, tables.dtypes, *constants)
    run.tables = fill.tables = tables  # it owns the memory that `shapes` points to
    return opreg.Kernel(run, artifacts, fill=fill, exact=True)


def _dense(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The array, or a copy if it is not row-major and aligned."""
    if array.flags.c_contiguous and not int(ffi.cast(_UINTPTR, ffi.from_buffer(array))) % _ALIGNMENT:
        return array
    return array.copy()


@lru_cache(maxsize=256)
def _factory(present: tuple[bool, ...], outputs: int, *overwritten: tuple[int, int]) -> Any:
    inputs, outs = [f"x{at}" for at in range(len(present))], [f"out{at}" for at in range(outputs)]
    xs = [x for x, there in zip(inputs, present, strict=True) if there]
    in_place = dict(overwritten)
    ys = [inputs[in_place[at]] if at in in_place else f"y{at}" for at in range(outputs)]

    def function(name: str, parameters: list[str], prepare: list[str], finish: list[str]) -> str:
        return _LAUNCH.format(
            name=name,
            parameters=", ".join(parameters),
            prepare="\n        ".join([*(f"if {x}.base is not None: {x} = dense({x})" for x in xs), *prepare]),
            pointers="".join(f"pointer({x}), " if x in xs or x in ys else "NULL, " for x in (*inputs, *ys)),
            dense_parameters=", ".join(f"dense({x})" if x in xs else x for x in parameters),
            count=len(inputs) + outputs,
            params="params" if inputs or ys else "NULL",
            finish="\n        ".join(finish),
        )

    fresh = [at for at in range(outputs) if at not in in_place]
    constants = "".join(f"shape{at}, dtype{at}, " for at in range(outputs))
    run = function("run", inputs, [f"y{at} = empty(shape{at}, dtype{at})" for at in fresh], [f"return {', '.join(ys)}"])
    fill = function(
        "fill",
        inputs + outs,
        [f"y{at} = out{at} if out{at}.base is None else dense(out{at})" for at in fresh],
        [f"if {y} is not {out}: {out}[...] = {y}" for y, out in zip(ys, outs, strict=True)],
    )
    source = f"def make(entry, extra, fail, ndims, shapes, dtypes, {constants}):{run}{fill}    return run, fill"
    namespace = {"dense": _dense, "empty": np.empty, "pointer": ffi.from_buffer, "NULL": ffi.NULL}
    exec(compile(source, "<native launch>", "exec"), namespace)
    return namespace["make"]
