"""Runs a C++ kernel in a child process, for when the shim cannot serve it.

Only C++ code can catch an exception or answer an attribute getter. Either would end this process, so they end a child.
"""

import faulthandler
import mmap
import os
import signal
import struct
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import opreg
from opreg_aot.abi import ffi

_USED_EXTRA = 97  # the child's exit status
_RESULT = struct.Struct("?i")  # whether the kernel returned, and what
_VTABLE_SLOTS = 11
_EXTRA_WORDS = 5


def isolated(
    kernel: Any, name: str, first_output: int, why: str, omp_set_num_threads: int | None
) -> Callable[..., int]:
    """A function with the kernel's signature. `why` says what keeps the shim away."""

    def entry(count: int, params: Sequence[Any], *tables: Any) -> int:
        outputs = [ffi.buffer(pointer) for pointer in (params[first_output:] if count else ())]
        with (
            mmap.mmap(-1, _RESULT.size + sum(map(len, outputs))) as shared,
            open(os.memfd_create("stderr"), "rb") as stderr,
        ):
            child = os.fork()
            if child == 0:
                os.dup2(stderr.fileno(), 2)
                if omp_set_num_threads:  # the parent's threads are gone, and OpenMP would wait for them
                    ffi.cast("void(*)(int)", omp_set_num_threads)(1)
                _run_and_exit(lambda extra: kernel(count, params, *tables[:-1], extra), outputs, shared)
            ended = _wait(child)
            returned, status = _RESULT.unpack(shared.read(_RESULT.size))
            stderr.seek(0)
            said = stderr.read()
            if returned:
                os.write(2, said)
                for output in outputs:
                    output[:] = shared.read(len(output))
                return int(status)
        if ended == _USED_EXTRA:
            raise opreg.KernelError(f"{name} uses AotExtra, which is not available: {why}")
        how = signal.Signals(-ended).name if ended < 0 else f"exit status {ended}"
        raise opreg.KernelError(f"{name} ended with {how}: {' '.join(said.decode(errors='replace').split())}")

    return entry


def _run_and_exit(run: Callable[[Any], int], outputs: list[Any], shared: mmap.mmap) -> NoReturn:
    try:
        faulthandler.disable()  # the parent reports a crash
        trap = ffi.callback("void(void)", lambda: os._exit(_USED_EXTRA))
        vtable = ffi.new("void *[]", [trap] * _VTABLE_SLOTS)
        status = run(ffi.new("void *[]", [vtable] + [ffi.NULL] * (_EXTRA_WORDS - 1)))
        shared.write(_RESULT.pack(True, status))
        for output in outputs:
            shared.write(output)
    finally:
        os._exit(0)


def _wait(child: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise
