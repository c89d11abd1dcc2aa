"""The AKG backend's hooks."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import opreg
from opreg_akg.binding import bind
from opreg_akg.prebuilt import Prebuilt, save
from opreg_akg.refusal import Refused, users_line
from opreg_akg.runtime import Compiler
from opreg_akg.tracing.trace import Trace, check_outputs, same_constants, trace
from opreg_aot.toolchain import NoCompiler, find_compiler

_SAMPLE_SIZE = 16  # stands for a size that `select` or `build` leaves open


def _factory_arguments(value: Any, _folder: Path) -> Any:
    return value if isinstance(value, list | tuple | Mapping) else [value]


_OPTIONS = {
    "func": opreg.Option("function", "a NumPy function or a hybrid kernel, as file.py:name or package.module:name"),
    "args": opreg.Option(
        "any", "a list or mapping; func is then a factory, called with them", resolve=_factory_arguments
    ),
    "composite": opreg.Option("str", "a composite .info or .json file, in place of func", resolve=opreg.existing_file),
    "prebuilt": opreg.Option("str", "a bundle's table of kernels; only a bundle sets it", resolve=opreg.existing_file),
}


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    unavailable = None if sys.platform == "linux" else "generated kernels run on Linux only"
    return opreg.Backend(
        "akg",
        ("cpu",),
        20,
        _OPTIONS,
        unavailable=unavailable,
        doc="Fused kernels, generated from NumPy",
        compiles_per_shape=True,
        drops_outputs=True,
    )


@opreg.hookimpl
def opreg_infer(request: opreg.Request) -> list[opreg.TensorSpec] | None:
    if request.is_static and not (_is_description(request) or _prebuilt(request)):
        with suppress(Refused):  # selection will say why
            return _trace(request).outputs
    return None


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> opreg.Refusal | None:
    if _is_description(request):
        return opreg.Refusal("no-kernel", "the record only describes a kernel, and names no `func`")
    if prebuilt := _prebuilt(request):
        return prebuilt.refusal(request)
    if not request.memo.get("has compiler"):
        try:
            request.memo["has compiler"] = find_compiler("C")
        except NoCompiler as error:
            return opreg.Refusal("unavailable", str(error))
    try:
        if traced := _trace_if_possible(request):
            _check_pure(request, traced)
    except Refused as refusal:
        refusal.place = refusal.place or users_line(refusal) or _where(request)
        return opreg.Refusal(refusal.code, str(refusal))
    return None


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    if prebuilt := _prebuilt(request):
        return bind(*prebuilt.entry(request), _stored(request), {})
    traced = _trace_if_possible(request)
    if traced is None:
        return opreg.Kernel.unrunnable("this kernel was built with open sizes", {})
    if request.is_static:
        check_outputs(request, traced.outputs)
    return _compiler(request).kernel(traced, _stored(request))


@opreg.hookimpl
def opreg_build_backward(request: opreg.Request, wrt: tuple[int, ...]) -> opreg.Kernel:
    from opreg_akg.gradient.reverse import backward_trace

    if _prebuilt(request):
        raise opreg.GradientError("a bundle holds no function to derive one from; name a backward op with `grad`")
    traced = _trace(request)
    check_outputs(request, traced.outputs)
    backward, cotangents = backward_trace(traced, wrt)
    return _compiler(request).kernel(backward, [*_stored(request), *cotangents])


@opreg.hookimpl
def opreg_save(requests: Sequence[opreg.Request], keep: Callable[[str, bytes], str]) -> opreg.Saved:
    prebuilt = _prebuilt(requests[0])
    built = {
        request.signature: prebuilt.entry(request)
        if prebuilt
        else _compiler(request).binding(_trace(request), len(request.inputs))
        for request in requests
    }
    return opreg.Saved({"prebuilt": save(built, keep)}, keeps_to_level=not prebuilt)


def _prebuilt(request: opreg.Request) -> Prebuilt | None:
    if "prebuilt" not in request.memo:
        request.memo["prebuilt"] = request.options["prebuilt"] and Prebuilt(request.options["prebuilt"])
    return request.memo["prebuilt"]  # type: ignore[no-any-return]


def _compiler(request: opreg.Request) -> Compiler:
    return request.memo.setdefault("compiler", Compiler(request.op.name))  # type: ignore[no-any-return]


def _is_description(request: opreg.Request) -> bool:
    return request.impl.signature is not None and not request.impl.options


def _stored(request: opreg.Request) -> list[opreg.TensorSpec | None]:
    def sizes(spec: opreg.TensorSpec) -> list[int]:
        return [size if type(size) is int else _SAMPLE_SIZE for size in spec.device_shape or ()]

    return [
        spec and (spec if spec.is_static and spec.format == "ND" else opreg.TensorSpec(spec.dtype, sizes(spec)))
        for spec in request.inputs
    ]


def _trace(request: opreg.Request) -> Trace:
    """The support check and the build get the same request, and share one trace."""
    asked, traced = request.memo.get("last trace", (None, None))
    if asked is not request:
        if bool(request.options["func"]) == bool(request.options["composite"]):
            raise opreg.BuildError(f"{request.impl.location}: the akg backend needs one of `func` and `composite`")
        request.memo["last trace"] = _, traced = request, trace(request, _stored(request))
    return traced  # type: ignore[no-any-return]


def _trace_if_possible(request: opreg.Request) -> Trace | None:
    """None if sizes are open, and the function does not work with a sample in their place."""
    if request.is_static:
        return _trace(request)
    if all(spec is None or spec.shape is not None for spec in request.inputs):
        with suppress(ValueError, IndexError, ArithmeticError, AssertionError):
            return _trace(request)
    return None


def _check_pure(request: opreg.Request, traced: Trace) -> None:
    """Random numbers or a clock would be frozen into the kernel. A second trace shows them."""
    if request.options["func"] and not same_constants(traced.graph, trace(request, _stored(request)).graph):
        raise Refused("impure", "two runs of the function differ, as with random numbers; pass them as an input")


def _where(request: opreg.Request) -> str:
    code = getattr(inspect.unwrap(request.memo["traced function"]), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else str(request.impl.location)
