"""Works out the outputs: from the op's rule, then its function, then a backend's hook."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from opreg.errors import ArgumentError, InferError, OpregError, PluginError, UnsettledError, blame, brief, plural
from opreg.model.definition import OpDef, Port
from opreg.model.dtypes import Cast, dtype_name
from opreg.model.ports import by_port
from opreg.model.spec import TensorSpec, as_shape, trusted_spec
from opreg.plugins.functions import load_function
from opreg.shapes.dims import ANY_SHAPE, Shape, show
from opreg.shapes.logic import Contradiction, Learned, agree_shapes
from opreg.stages.arguments import Arguments, Narrowing
from opreg.stages.candidates import Candidate
from opreg.stages.dtypes import allowed_dtypes, output_dtypes

_MAX_DTYPE_COMBINATIONS = 256  # remembered per op
_NONE: dict[str, Any] = {}


class Output(NamedTuple):
    """What is known so far of one output tensor."""

    port: Port
    dtype: str | None
    shape: Shape | None  # ANY_SHAPE is an answer, "the rank is unknown"; None is no answer

    @property
    def is_settled(self) -> bool:
        return self.dtype is not None and self.shape is not None

    def spec(self, dtype: str | None = None) -> TensorSpec | None:
        dtype = dtype or self.dtype
        return trusted_spec(dtype, None if self.shape is ANY_SHAPE else self.shape) if dtype else None


class Inference:
    """Inference for one op."""

    def __init__(self, op: OpDef) -> None:
        self._op = op
        self._dtypes: dict[tuple[Any, ...], tuple[str | None, ...]] = {}
        self._dtype_attrs = [attr.name for attr in op.attrs if attr.type == "dtype"]
        self._has_variadic = any(port.variadic for port in op.signature.ports)
        self._reads = bool(op.signature.value_inputs)
        self._fixed_outputs = sum(not port.variadic for port in op.outputs)
        self._rule_is_all = op.infer is None and not any(port.type.is_open or port.inplace for port in op.outputs)

    def quick(self, arguments: Arguments, narrowing: Narrowing) -> tuple[TensorSpec, ...] | None:
        """The specs, for the common op whose rule says everything; otherwise None."""
        if not self._rule_is_all or self._has_variadic or narrowing.outputs is not None:
            return None
        shapes, dtypes = self._apply_rule(arguments, narrowing.casts, None)
        specs = []
        for dtype, shape in zip(dtypes, shapes):  # noqa: B905 (a keyword would cost a tenth of the time)
            if dtype is None:
                return None
            specs.append(trusted_spec(dtype, None if shape is ANY_SHAPE else shape))
        return tuple(specs)

    def outputs(self, arguments: Arguments, narrowing: Narrowing, backends: Iterable[Candidate]) -> list[Output]:
        """All that the op makes. `backends` is consumed only as far as something is left open."""
        op = self._op
        count = None if narrowing.outputs is None else max(narrowing.outputs - self._fixed_outputs, 0)
        if count is None and op.is_derived:
            count = 1  # no record counts a variadic output, and one tensor is enough to select by
        outputs = []
        for port, shape, dtype in zip(op.outputs, *self._apply_rule(arguments, narrowing.casts, count), strict=True):
            shapes = shape if port.variadic else [shape]
            outputs += [Output(port, dtype, None if port.type.is_open else shape) for shape in shapes]
        self._check_count(narrowing.outputs, outputs)
        for at, output in enumerate(outputs):
            if output.port.inplace:
                source = arguments.inputs[[port.name for port in arguments.ports].index(output.port.inplace)]
                outputs[at] = self._merge(output, source, f"{output.port.inplace}, which it overwrites,", arguments)
        if op.infer:
            outputs = self._merge_all(outputs, self._call_function(arguments), "its infer function", arguments)
        if all(output.is_settled for output in outputs):
            return outputs
        for candidate in backends:
            if candidate.obstacle(narrowing.target) is None and candidate.plugin.has("infer"):
                if not isinstance(own := candidate.rebind(arguments), Arguments):
                    continue
                specs, ports = tuple(output.spec() for output in outputs), tuple(output.port for output in outputs)
                answer = candidate.ask("infer", candidate.request(own, specs, ports, narrowing.target))
                outputs = self._merge_all(outputs, answer, f"the {candidate.impl.backend} backend", arguments)
                if all(output.is_settled for output in outputs):
                    break
        return outputs

    def settled(self, outputs: Iterable[Output]) -> tuple[TensorSpec, ...]:
        specs = []
        for output in outputs:
            if (spec := output.spec()) is None or output.shape is None:
                raise UnsettledError(
                    f"{self._op.label}: nothing gives the {'shape' if spec else 'dtype'} of {output.port.name}: "
                    "not its rule, not an `infer:` function, and not a backend that can run here"
                    + self._what_to_add(output)
                )
            specs.append(spec)
        return tuple(specs)

    def _what_to_add(self, output: Output) -> str:
        if not self._op.is_derived:
            return ""
        cure = "; a YAML definition of the same name can give it a rule"
        if output.dtype:
            return cure
        dtypes = allowed_dtypes(self._op, output.port, {})
        cure += f', such as its `inputs` with `outputs: {{{output.port.name}: "DTYPE[...]"}}`'
        cure += f", where DTYPE is {' or '.join(dtypes)}" * all(dtypes)
        return cure + "".join(f"; or the attribute {name} may name the dtype" for name in self._dtype_attrs[:1])

    def _apply_rule(
        self, arguments: Arguments, casts: Cast, count: int | None
    ) -> tuple[tuple[Any, ...], tuple[str | None, ...]]:
        inputs, ports, attrs = arguments
        shapes: list[Any] = []
        key: list[Any] = [casts]
        for spec in inputs:
            shapes.append(spec and (ANY_SHAPE if spec.shape is None else spec.shape))
            key.append(spec and spec.dtype)
        for name in self._dtype_attrs:
            key.append(attrs[name])
        if self._has_variadic:
            shapes = by_port(self._op.inputs, ports, shapes)
            key += [port.name for port in ports]
        dtypes = self._dtypes.get(tuple(key))
        if dtypes is None:
            dtypes = output_dtypes(self._op, ports, key[1 : len(inputs) + 1], attrs, casts)
            if len(self._dtypes) < _MAX_DTYPE_COMBINATIONS:
                self._dtypes[tuple(key)] = dtypes
        values = {p.name: spec.value for p, spec in zip(ports, inputs, strict=True) if spec} if self._reads else _NONE
        try:
            return self._op.signature.rule(shapes, attrs, count, values), dtypes
        except Contradiction as error:
            raise InferError(f"{self._op.label}: {error}. Inputs: {arguments}") from None

    def _check_count(self, wanted: int | None, outputs: list[Output]) -> None:
        least = sum(not (output.port.optional or output.port.variadic) for output in outputs)
        if wanted is not None and not least <= wanted <= len(outputs):
            has = plural(least, "output") if least == len(outputs) else f"{least} to {len(outputs)} outputs"
            raise ArgumentError(f"{self._op.label} has {has}, but {wanted} were asked for")

    @cached_property
    def _function(self) -> Callable[..., Any]:
        assert self._op.infer is not None
        return load_function(self._op.infer)

    def _call_function(self, arguments: Arguments) -> Any:
        try:
            return self._function(*arguments.inputs, **arguments.attrs)
        except (Exception, SystemExit) as error:
            blamed = blame(error, "its infer function", self._op.label, "infer")
            raise blamed from blamed.__cause__

    def _merge_all(self, outputs: list[Output], answer: Any, source: str, arguments: Arguments) -> list[Output]:
        if answer is None:
            return outputs
        answers = answer if isinstance(answer, list | tuple) else [answer]
        if len(outputs) == 1 and (len(answers) != 1 or _is_size(answers[0])):
            answers = [answer]  # one shape, not a list of answers
        if len(answers) != len(outputs):
            has = plural(len(outputs), "output")
            raise InferError(f"{self._op.label} has {has}, but {source} gave {len(answers)}: {brief(answer)}")
        return [self._merge(output, one, source, arguments) for output, one in zip(outputs, answers, strict=True)]

    def _merge(self, output: Output, answer: Any, source: str, arguments: Arguments) -> Output:
        """Adds what `source` says to what is known. They must not disagree."""
        port, label = output.port, self._op.label
        try:
            dtype, shape = _read_answer(answer)
        except (ValueError, OpregError) as error:
            raise blame(PluginError(f"its answer for {port.name} is wrong: {error}"), source, label, "infer") from None
        allowed = (output.dtype,) if output.dtype else allowed_dtypes(self._op, port, arguments.attrs)
        if dtype and dtype not in allowed:
            raise InferError(f"{label}: {source} makes {port.name} {dtype}, but it must be {' or '.join(allowed)}")
        if shape is not None and output.shape is not None:
            try:
                shape = agree_shapes(output.shape, shape)
            except Learned:
                shape = output.shape  # they agree for some sizes; real ones will tell
            except Contradiction:
                raise InferError(
                    f"{label}: {source} makes {port.name} {show(shape)}, but the rule makes it {show(output.shape)}. "
                    f"Inputs: {arguments}"
                ) from None
        return Output(port, dtype or output.dtype, output.shape if shape is None else shape)


def _is_size(value: Any) -> bool:
    return not (value is None or isinstance(value, list | tuple | str | type | TensorSpec) or hasattr(value, "kind"))


def _read_answer(answer: Any) -> tuple[str | None, Shape | None]:
    """A spec or its text, a shape alone, a dtype alone, or None."""
    if answer is None:
        return None, None
    if isinstance(answer, list | tuple):
        return None, as_shape(answer)
    if isinstance(answer, TensorSpec) or (isinstance(answer, str) and "[" in answer):
        spec = TensorSpec.of(answer)
        return spec.dtype, ANY_SHAPE if spec.shape is None else spec.shape
    return dtype_name(answer), None
