"""Hosts one kernel of one library: runs its companions, and picks the way to launch it."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import opreg
from opreg_aot.abi import KERNEL, Tables, ffi
from opreg_aot.device import device_kernel
from opreg_aot.isolation import isolated
from opreg_aot.launcher import Entry, Launch, native_kernel
from opreg_aot.library import Library
from opreg_aot.shim import Extra, failure, functions_of, shim_library
from opreg_aot.toolchain import NoCompiler, find_compiler

_BLANK_EXTRA = ffi.new("void *[5]")  # MindSpore never passes NULL


class Host:
    def __init__(self, library: Library, name: str, source: Path, on_gpu: bool, glue: Path | None) -> None:
        self.library, self._name, self._on_gpu, self._glue = library, name, on_gpu, glue
        self._address = library.require(name, source)
        self._companions = library.companions(name)

    @cached_property
    def _why_no_shim(self) -> str | None:
        if self.library.has_libcxx:
            return "the library is built with libc++, and AotExtra's strings are those of libstdc++"
        try:
            _ = self._glue or find_compiler("C++")
        except NoCompiler as error:
            return f"it needs a small shim to be compiled, and there is {error}"
        return None

    @cached_property
    def _shim(self) -> SimpleNamespace:
        if refusal := self.refusal():
            raise opreg.BuildError(refusal)
        return functions_of(shim_library(self._glue))

    def shim_if_needed(self) -> Library | None:
        is_used = self._companions or self._on_gpu or self.library.has_cxx
        return shim_library(self._glue) if is_used and not self._why_no_shim else None

    def refusal(self) -> str | None:
        """Why the kernel cannot run on this machine."""
        if self._companions and self._why_no_shim:
            used = " and ".join(self._name + suffix for suffix in self._companions)
            return f"the library has {used}, and AotExtra is not available: {self._why_no_shim}"
        if self._on_gpu and self._why_no_shim:  # a forked child cannot use its parent's GPU memory
            return f"a GPU kernel cannot run without AotExtra: {self._why_no_shim}"
        return None

    def infer(self, request: opreg.Request) -> list[Any] | None:
        """For each output, what the rule left open and the library can tell."""
        dtypes: list[Any] = [spec and spec.dtype for spec in request.outputs]
        if None in dtypes and "InferType" in self._companions:
            dtypes = self._extra(request).infer_dtypes(self._companions["InferType"])
        if "InferShape" not in self._companions or not any(port.type.is_open for port in request.output_ports):
            return dtypes
        shapes = self._extra(request).infer_shapes(self._companions["InferShape"])
        if len(shapes) != len(dtypes):
            raise opreg.PluginError(f"{self._name}InferShape returned {len(shapes)} shapes for {len(dtypes)} outputs")
        return [opreg.TensorSpec(dtype, shape) if dtype else shape for dtype, shape in zip(dtypes, shapes, strict=True)]

    def kernel(self, request: opreg.Request, artifacts: Mapping[str, bytes]) -> opreg.Kernel:
        if self._on_gpu:
            initialise = partial(self._initialise, request, launch=self._shim.call)
            return device_kernel(self.library, self._name, request, initialise, artifacts)
        tables = Tables(request.inputs + request.outputs)
        launch = Launch(request.inputs, request.outputs, request.overwritten, tables)
        return native_kernel(self._entry(request, tables), launch, artifacts)

    def _entry(self, request: opreg.Request, tables: Tables) -> Entry:
        name = self._name
        if not self._companions and (not self.library.has_cxx or self._why_no_shim):
            function = ffi.cast(KERNEL, self._address)
            if self.library.has_cxx:
                limit_threads = self.library.find_anywhere("omp_set_num_threads")
                function = isolated(function, name, len(request.inputs), str(self._why_no_shim), limit_threads)
            return Entry(function, _BLANK_EXTRA, lambda status: opreg.KernelError(failure(name, status, "")))
        entry, sizes = self._initialise(request, tables, self._shim.launch)
        opreg.check_fits_in_memory(f"{name}Init", [opreg.TensorSpec("uint8", [min(size, 2**62)]) for size in sizes])
        return entry

    def _initialise(self, request: opreg.Request, tables: Tables, launch: Any) -> tuple[Entry, list[int]]:
        """The way in through a function of the shim, and the sizes of the workspaces that NameInit asks for."""
        name, extra = self._name, self._extra(request)
        sizes = extra.init(self._companions["Init"], tables) if "Init" in self._companions else []
        return Entry(launch, extra.pointer, lambda code: opreg.KernelError(failure(name, code, extra.thrown()))), sizes

    def _extra(self, request: opreg.Request) -> Extra:
        return Extra(self._shim, self._name, self._address, request)
