"""An op in a registry: ask it, build it, call it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from opreg.errors import ArgumentError, Location, PluginError, UnknownOpError, brief, suggest
from opreg.model.definition import Attr, Impl, OpDef, Port
from opreg.model.dtypes import Cast
from opreg.plugins.loader import Plugin, Plugins
from opreg.stages.arguments import Narrowing
from opreg.timings import Clock

if TYPE_CHECKING:
    from opreg.calls.dispatch import Dispatcher
    from opreg.calls.foreign import Callers
    from opreg.gradients import Backward
    from opreg.model.spec import TensorSpec
    from opreg.plugins.api import Kernel
    from opreg.stages.pipeline import Pipeline
    from opreg.stages.select import Choice

_CASTS = {str(cast): cast for cast in (Cast.NONE, Cast.WIDEN, Cast.ANY)}


class Registration:
    """One op's place in a registry. It lets every Op that was handed out follow later changes."""

    def __init__(self, definition: OpDef, plugins: Plugins, clock: Clock, lookup: Callable[[str], Op]) -> None:
        self.definition, self.plugins, self.clock = definition, plugins, clock
        self.lookup = lookup  # finds the registry's other ops
        self.pipeline: Pipeline | None = None  # made on first use: a query hands out ops by the thousand
        self.is_removed = False
        self.lock = threading.RLock()
        self._views: dict[Narrowing, Op] = {}

    def view(self, narrowing: Narrowing) -> Op:
        with self.lock:
            if narrowing not in self._views:
                self._views[narrowing] = Op(self, narrowing)
            return self._views[narrowing]

    def current_pipeline(self) -> Pipeline:
        if pipeline := self.pipeline:
            return pipeline
        with self.lock:
            if self.is_removed:
                raise UnknownOpError(f"{self.definition.qualified_name} has been removed from its registry")
            if self.pipeline is None:
                from opreg.stages.pipeline import Pipeline

                self.pipeline = Pipeline(self.definition, self.plugins, self.clock)
            return self.pipeline

    def update(self, definition: OpDef | None) -> None:
        """Forgets all plans. None means that the op is removed."""
        with self.lock:
            self.definition = definition or self.definition
            self.pipeline, self.is_removed = None, definition is None
            for view in self._views.values():
                view._dispatcher, view.__call__ = None, view._first_call
                view._backwards = {}

    def cool(self) -> None:
        with self.lock:
            for view in self._views.values():
                if view._dispatcher:
                    view._dispatcher.cool()


class Op:
    """Inputs go by position, with None for an absent one, and attributes by keyword. A call also takes `out=`."""

    # As a slot, __call__ can be this op's own warm function, with no method in between.
    __slots__ = ("__call__", "__weakref__", "_backwards", "_dispatcher", "_narrowed", "_narrowing", "_registration")
    __call__: Callable[..., Any]

    def __init__(self, registration: Registration, narrowing: Narrowing) -> None:
        self._registration, self._narrowing = registration, narrowing
        self._narrowed: dict[tuple[Any, ...], Op] = {}
        self._dispatcher: Dispatcher | None = None
        self._backwards: dict[tuple[int, ...], Backward] = {}
        self.__call__ = self._first_call

    @property
    def definition(self) -> OpDef:
        return self._registration.definition

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def namespace(self) -> str:
        return self.definition.namespace

    @property
    def qualified_name(self) -> str:
        return self.definition.qualified_name

    @property
    def doc(self) -> str:
        return self.definition.doc

    @property
    def location(self) -> Location:
        return self.definition.location

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.definition.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.definition.outputs

    @property
    def attrs(self) -> tuple[Attr, ...]:
        return self.definition.attrs

    @property
    def impls(self) -> tuple[Impl, ...]:
        return self.definition.impls

    def __repr__(self) -> str:
        return f"<op {self.qualified_name}{self.definition.signature}>"

    def using(
        self,
        *,
        backend: str | None = None,
        target: str | None = None,
        casts: str | None = None,
        outputs: int | None = None,
    ) -> Op:
        """The same op, narrowed for all that follows. `casts` is "none", "widen" or "any"."""
        try:
            return self._narrowed[backend, target, casts, outputs]
        except (KeyError, TypeError):
            narrowed = self._registration.view(_narrow(self._narrowing, backend, target, casts, outputs))
        self._narrowed[backend, target, casts, outputs] = narrowed
        return narrowed

    def infer(self, /, *inputs: Any, **attrs: Any) -> tuple[TensorSpec, ...]:
        """The outputs' specs. Each input is a spec, its text, or an array."""
        pipeline = self._registration.pipeline or self._registration.current_pipeline()
        arguments = pipeline.binder.bind(inputs, attrs)
        specs = pipeline.inference.quick(arguments, self._narrowing) if pipeline.clock.timings is None else None
        return pipeline.infer(arguments, self._narrowing) if specs is None else specs

    def select(self, /, *inputs: Any, **attrs: Any) -> Choice:
        """The implementation that a call would run, and why each of the others would not."""
        pipeline = self._registration.current_pipeline()
        return pipeline.select(pipeline.binder.bind(inputs, attrs), self._narrowing)

    def build(self, /, *inputs: Any, **attrs: Any) -> Kernel:
        """The kernel for these inputs and attributes. Call it with arrays, as the op itself."""
        from opreg.calls.prebuilt import prebuild

        pipeline = self._registration.current_pipeline()
        return prebuild(pipeline, pipeline.binder.bind(inputs, attrs), self._narrowing, self._callers())

    def backward(self, wrt: tuple[int, ...]) -> Backward:
        """What gives the gradients of the input tensors at these positions."""
        if wrt not in self._backwards:
            from opreg.gradients import Backward

            self._backwards[wrt] = Backward(self._registration, self._narrowing, wrt)
        return self._backwards[wrt]

    def export(self, framework: str) -> Any:
        """The op as a callable of "torch", "jax" or "mindspore"."""
        bridges = self._registration.plugins.of_kind("bridges")
        if not isinstance(framework, str) or framework.lower() not in bridges:
            raise ArgumentError(f"there is no bridge to {brief(framework)}{suggest(framework, bridges)}")
        if find_spec(framework.lower()) is None:
            raise PluginError(
                f"{self.definition.label} cannot be exported: the package {framework.lower()} is not installed"
            )
        return self._ask_bridge(bridges[framework.lower()], "export")

    def render(self, format: str) -> str:
        """The definition as text in a format such as "op-info". `Registry.convert` also says what that loses."""
        from opreg.writing.convert import write

        return write([self.definition], format, self._registration.plugins, None)

    def _ask_bridge(self, bridge: Plugin, stage: str) -> Any:
        answer = bridge.call(stage, self.definition.label, op=self)
        if answer is None:
            raise bridge.error or PluginError(f"the {bridge.name} bridge has no opreg_{stage}()")
        return answer

    def _callers(self) -> Callers:
        from opreg.calls.foreign import Callers

        return Callers(self._registration.plugins, partial(self._ask_bridge, stage="caller"), self.backward)

    def _first_call(self, /, *inputs: Any, **keywords: Any) -> Any:
        from opreg.calls.dispatch import Dispatcher

        def install(call: Callable[..., Any]) -> None:
            with self._registration.lock:
                if self._registration.pipeline is pipeline:  # else the definition has changed since
                    self.__call__ = call

        with self._registration.lock:
            pipeline = self._registration.current_pipeline()
            if self._dispatcher is None:
                build = partial(pipeline.build, narrowing=self._narrowing)
                self._dispatcher = Dispatcher(
                    pipeline, self._narrowing, pipeline.binder, build, install, self._callers()
                )
                self._dispatcher.cool()
            dispatcher = self._dispatcher
        return dispatcher.call(*inputs, **keywords)


# What the layers above need of an op, and its users do not.


def pipeline_of(op: Op) -> Pipeline:
    return op._registration.current_pipeline()


def narrowing_of(op: Op) -> Narrowing:
    return op._narrowing


def with_only(op: Op, impl: Impl) -> Op:
    """The op with one implementation to choose from. It does not follow later changes."""
    own = op._registration
    registration = Registration(own.definition, own.plugins, own.clock, own.lookup)
    registration.pipeline = own.current_pipeline().of([impl])
    return registration.view(op._narrowing)


def forget_plans(op: Op) -> None:
    op._registration.update(op.definition)


def _narrow(narrowing: Narrowing, backend: Any, target: Any, casts: Any, outputs: Any) -> Narrowing:
    for name, value in (("backend", backend), ("target", target), ("casts", casts)):
        if not isinstance(value, str | None):
            raise ArgumentError(f"{name} must be a name, not {brief(value)}")
    if casts is not None and casts.lower() not in _CASTS:
        raise ArgumentError(f"casts cannot be {brief(casts)}{suggest(casts, _CASTS)}")
    if outputs is not None and (not hasattr(outputs, "__index__") or outputs < 0):
        raise ArgumentError(f"outputs must be a count, not {brief(outputs)}")
    return Narrowing(
        narrowing.backend if backend is None else backend.lower(),
        narrowing.target if target is None else target.lower(),
        narrowing.casts if casts is None else _CASTS[casts.lower()],
        narrowing.outputs if outputs is None else int(outputs),
    )
