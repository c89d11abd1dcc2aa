"""A backward pass that a backend derives from its own implementation. It is called as any op is, through plans."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from attrs import evolve

from opreg.calls.dispatch import Dispatcher
from opreg.calls.foreign import Callers
from opreg.errors import ArgumentError, GradientError, PluginError, SelectionError, blame, brief, plural
from opreg.gradients.tensors import Registered, check_wrt, input_ports, is_floating, zeros
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import DTYPES
from opreg.model.spec import TensorSpec, trusted_spec
from opreg.plugins.api import Kernel, Request
from opreg.plugins.loader import Plugin
from opreg.shapes.syntax import parse_type
from opreg.stages.arguments import Arguments, Narrowing
from opreg.stages.pipeline import Built, Pipeline
from opreg.stages.select import Choice

_COTANGENT = parse_type("cotangent[...]")


class Derived:
    takes_outputs = False  # what it needs of them is computed again, which costs less than reading them

    def __init__(self, registration: Registered, narrowing: Narrowing, wrt: tuple[int, ...]) -> None:
        op = self._op = registration.definition
        self._plugins, self._clock, self._narrowing = registration.plugins, registration.clock, narrowing
        self._wrt, self._is_single = wrt, len(wrt) == 1
        self._forward = registration.current_pipeline()
        self._calls: dict[tuple[int, int], Callable[..., Any]] = {}  # by the numbers of inputs and cotangents
        installed = self._plugins.of_kind("backends")
        backends = [installed[name] for name in dict.fromkeys(impl.backend for impl in op.impls) if name in installed]
        self._derivers = [plugin for plugin in backends if plugin.has("build_backward")]
        if not self._derivers:
            raise GradientError(
                f"{op.label} has no gradient: it names no backward op with `grad:`, "
                "and has no implementation on a backend that derives one"
            )

    def run(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any], attrs: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        counts = len(inputs), len(cotangents)
        result = (self._calls.get(counts) or self._dispatch(counts))(*inputs, *cotangents, **attrs)
        return (result,) if self._is_single else result

    def _dispatch(self, counts: tuple[int, int]) -> Callable[..., Any]:
        """To the dispatcher, the pass is an op with the same attributes and a plain input for each tensor."""
        ports = input_ports(self._op, counts[0])
        inputs = [evolve(port, variadic=False, optional=True) for port in ports[: counts[0]]]
        inputs += [Port(f"cotangent {at}", _COTANGENT, self._op.location, optional=True) for at in range(counts[1])]
        flat = evolve(self._op, signature=evolve(self._op.signature, inputs=tuple(inputs)))
        pipeline = Pipeline(flat, self._plugins, self._clock)
        build, install = partial(self._build, ports, counts[0]), partial(self._calls.__setitem__, counts)
        callers = Callers(self._plugins, self._refuse_framework)
        Dispatcher(pipeline, self._narrowing, pipeline.binder, build, install, callers).cool()
        return self._calls[counts]

    def _refuse_framework(self, bridge: Plugin) -> Any:
        raise GradientError(f"the derived gradient of {self._op.label} takes NumPy arrays, not those of {bridge.name}")

    def _build(self, ports: tuple[Port, ...], count: int, given: Arguments) -> Built:
        wrt, cotangents = self._wrt, given.inputs[count:]
        inputs = self._forward.binder.specs([*given.inputs[:count], *[None] * (len(ports) - count)], ports, given.attrs)
        check_wrt(self._op, wrt, ports, inputs)
        for at in wrt:
            if ports[at].name in self._op.signature.value_inputs:
                raise GradientError(f"{self._op.label} has no gradient for {ports[at].name}, whose value sets a shape")
        forward = Arguments(inputs, ports, given.attrs)
        plugin, narrowing, choice = self._select(forward)
        outputs = self._forward.infer(forward, narrowing)
        _check_cotangents(self._op, outputs, cotangents)

        # A cotangent also tells the sizes that the rule leaves open.
        stored = list(choice.request.outputs)
        used = [at for at, spec in enumerate(cotangents) if spec and is_floating(outputs[at])]
        for at in used:
            stored[at] = _with_shape(stored[at], cotangents[at])
        request = choice.request  # if it is the same, the backend still has its trace
        request = request if tuple(stored) == request.outputs else evolve(request, outputs=tuple(stored))
        kernel = self._adapt(self._ask(plugin, request), request, count, used, len(cotangents))

        # The plan converts a cotangent as it would the output, and a gradient as it would the input, but backwards.
        taken = [spec and (stored[at] if at in used else spec) for at, spec in enumerate(cotangents)]
        backward = evolve(
            request,
            inputs=(*request.inputs[:count], *taken),
            input_ports=given.ports,
            outputs=tuple(request.inputs[at] for at in wrt),
            output_ports=tuple(ports[at] for at in wrt),
        )
        return Built(kernel, evolve(choice, request=backward), tuple(filter(None, (inputs[at] for at in wrt))))

    def _select(self, arguments: Arguments) -> tuple[Plugin, Narrowing, Choice]:
        """Whichever backend and target run the forward pass, any implementation gives the same gradient."""
        reasons = []
        for plugin in self._derivers:
            targets, wanted = plugin.description.targets, self._narrowing.target
            narrowing = self._narrowing._replace(
                backend=plugin.name, target=wanted if wanted in targets else targets[0]
            )
            try:
                return plugin, narrowing, self._forward.select(arguments, narrowing)
            except SelectionError as error:
                reasons += [f"\n  {rejection}" for rejection in error.rejected if rejection.backend == plugin.name]
        raise GradientError(f"{self._op.label} has no gradient for {arguments}:{''.join(reasons)}")

    def _ask(self, plugin: Plugin, request: Request) -> Kernel:
        try:
            kernel = plugin.call("build_backward", self._op.label, request=request, wrt=self._wrt)
        except PluginError as error:
            if isinstance(error.__cause__, GradientError):
                raise GradientError(f"{self._op.label} has no gradient: {error.__cause__}") from None
            raise
        if kernel is None:
            raise GradientError(
                f"{self._op.label} has no gradient: {plugin.name} derives none for {request.impl.location}"
            )
        if not isinstance(kernel, Kernel):
            mistake = PluginError(f"it must return an opreg.Kernel or None, not {brief(kernel)}")
            raise blame(mistake, plugin.name, self._op.label, "build_backward")
        return kernel

    def _adapt(self, kernel: Kernel, request: Request, count: int, used: list[int], cotangents: int) -> Kernel:
        """From the tensors that the caller passes to those that the hook's kernel takes."""
        floating = [at for at, spec in enumerate(request.outputs) if is_floating(spec)]
        if count == len(request.inputs) and used == floating == list(range(cotangents)):
            return kernel
        # Each argument is picked from the given tensors, then these: None for an absent input, and zero cotangents.
        fixed = [None, *(zeros(self._op, request.outputs[at]) for at in floating if at not in used)]
        spare = iter(range(count + cotangents + 1, count + cotangents + len(fixed)))
        picks = [at if at < count else count + cotangents for at in range(len(request.inputs))]
        picks += [count + at if at in used else next(spare) for at in floating]
        return evolve(kernel, run=lambda *given: kernel.run(*map((*given, *fixed).__getitem__, picks)), fill=None)


def _check_cotangents(op: OpDef, outputs: Sequence[TensorSpec], cotangents: Sequence[TensorSpec | None]) -> None:
    if len(cotangents) != len(outputs):
        given = plural(len(cotangents), "cotangent")
        raise ArgumentError(f"{op.label} gives {plural(len(outputs), 'output')}, but its backward pass got {given}")
    for at, (output, cotangent) in enumerate(zip(outputs, cotangents, strict=True)):
        if DTYPES[output.dtype].kind == "c":
            raise GradientError(f"{op.label} has no gradient through its output {at}, which is {output}")
        fits = cotangent is None or (cotangent.dtype == output.dtype and output.admits(cotangent.shape or ()))
        if is_floating(output) and not fits:
            raise ArgumentError(f"{op.label}'s output {at} is {output}, but its cotangent is {cotangent}")


def _with_shape(stored: TensorSpec, cotangent: Any) -> TensorSpec:
    return trusted_spec(stored.dtype, cotangent.shape, stored.format, stored.layout_options)
