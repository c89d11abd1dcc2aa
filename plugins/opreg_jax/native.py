"""Lowers a step to a call of handler.c through jax.ffi, so that XLA runs a native kernel with no Python."""

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library
from opreg_aot.record import Record
from opreg_aot.toolchain import NoCompiler
from opreg_jax.batching import Batch

_TARGET = "opreg_launch"
_SOURCE = Path(__file__).with_name("handler.c")


@cache
def is_available() -> bool:
    """Builds and registers the handler. A kernel in a prebuilt library may be on a machine with no compiler."""
    job = Job("XLA handler", (_SOURCE,), flags=("-O1",), include_dirs=(Path(jax.ffi.include_dir()),))
    try:
        library = compile_library(job, Library)
    except NoCompiler:
        return False
    handler = ctypes.CFUNCTYPE(ctypes.c_void_p)(library.require(_TARGET, _SOURCE))
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler), platform="cpu")
    return True


def lower(context: mlir.LoweringRuleContext, operands: Sequence[Any], record: Record, batch: Batch) -> Any:
    # Per axis of the batch: its size, then for each tensor the bytes from one item to the next.
    loops: list[list[int]] = []
    strides = record.sizes[: record.tensor_count]
    for size, mapped in zip(reversed(batch.shape), reversed(batch.mapped), strict=True):
        moves = [*mapped, *[True] * len(context.avals_out)]
        loops.insert(0, [size, *(stride if move else 0 for stride, move in zip(strides, moves, strict=True))])
        strides = [stride * size if move else stride for stride, move in zip(strides, moves, strict=True)]
    plan = np.array([ctypes.addressof(record), len(loops), *(n for loop in loops for n in loop)], np.int64)
    # Never called. XLA holds a callback until the last run has ended, while a keepalive goes with the jitted function.
    context.module_context.add_host_callback(lambda: record)
    return jax.ffi.ffi_lowering(_TARGET)(context, *operands, plan=plan)
