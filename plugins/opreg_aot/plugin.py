"""The AOT backend's hooks."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import opreg
from opreg_aot.abi import TYPE_IDS
from opreg_aot.compiler import compile_library
from opreg_aot.host import Host
from opreg_aot.library import Library, check_loaded, check_white_list
from opreg_aot.options import OPTIONS
from opreg_aot.request import check_no_build_options, job_of, why_no_compiler, why_other_target
from opreg_aot.saving import saved_library


class _Loaded(NamedTuple):
    host: Host
    artifacts: Mapping[str, bytes]


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    unavailable = None if sys.platform == "linux" else "native kernels run on Linux only"
    doc = "C, C++ and CUDA sources and libraries"
    return opreg.Backend("aot", ("cpu", "gpu"), 30, OPTIONS, unavailable=unavailable, doc=doc)


@opreg.hookimpl
def opreg_infer(request: opreg.Request) -> list[Any] | None:
    if why_other_target(request) or _foreign_dtype(request.inputs) or _why_unavailable(request):
        return None
    return _load(request).host.infer(request)


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> str | opreg.Refusal | None:
    if reason := why_other_target(request):
        return opreg.Refusal("target", reason)
    if reason := _why_unavailable(request):
        return opreg.Refusal("unavailable", reason)
    if dtype := _foreign_dtype(request.inputs + request.outputs):
        return f"the native ABI has no {dtype}"
    for port, spec in zip(request.output_ports, request.outputs, strict=True):
        if not spec.is_static and request.is_static:
            return f"{port.name} is {spec}, but a native kernel needs sizes: from a rule, or for [...] from InferShape"
    return None


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    host, artifacts = _load(request)
    if not request.is_static:
        reason = "this kernel was built with open sizes; opreg builds another for a call's real ones"
        return opreg.Kernel.unrunnable(reason, artifacts)
    return host.kernel(request, artifacts)


@opreg.hookimpl
def opreg_save(requests: Sequence[opreg.Request], keep: Callable[[str, bytes], str]) -> opreg.Saved | str:
    host = _load(requests[0]).host
    return saved_library(requests[0], host.library, host.shim_if_needed(), keep)


def _foreign_dtype(specs: tuple[Any, ...]) -> str | None:
    return next((spec.dtype for spec in specs if spec and spec.dtype not in TYPE_IDS), None)


def _why_unavailable(request: opreg.Request) -> str | None:
    symbol = request.options["func"]
    for file in (symbol.file, *request.options["sources"]):
        check_white_list(file)
    if "loaded" in request.memo or not symbol.is_source:
        return _load(request).host.refusal()
    return why_no_compiler(request)


def _load(request: opreg.Request) -> _Loaded:
    """One library serves all shapes, until the op is loaded again."""
    symbol = request.options["func"]

    def load(path: Path) -> _Loaded:
        library = Library(path, lazy=not symbol.is_source)
        if shared := [Path(name) for name in job_of(request).located_libraries() if name[0] == "/" and ".so" in name]:
            check_loaded(shared)
        artifacts = {f"{symbol.file.stem}.so" if symbol.is_source else path.name: library.image}
        if symbol.is_source:
            artifacts["build.log"] = path.with_name("build.log").read_bytes()
        return _Loaded(
            Host(library, symbol.name, symbol.file, request.target == "gpu", request.options["glue"]), artifacts
        )

    if "loaded" not in request.memo:
        if not symbol.is_source:
            check_no_build_options(request)
        request.memo["loaded"] = compile_library(job_of(request), load) if symbol.is_source else load(symbol.file)
    loaded: _Loaded = request.memo["loaded"]
    return loaded
