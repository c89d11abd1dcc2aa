"""The stages in order, for one version of one op's definition."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import evolve

from opreg.errors import DtypeError, PluginError, SelectionError, blame, brief
from opreg.model.definition import Impl, OpDef
from opreg.model.spec import TensorSpec
from opreg.plugins.api import Kernel, Request
from opreg.plugins.loader import Plugins
from opreg.stages.arguments import Arguments, Binder, Narrowing
from opreg.stages.candidates import Candidate, by_preference
from opreg.stages.infer import Inference, Output
from opreg.stages.memory import check_fits_in_memory
from opreg.stages.select import Choice, Selection
from opreg.stages.winners import Winners
from opreg.timings import Clock


class Built(NamedTuple):
    kernel: Kernel
    choice: Choice
    outputs: tuple[TensorSpec, ...]  # those that the caller gets, as the caller gets them

    @property
    def request(self) -> Request:
        return self.choice.request


def _with_input_count(kernel: Kernel, count: int) -> Kernel:
    """For a record that has fewer or more optional inputs than its op."""
    absent = (None,) * count
    return evolve(kernel, run=lambda *inputs: kernel.run(*(inputs + absent)[:count]), fill=None, native=None)


class Pipeline:
    def __init__(self, op: OpDef, plugins: Plugins, clock: Clock) -> None:
        self.op, self.clock = op, clock
        self.binder = Binder(op)
        self.inference = Inference(op)
        self.winners = Winners(op)
        self.is_inlined = False  # into another op's kernel, which a change to this one outdates
        self._plugins, self._impls = plugins, op.impls
        self._whole: Pipeline | None = None  # the one with all implementations, if this has only some

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [Candidate(self.op, impl, self._plugins) for impl in self._impls]

    @property
    def has_gradient(self) -> bool:
        """Whether the op names a backward op, or has a backend that may derive one."""
        return bool(self.op.grad) or any(c.backend and c.plugin.has("build_backward") for c in self.candidates)

    def of(self, impls: Sequence[Impl]) -> "Pipeline":
        """One that chooses among these implementations alone. The others still say what the outputs are."""
        pipeline = Pipeline(self.op, self._plugins, self.clock)
        pipeline._impls, pipeline._whole = tuple(impls), self
        return pipeline

    def infer(self, arguments: Arguments, narrowing: Narrowing) -> tuple[TensorSpec, ...]:
        outputs = self._ask_chosen_record(arguments, narrowing, self._outputs(arguments, narrowing))
        return self.inference.settled(outputs[: narrowing.outputs])

    def select(self, arguments: Arguments, narrowing: Narrowing) -> Choice:
        outputs = self._outputs_or_nearest_row(arguments, narrowing)
        with self.clock.stage("select"):
            choice = self._selection(arguments, outputs, narrowing).explain()
            if not choice.impl.signature or all(output.dtype for output in outputs):
                return choice
            # Any row would do for an open dtype, but a build asks the record, and must not differ from this.
            chosen = next(candidate for candidate in self.candidates if candidate.impl is choice.impl)
            outputs = self.inference.outputs(arguments, narrowing, [*self._advisers(narrowing), chosen])
            if all(own.dtype in (None, spec.dtype) for own, spec in zip(outputs, choice.outputs, strict=False)):
                return choice
            return self._selection(arguments, outputs, narrowing).explain()

    def build(self, arguments: Arguments, narrowing: Narrowing, *, to_run: bool = True) -> Built:
        outputs = self._ask_chosen_record(arguments, narrowing, self._outputs_or_nearest_row(arguments, narrowing))
        with self.clock.stage("select"):
            candidate, choice = self._selection(arguments, outputs, narrowing).decide()
        specs = self.inference.settled(outputs)
        if to_run:
            self.check_memory(choice)
        return self._build(candidate, choice, arguments, specs[: narrowing.outputs])

    def build_rows(self, arguments: Arguments, narrowing: Narrowing) -> list[Built]:
        """A kernel for each row that would do, not only for the best."""
        outputs = self._ask_chosen_record(arguments, narrowing, self._outputs_or_nearest_row(arguments, narrowing))
        selection = self._selection(arguments, outputs, narrowing)
        if not (choices := list(selection.choices())):
            raise selection.failure()
        specs = self.inference.settled(outputs)[: narrowing.outputs]
        self.check_memory(choices[0][1])
        return [self._build(candidate, choice, arguments, specs) for candidate, choice in choices]

    def _build(
        self, candidate: Candidate, choice: Choice, arguments: Arguments, specs: tuple[TensorSpec, ...]
    ) -> Built:
        kernel = candidate.ask("build", choice.request)
        if not isinstance(kernel, Kernel):
            error = PluginError(f"its opreg_build() must return an opreg.Kernel, not {brief(kernel)}")
            raise blame(error, choice.backend, self.op.label, "build")
        if len(choice.inputs) != len(arguments.inputs):
            kernel = _with_input_count(kernel, len(choice.inputs))
        return Built(kernel, choice, specs)

    def check_memory(self, choice: Choice) -> None:
        made = zip(choice.request.outputs, choice.request.output_ports, strict=True)
        allocated = [spec for spec, port in made if not port.inplace] + [step.target for step in choice.conversions]
        check_fits_in_memory(self.op.label, allocated)

    def _selection(self, arguments: Arguments, outputs: Sequence[Output], narrowing: Narrowing) -> Selection:
        fastest = self.winners.find(arguments, narrowing.target) if len(self.candidates) > 1 else None
        return Selection(self.op, self.candidates, arguments, outputs, narrowing, fastest)

    def _outputs(self, arguments: Arguments, narrowing: Narrowing) -> list[Output]:
        with self.clock.stage("infer"):
            return self.inference.outputs(arguments, narrowing, self._advisers(narrowing))

    def _advisers(self, narrowing: Narrowing) -> Iterator[Candidate]:
        """The backends to ask for what the rule leaves open: the one that the caller named goes first."""
        advisers = [candidate for candidate in (self._whole or self).candidates if candidate.impl.signature is None]
        named = [candidate for candidate in advisers if candidate.impl.backend == narrowing.backend]
        yield from by_preference(named, narrowing.target)
        yield from by_preference([other for other in advisers if other not in named], narrowing.target)

    def _ask_chosen_record(self, arguments: Arguments, narrowing: Narrowing, outputs: list[Output]) -> list[Output]:
        """Records disagree on an op's outputs, so only the one that selection takes may say what they are."""
        if all(output.is_settled for output in outputs) or not any(impl.signature for impl in self.op.impls):
            return outputs
        try:
            chosen, _ = self._selection(arguments, outputs, narrowing).decide()
        except SelectionError:
            return outputs
        return self.inference.outputs(arguments, narrowing, [*self._advisers(narrowing), chosen])

    def _outputs_or_nearest_row(self, arguments: Arguments, narrowing: Narrowing) -> list[Output]:
        try:
            return self._outputs(arguments, narrowing)
        except DtypeError as error:
            unknown = [Output(port, None, None) for port in self.op.outputs]
            raise self._selection(arguments, unknown, narrowing).failure(error) from None
