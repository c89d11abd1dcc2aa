"""The plan cache, and the long way that a call takes when the warm function cannot serve it."""

import operator
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg.calls.arrays import as_arrays, spec_of
from opreg.calls.foreign import Callers
from opreg.calls.plan import Plan
from opreg.calls.warm import NO_KEY, NUMBERS, Form, inputs_key, is_plain, keywords_key, warm_call_factory
from opreg.errors import ArgumentError, SelectionError
from opreg.model.definition import Port
from opreg.stages.arguments import Arguments, Binder, Narrowing
from opreg.stages.pipeline import Built, Pipeline
from opreg.stages.select import Choice

MAX_PLANS = 1024  # per op and narrowing; the oldest go first
_MAX_WARM_INPUTS = 64


class Dispatcher:
    """Runs calls. It looks the plan up by dtypes, shapes and attributes; only a miss goes through the stages."""

    def __init__(
        self,
        pipeline: Pipeline,
        narrowing: Narrowing,
        binder: Binder,
        build: Callable[[Arguments], Built],
        install: Callable[[Callable[..., Any]], None],
        callers: Callers,
    ) -> None:
        """`install` is handed the function that best suits calls like the latest one."""
        self._pipeline, self._narrowing = pipeline, narrowing
        self._op, self._clock = pipeline.op, pipeline.clock
        self._binder, self._build, self._install = binder, build, install
        self._callers, self._reads = callers, self._op.signature.value_inputs
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._warmed_for: tuple[Form, int, tuple[int, ...]] | None = None
        self._lock = threading.Lock()
        # With several variadic ports, the tensors alone do not tell which port each belongs to.
        self._keys_ports = sum(port.variadic for port in self._op.inputs) > 1

    def cool(self) -> None:
        """Sends calls the long way, which is where runs are timed."""
        self._warmed_for = None
        self._install(self.call)

    def call(self, /, *given: Any, out: Any = None, **keywords: Any) -> Any:
        if given and (caller := self._callers.by_type.get(type(given[0]))):
            return caller(*given, out=out, **keywords)
        values, ports = self._binder.flatten(given)
        read = tuple(at for at, port in enumerate(ports) if port.name in self._reads) if self._reads else ()
        ready = all(_is_ready(value) or (at in read and _is_list(value)) for at, value in enumerate(values))
        if not ready:
            for tracer in (value for value in values if hasattr(type(value), "__opreg_inline__")):
                select = partial(self._choice_on, given, keywords)
                return tracer.__opreg_inline__(self._op.label, values, select, out, self._callers.backward)
            if caller := self._callers.find(values):
                return caller(*given, out=out, **keywords)
        inputs = values if ready else as_arrays(self._op, values, ports, self._binder.attrs(keywords))
        plan = self._plan(inputs, ports, read, keywords)
        if ready and self._clock.timings is None:
            self._warm_up(given, inputs, read)
        with self._clock.stage("run", plan.backend):
            return plan.call(inputs, out) if ready else self._call_with_copies(plan, values, inputs, out)

    def _choice_on(self, given: Sequence[Any], keywords: Mapping[str, Any], backend: str) -> Choice | None:
        """For a backend that is tracing the caller, and wants this op's own function."""
        self._pipeline.is_inlined = True
        if self._narrowing.backend not in (None, backend):
            return None
        try:
            return self._pipeline.select(self._binder.bind(given, keywords), self._narrowing._replace(backend=backend))
        except SelectionError:
            return None

    def _plan(
        self, inputs: Sequence[Any], ports: tuple[Port, ...], read: tuple[int, ...], keywords: Mapping[str, Any]
    ) -> Plan:
        attrs_key = keywords_key(keywords) if keywords else None
        if attrs_key is NO_KEY:
            attrs_key = keywords_key(self._binder.attrs(keywords))
        key = (*inputs_key(inputs, read), attrs_key, *([port.name for port in ports] if self._keys_ports else ()))
        if plan := self._plans.get(key):
            return plan
        attrs = self._binder.attrs(keywords)
        specs = self._binder.specs([x if at in read else spec_of(x) for at, x in enumerate(inputs)], ports, attrs)
        literals = {at: spec for at, spec in enumerate(specs) if spec and type(inputs[at]) is not np.ndarray}
        plan = Plan(self._build(Arguments(specs, ports, attrs)), literals)
        with self._lock:
            while len(self._plans) >= MAX_PLANS:
                del self._plans[next(iter(self._plans))]
            return self._plans.setdefault(key, plan)

    def _warm_up(self, given: Sequence[Any], inputs: Sequence[Any], read: tuple[int, ...]) -> None:
        form = tuple(map(type, inputs)), len(given), read
        if form == self._warmed_for or self._keys_ports or not len(given) <= len(inputs) <= _MAX_WARM_INPUTS:
            return
        if all(map(operator.is_, given, inputs)):  # no list was unpacked
            self._warmed_for = form
            self._install(warm_call_factory(*form)(self._plans, self.call))

    def _call_with_copies(self, plan: Plan, values: Sequence[Any], arrays: Sequence[Any], out: Any) -> Any:
        """An in-place op must reach the caller's own array, even where a copy had to stand in for it."""
        for at in plan.written:
            if not isinstance(values[at], np.ndarray) or not values[at].flags.writeable:
                raise ArgumentError(f"{self._op.label} overwrites its input {at + 1}, which must be a writable array")
        result = plan.call(arrays, out)
        for at in plan.written:
            if not values[at].dtype.isnative:
                np.copyto(values[at], arrays[at])
        callers = {id(arrays[at]): values[at] for at in plan.written}
        return (
            tuple(callers.get(id(y), y) for y in result)
            if isinstance(result, tuple)
            else callers.get(id(result), result)
        )


def _is_ready(value: Any) -> bool:
    return value.dtype.isnative if type(value) is np.ndarray else value is None or type(value) in NUMBERS


def _is_list(value: Any) -> bool:
    return type(value) in (list, tuple) and is_plain(value)
