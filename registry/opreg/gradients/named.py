"""A backward pass through the op that a definition names with `grad:`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opreg.calls.plan import as_outputs
from opreg.errors import ArgumentError, GradientError
from opreg.gradients.tensors import Registered, check_wrt, flat_ports, input_ports, is_floating, zeros
from opreg.gradients.wiring import Role, find_backward, wire
from opreg.model.definition import Port
from opreg.model.dtypes import Cast
from opreg.model.spec import TensorSpec
from opreg.stages.arguments import Narrowing


class _Route(NamedTuple):
    """The wiring, for a number of tensors. It picks from the inputs, outputs and cotangents, laid end to end."""

    inputs: tuple[Port, ...]  # of the forward op, per tensor
    outputs: tuple[Port, ...]
    picks: list[int | list[int]]  # per input of the backward op
    needed: list[int]  # the outputs and cotangents that it cannot do without
    ignored: list[int]  # the cotangents that it does not take
    results: list[int]  # per position in `wrt`: where its gradient is
    call: Any


class Named:
    def __init__(self, registration: Registered, narrowing: Narrowing, wrt: tuple[int, ...]) -> None:
        op = self._op = registration.definition
        self._lookup, self._narrowing, self._wrt = registration.lookup, narrowing, wrt
        is_counted = any(port.variadic for port in op.outputs)
        self._forward = registration.view(narrowing if is_counted else narrowing._replace(outputs=None))
        self._binder = registration.current_pipeline().binder
        self._floating: set[Any] = set()  # the dtypes that have passed `check_wrt`
        self._connect()
        if not any(port.variadic for port in op.inputs):  # else a position's port depends on the call
            for port in (op.inputs[at] for at in wrt if at < len(op.inputs)):
                if Role("gradient", port) not in self._wiring.outputs:
                    raise self._error(f"gives no gradient for {port.name}")

    def _connect(self) -> None:
        self._backward = find_backward(self._op, self._lookup)
        self._wiring = wire(self._op, self._backward.definition)
        self._routes: dict[tuple[int, int], _Route] = {}
        self._wired = self._backward.definition

    @property
    def takes_outputs(self) -> bool:
        if self._backward.definition is not self._wired:
            self._connect()
        return any(role.kind == "output" for role in self._wiring.inputs)

    def run(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any], attrs: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        if self._backward.definition is not self._wired:
            self._connect()
        counts = len(inputs), len(cotangents)
        route = self._routes.get(counts) or self._routes.setdefault(counts, self._route(*counts))
        for at in self._wrt:
            if at >= len(inputs) or getattr(inputs[at], "dtype", None) not in self._floating:
                check_wrt(self._op, [at], route.inputs, [_spec(x) if i == at else None for i, x in enumerate(inputs)])
                self._floating.add(inputs[at].dtype)
        tensors = [*inputs, *(outputs if len(outputs) == len(cotangents) else [None] * len(cotangents)), *cotangents]
        tensors += [None] * (len(route.outputs) - len(cotangents) + 1)  # the last stands for whatever is left out
        attrs = self._binder.attrs(attrs)
        for at in route.needed:
            if tensors[at] is None:
                tensors[at] = self._missing(route, inputs, attrs, at - len(inputs) - len(cotangents))
        for at in route.ignored:
            if cotangents[at] is not None and cotangents[at].any():
                raise self._error(
                    f"takes no cotangent for {route.outputs[at].name}, so no gradient can pass through it"
                )
        results = route.call(
            *[tensors[pick] if isinstance(pick, int) else [tensors[at] for at in pick] for pick in route.picks],
            **{name: attrs[own] for name, own in self._wiring.attrs.items() if attrs[own] is not None},
        )
        results = as_outputs(results)
        gradients = tuple([results[at] for at in route.results])
        if self._narrowing.casts is not Cast.NONE:  # an input may have been cast on the way in
            gradients = tuple(map(_cast_back, gradients, [inputs[at] for at in self._wrt]))
        for at, gradient in zip(self._wrt, gradients):  # noqa: B905 (a keyword is slow)
            if gradient.dtype != inputs[at].dtype or gradient.shape != inputs[at].shape:
                raise self._error(f"gave {_spec(gradient)} for {route.inputs[at].name}, which is {_spec(inputs[at])}")
        return gradients

    def _route(self, inputs: int, cotangents: int) -> _Route:
        wiring, backward = self._wiring, self._backward.definition
        ins, outs = input_ports(self._op, inputs), flat_ports(self._op, self._op.outputs, cotangents, "output")

        def places(role: Role) -> list[int]:
            own = [at for at, port in enumerate(ins if role.kind == "input" else outs) if port is role.port]
            if role.kind == "cotangent":
                return [inputs + cotangents + at for at in own]
            first, count = (0, inputs) if role.kind == "input" else (inputs, cotangents)
            return [first + at if at < count else -1 for at in own]

        pairs = list(zip(wiring.inputs, backward.inputs, strict=True))
        made = [at for role in wiring.outputs for at, port in enumerate(ins) if port is role.port]
        for at in self._wrt:
            if at < inputs and at not in made:
                raise self._error(f"gives no gradient for {ins[at].name}")
        call = self._backward.using(
            target=self._narrowing.target,
            casts=str(self._narrowing.casts),
            outputs=len(made) if any(port.variadic for port in backward.outputs) else None,
        )
        return _Route(
            ins,
            outs,
            picks=[places(role) if port.variadic else places(role)[0] for role, port in pairs],
            needed=[at for role, port in pairs if role.kind != "input" and not port.optional for at in places(role)],
            ignored=[at for at in range(cotangents) if Role("cotangent", outs[at]) not in wiring.inputs],
            results=[made.index(at) for at in self._wrt if at < inputs],
            call=call,
        )

    def _missing(self, route: _Route, inputs: Sequence[Any], attrs: Mapping[str, Any], cotangent: int) -> Any:
        if cotangent < 0:
            raise ArgumentError(f"the backward pass of {self._op.label} takes its outputs too; see `takes_outputs`")
        return zeros(self._op, self._forward.infer(*inputs, **attrs)[cotangent])

    def _error(self, message: str) -> GradientError:
        return GradientError(f"{self._backward.definition.label}, the backward op of {self._op.label}, {message}")


def _cast_back(gradient: Any, source: Any) -> Any:
    is_cast = gradient.dtype != source.dtype and is_floating(_spec(gradient))
    return gradient.astype(source.dtype) if is_cast else gradient


def _spec(tensor: Any) -> TensorSpec | None:
    return None if tensor is None else TensorSpec.of(tensor)
