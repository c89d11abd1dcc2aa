"""The kernel that `op.build` returns: a call whose specs and attributes were fixed ahead."""

from collections.abc import Callable
from typing import Any

from attrs import evolve

from opreg.calls.dispatch import Dispatcher
from opreg.calls.foreign import Callers
from opreg.calls.warm import keywords_key
from opreg.errors import ArgumentError
from opreg.plugins.api import Kernel
from opreg.shapes.dims import Dim
from opreg.stages.arguments import Arguments, Narrowing
from opreg.stages.pipeline import Built, Pipeline


class _Prebuilt:
    __slots__ = ("__call__",)
    __call__: Callable[..., Any]


def prebuild(pipeline: Pipeline, arguments: Arguments, narrowing: Narrowing, callers: Callers) -> Kernel:
    built = pipeline.build(arguments, narrowing, to_run=False)
    narrowing = narrowing._replace(backend=built.choice.backend)
    binder = pipeline.binder.with_defaults(arguments.attrs)

    def check(called: Arguments) -> None:
        pairs, names = zip(arguments.inputs, called.inputs, strict=True), dict[Dim, int]()
        if called.ports != arguments.ports or not all(_covers(spec, real, names) for spec, real in pairs):
            raise ArgumentError(f"this {pipeline.op.label} kernel was built for {arguments}, but was given {called}")
        if keywords_key(called.attrs) != keywords_key(arguments.attrs):
            raise ArgumentError(f"this {pipeline.op.label} kernel was built for the attributes {dict(arguments.attrs)}")

    def call_op(caller: Callable[..., Any], /, *inputs: Any, out: Any = None, **keywords: Any) -> Any:
        """A framework's tensors go to the op itself, which is what the framework can trace and differentiate."""
        check(binder.bind(inputs, keywords))
        return caller(*inputs, out=out, **arguments.attrs)

    def build_for_call(called: Arguments) -> Built:
        check(called)
        if called.inputs != arguments.inputs:  # sizes or values were left open
            return pipeline.build(called, narrowing)
        pipeline.check_memory(built.choice)
        return built

    run, callers = _Prebuilt(), callers.through(call_op)
    Dispatcher(pipeline, narrowing, binder, build_for_call, lambda call: setattr(run, "__call__", call), callers).cool()
    is_whole_call = not built.choice.conversions and len(built.outputs) == len(built.request.outputs)
    native = built.kernel.native if is_whole_call else None
    cannot_run = built.kernel.cannot_run if built.request.is_static else None  # else a call builds another
    return evolve(built.kernel, run=run, fill=None, exact=False, updates=(), native=native, cannot_run=cannot_run)


def _covers(spec: Any, real: Any, names: dict[Dim, int]) -> bool:
    if spec is None or real is None:
        return spec is real
    named = [(dim, size) for dim, size in zip(spec.shape or (), real.shape, strict=False) if isinstance(dim, Dim)]
    return (
        spec.dtype == real.dtype
        and spec.value in (None, real.value)
        and spec.admits(real.shape)
        and all(names.setdefault(*pair) == pair[1] for pair in named)
    )
