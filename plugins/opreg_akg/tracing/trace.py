"""Runs an implementation's function on stand-ins, and gives the graph that it makes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_akg.gradient.calls import with_named_gradient
from opreg_akg.ir.graph import Graph, Node, ordered
from opreg_akg.refusal import Refused, users_line
from opreg_akg.tracing import functions, reductions, scans  # noqa: F401 (importing them registers them with Tensor)
from opreg_akg.tracing.complex import PART_DTYPES, Complex
from opreg_akg.tracing.namespace import with_traced_numpy
from opreg_akg.tracing.operands import WEAK, name_of, node_of
from opreg_akg.tracing.tensor import Tensor, tensor


class Trace(NamedTuple):
    """After the op's own outputs, the graph has one for each input in `updates`."""

    graph: Graph
    outputs: list[opreg.TensorSpec]
    updates: tuple[int, ...]  # inputs that the function writes, though no output says so


def function_of(request: opreg.Request) -> Callable[..., Any]:
    """What an akg or pyfunc implementation runs, as a function of the inputs alone."""
    if "traced function" not in request.memo:
        request.memo["traced function"] = _load(request.options)
    return request.bind(request.memo["traced function"])


def _load(options: Mapping[str, Any]) -> Callable[..., Any]:
    if options.get("composite"):
        from opreg_akg.composite.evaluate import load_composite

        return load_composite(options["composite"])
    function, arguments = opreg.load_function(options["func"]), options.get("args")
    if arguments is None:
        return function
    made = function(**arguments) if isinstance(arguments, Mapping) else function(*arguments)
    if not callable(made):
        raise opreg.BuildError(f"with `args`, func must return the function, but it gave {made!r}")
    return made  # type: ignore[no-any-return]


def trace(request: opreg.Request, specs: Sequence[opreg.TensorSpec | None]) -> Trace:
    """Raises Refused."""
    try:
        return _trace(function_of(request), request, specs)
    except Refused as refusal:
        second = with_traced_numpy(request.memo["traced function"]) if refusal.code == "unknown-call" else None
        if second is None:
            raise
    return _trace(request.bind(second), request, specs)


def _trace(function: Callable[..., Any], request: opreg.Request, specs: Sequence[opreg.TensorSpec | None]) -> Trace:
    nodes = [_input(at, spec) if spec else None for at, spec in enumerate(specs)]
    memory = [Tensor(node, is_array=True) if node else None for node in nodes]
    given = [
        Complex(own[..., 0], own[..., 1]) if spec and spec.dtype in PART_DTYPES else own  # type: ignore[index]
        for spec, own in zip(specs, memory, strict=True)
    ]
    given = _with_known_values(request, given)
    try:
        results = _results(request, function(*given), given)
    except (TypeError, AttributeError, OverflowError) as error:  # most often, code that takes only a real array
        raise Refused("unknown-call", f"this cannot be traced: {error}", users_line(error)) from None
    outputs = [node_of(np.stack(result.parts, -1) if isinstance(result, Complex) else result) for result in results]
    overwrites = {at: source for at, source in request.overwritten.items() if at < len(outputs)}
    updates = [
        at
        for at, own in enumerate(memory)
        if own is not None and own.node is not nodes[at] and at not in overwrites.values()
    ]
    overwrites |= dict(enumerate(updates, len(outputs)))
    outputs += [node_of(memory[at]) for at in updates]
    return Trace(
        Graph(nodes, outputs, overwrites, ordered(outputs)), list(map(opreg.TensorSpec.of, results)), tuple(updates)
    )


def _with_known_values(request: opreg.Request, inputs: Sequence[Any]) -> list[Any]:
    """An input that the rule reads is a real array, since there is a kernel for each of its values."""
    written = request.overwritten.values()
    return [
        own if spec is None or spec.value is None or at in written else _constant(spec)
        for at, (spec, own) in enumerate(zip(request.inputs, inputs, strict=True))
    ]


def _constant(spec: opreg.TensorSpec) -> Any:
    return np.array(spec.value, opreg.numpy_dtype(spec.dtype)).reshape(spec.shape or ())


def _input(position: int, spec: opreg.TensorSpec) -> Node:
    shape = spec.shape or ()
    if spec.dtype in PART_DTYPES:
        return Node("input", (), (*shape, 2), PART_DTYPES[spec.dtype], position)
    return Node("input", (), shape, name_of(opreg.numpy_dtype(spec.dtype)), position)


def _results(request: opreg.Request, returned: Any, inputs: Sequence[Any]) -> list[Any]:
    if returned is None and len(request.overwritten) == len(request.outputs):
        return [inputs[at] for at in request.overwritten.values()]
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(results) != len(request.outputs) or any(result is None for result in results):
        raise opreg.KernelError(f"the op has {len(request.outputs)} outputs, but the function gave {returned!r}")
    return [
        result if isinstance(result, Complex) else tensor(result, spec.dtype if spec and type(result) in WEAK else None)
        for result, spec in zip(results, request.outputs, strict=True)
    ]


def check_outputs(request: opreg.Request, made: Sequence[opreg.TensorSpec]) -> None:
    for port, ruled, spec in zip(request.output_ports, request.outputs, made, strict=True):
        stored = opreg.TensorSpec(ruled.dtype, ruled.device_shape)
        if spec.dtype != stored.dtype or not stored.admits(spec.shape or ()):
            raise opreg.KernelError(f"the rule makes {port.name} {stored}, but the function gives {spec}")


def same_constants(first: Graph, second: Graph) -> bool:
    def fact(node: Node) -> Any:
        if node.op == "array":
            return node.data.tobytes()
        return repr(node.data) if node.op in ("scalar", "map", "view") else node.op

    return list(map(fact, first.nodes)) == list(map(fact, second.nodes))


def inline(
    name: str, inputs: Sequence[Any], select: Callable[[str], opreg.Choice | None], out: Any, backward: Any
) -> Any:
    """A call to another op from traced code. Its own function is traced in place, so the two fuse."""
    choice = select("akg") or select("pyfunc")
    if choice is None or choice.request.options.get("prebuilt") or choice.conversions or out is not None:
        raise Refused("unknown-call", f"{name} has no akg or pyfunc implementation that takes this call as it is")
    request = choice.request
    given = [
        value if value is None or isinstance(value, Complex) else tensor(value, spec.dtype)
        for value, spec in zip(inputs, request.inputs, strict=True)
    ]
    before = [Tensor(value.node) if isinstance(value, Tensor) else value for value in given]
    results = _results(request, function_of(request)(*_with_known_values(request, given)), given)
    check_outputs(request, list(map(opreg.TensorSpec.of, results)))
    results = [result if isinstance(result, Complex) else Tensor(result.node) for result in results]
    if request.op.grad:
        results[: len(choice.outputs)] = with_named_gradient(
            backward, before, results[: len(choice.outputs)], request.attrs
        )
    for at, source in request.overwritten.items():
        given[source][...] = results[at]  # type: ignore[index]
        results[at] = given[source]
    results = results[: len(choice.outputs)]
    return results[0] if len(results) == 1 else tuple(results) or None
