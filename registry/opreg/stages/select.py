"""Picks an implementation and a row. The reasons that it gives are the ones that it acted on."""

from collections.abc import Iterator, Sequence

from attrs import evolve, field, frozen

from opreg.errors import (
    DefinitionError,
    DtypeError,
    OpregError,
    PluginError,
    SelectionError,
    blame,
    brief,
    plural,
    suggest,
)
from opreg.model.definition import Impl, OpDef, RowPattern
from opreg.model.dtypes import Cast
from opreg.model.spec import TensorSpec
from opreg.plugins.api import Refusal, Request
from opreg.reading.nodes import Mistakes, Node
from opreg.reading.rows import read_rows
from opreg.stages.arguments import Arguments, Narrowing
from opreg.stages.candidates import Candidate, by_preference
from opreg.stages.fit import Conversion, Fit, fit_row, own_outputs, settled
from opreg.stages.infer import Output
from opreg.stages.winners import shape_class


@frozen
class Rejection:
    """Why an implementation was not chosen."""

    impl: Impl = field(repr=False)
    code: str
    reason: str

    @property
    def backend(self) -> str:
        return self.impl.backend

    def __str__(self) -> str:
        return f"{self.backend} [{self.code}]: {self.reason} ({self.impl.location})"


@frozen
class Choice:
    """The implementation that a call would run. `inputs` and `outputs` are the specs that its kernel sees."""

    impl: Impl = field(repr=False)
    target: str
    inputs: tuple[TensorSpec | None, ...]
    outputs: tuple[TensorSpec, ...]
    conversions: tuple[Conversion, ...]
    rejected: tuple[Rejection, ...]
    request: Request = field(repr=False, eq=False)
    emulated: bool = False
    won: str | None = None  # the shape class, if it was chosen as that class's recorded benchmark winner

    @property
    def backend(self) -> str:
        return self.impl.backend

    @property
    def place(self) -> str:
        """Where the kernel runs, in words."""
        return f"{self.backend}, target {self.target}" + " in host emulation" * self.emulated

    def __str__(self) -> str:
        request = self.request
        lines = [f"{request.op.label} runs on {self.place} ({self.impl.location})"]
        lines += [f"  chosen   as the recorded benchmark winner for {self.won}"] * bool(self.won)
        lines += [
            f"  input    {p.name}: {spec}" for p, spec in zip(request.input_ports, self.inputs, strict=True) if spec
        ]
        lines += [f"  output   {p.name}: {spec}" for p, spec in zip(request.output_ports, self.outputs, strict=False)]
        lines += [f"  converts {step}" for step in self.conversions]
        return "\n".join(lines + [f"  rejected {rejection}" for rejection in self.rejected])


class _Trial:
    """One candidate's way through one selection."""

    def __init__(self, candidate: Candidate, arguments: Arguments, outputs: Sequence[Output], asked: Narrowing) -> None:
        self.candidate, self._arguments, self._outputs = candidate, arguments, outputs
        self._target, self._wanted = asked.target, asked.outputs
        self.refusal: Refusal | None = None
        self.fits: list[Fit] | None = None

    def attempt(self, cast: Cast) -> tuple[Fit, Request] | None:
        return next(self.accepted(cast), None)

    def accepted(self, cast: Cast) -> Iterator[tuple[Fit, Request]]:
        """The rows that need just this cast and that the backend accepts, cheapest first. If none, see `refusal`."""
        if self.fits is None:
            self.fits = []
            self.refusal = self.candidate.obstacle(self._target) or self._take_own_ports()
            if self.refusal is None:
                self._fit_rows()
        for fit in self.fits:
            if fit.cast is cast and not fit.layout_problem:
                request = self._request(self._arguments._replace(inputs=fit.inputs), fit.outputs)
                self.refusal = self._ask_support(request)
                if self.refusal is None:
                    yield fit, request

    def _take_own_ports(self) -> Refusal | None:
        if self.candidate.impl.signature is None:
            if self._wanted and self.candidate.plugin.description.drops_outputs:
                unwanted = self._outputs[self._wanted :]
                if not any(output.port.variadic or output.port.inplace for output in unwanted):
                    self._outputs = self._outputs[: self._wanted]
            return None
        arguments, outputs = self.candidate.rebind(self._arguments), own_outputs(self.candidate.op, self._outputs)
        if isinstance(arguments, Refusal):
            return arguments
        if outputs is None:
            has = plural(len(self.candidate.op.outputs), "output")
            return Refusal("signature", f"it has {has}, and the op makes {len(self._outputs)}")
        self._arguments, self._outputs = arguments, outputs
        return None

    def _fit_rows(self) -> None:
        op, impl = self.candidate.op, self.candidate.impl
        answer = None
        if not impl.lists_formats or impl.facts.get("dynamic_format"):
            request = self._request(self._arguments, tuple(output.spec() for output in self._outputs))
            answer = self.candidate.ask("select_format", request)
        patterns = map(settled, impl.patterns) if answer is None else self._read_rows(answer)
        fits = [fit_row(op, pattern, self._arguments, self._outputs) for pattern in patterns if pattern is not None]
        self.fits = self._best_first(fits) if len(fits) > 1 else fits
        if fits:
            self.refusal = _misfit(self.fits[0])
            return
        reason = "the backend offers no row for these inputs"
        if answer is None and impl.patterns:
            reason += ": the record leaves its dtypes open, and no code fills them in"
        self.refusal = Refusal("layout", reason)

    def _best_first(self, fits: list[Fit]) -> list[Fit]:
        """By cost; then by the backend's own score; then as written."""
        if score := self.candidate.backend and self.candidate.backend.score_row:
            fits.sort(key=lambda fit: score(self._arguments.inputs, fit.inputs, fit.outputs), reverse=True)
        fits.sort(key=lambda fit: fit.cost)
        usable = (at for at, fit in enumerate(fits) if fit.cast is fits[0].cast and not fit.layout_problem)
        return [fits.pop(next(usable, 0)), *fits]

    def _read_rows(self, answer: object) -> tuple[RowPattern, ...]:
        op, impl = self.candidate.op, self.candidate.impl
        mistakes: Mistakes = []
        rows = read_rows(Node.at(impl.location, answer, mistakes), op.signature, impl.types)
        if mistakes:
            error = PluginError("; ".join(mistake.message for mistake in mistakes))
            raise blame(error, impl.backend, op.label, "select_format")
        return rows

    def _ask_support(self, request: Request) -> Refusal | None:
        answer = self.candidate.ask("check_supported", request)
        if answer is None or isinstance(answer, Refusal):
            return answer
        if isinstance(answer, str):
            return Refusal("unsupported", answer)
        error = PluginError(f"it must return None or the reason for refusing, not {brief(answer)}")
        raise blame(error, request.impl.backend, request.op.label, "check_supported")

    def _request(self, arguments: Arguments, outputs: tuple[TensorSpec | None, ...]) -> Request:
        return self.candidate.request(arguments, outputs, tuple(output.port for output in self._outputs), self._target)


def _misfit(nearest: Fit) -> Refusal | None:
    if nearest.cast is Cast.NONE:
        return Refusal("layout", nearest.layout_problem) if nearest.layout_problem else None
    cure = "no cast can reach it" if nearest.cast is Cast.IMPOSSIBLE else f'with casts="{nearest.cast}"'
    if nearest.cast is not Cast.IMPOSSIBLE:
        if nearest.layout_problem:
            return Refusal("layout", nearest.layout_problem)
        cure = f"casting {nearest.casts_text} would do, {cure}"
    return Refusal("dtype", f"no row has these dtypes; the nearest is {nearest.row_text}; {cure}")


class Selection:
    """One selection. Exact dtypes on any backend come before widening, and widening before other casts."""

    def __init__(
        self,
        op: OpDef,
        candidates: list[Candidate],
        arguments: Arguments,
        outputs: Sequence[Output],
        narrowing: Narrowing,
        fastest: Impl | None,
    ) -> None:
        self._fastest = fastest
        self._op, self._arguments, self._narrowing = op, arguments, narrowing
        self._trials = {candidate: _Trial(candidate, arguments, outputs, narrowing) for candidate in candidates}
        self._allowed = [candidate for candidate in candidates if narrowing.backend in (None, candidate.impl.backend)]

    def decide(self) -> tuple[Candidate, Choice]:
        """Looks no further than the winner, so the choice lists no rejections."""
        if found := next(self.choices(), None):
            return found
        raise self.failure()

    def choices(self) -> Iterator[tuple[Candidate, Choice]]:
        """Every row that would do, the best first."""
        narrowing = self._narrowing
        for cast in list(Cast)[: narrowing.casts + 1]:
            for candidate in by_preference(self._allowed, narrowing.target, self._fastest):
                for fit, request in self._trials[candidate].accepted(cast):
                    outputs = fit.outputs[: narrowing.outputs]
                    emulated = bool(candidate.backend and candidate.backend.emulated)
                    yield (
                        candidate,
                        Choice(
                            candidate.impl,
                            narrowing.target,
                            fit.inputs,
                            outputs,
                            fit.conversions,
                            (),
                            request,
                            emulated,
                        ),
                    )

    def explain(self) -> Choice:
        winner, choice = self.decide()
        rejected = tuple(self._rejection(other, winner) for other in self._trials if other is not winner)
        won = shape_class(self._arguments, choice.target) if winner.impl is self._fastest else None
        return evolve(choice, rejected=rejected, won=won)

    def failure(self, cause: DtypeError | None = None) -> SelectionError:
        label, backend = self._op.label, self._narrowing.backend
        rejected = [self._rejection(candidate, None) for candidate in self._trials]
        if cause:
            headline = str(cause)
        elif not self._trials:
            headline = f"{label} has no implementation"
        elif not self._allowed:
            headline = f"{label} has no {backend!r} implementation{suggest(backend, (r.backend for r in rejected))}"
        else:
            headline = f"{label}: no implementation fits {self._arguments} on {self._narrowing.target}"
        return SelectionError("\n".join([headline, *(f"  {rejection}" for rejection in rejected)]), rejected)

    def _rejection(self, candidate: Candidate, winner: Candidate | None) -> Rejection:
        impl, trial = candidate.impl, self._trials[candidate]
        if candidate not in self._allowed:
            return Rejection(impl, "excluded", f"the caller asked for {self._narrowing.backend}")
        try:
            accepted = next(filter(None, map(trial.attempt, list(Cast)[: self._narrowing.casts + 1])), None)
        except OpregError as error:  # it was not in the running, so its error stops nothing
            return Rejection(impl, "options" if isinstance(error, DefinitionError) else "error", str(error))
        if accepted is None:
            assert trial.refusal is not None
            return Rejection(impl, trial.refusal.code, trial.refusal.reason)
        if winner is None:
            return Rejection(impl, "dtype", "the op itself does not take these dtypes")
        return Rejection(
            impl, "outranked", _outranked(candidate, accepted[0], winner, self._trials[winner], self._fastest)
        )


def _outranked(loser: Candidate, fit: Fit, winner: Candidate, winning: _Trial, fastest: Impl | None) -> str:
    assert loser.backend and winner.backend
    name = winner.impl.backend
    if fit.cast > Cast.NONE and any(map(winning.attempt, list(Cast)[: fit.cast])):
        return f"it would cast {fit.casts_text}, and {name} fits more closely"
    if loser.impl.priority != winner.impl.priority:
        return f"its priority is {loser.impl.priority}, and that of {name} is {winner.impl.priority}"
    if winner.impl is fastest:
        return f"it fits too, but {name} is the recorded benchmark winner"
    if loser.backend.rank != winner.backend.rank:
        return f"it fits too, but {name} has the higher rank ({winner.backend.rank} against {loser.backend.rank})"
    return f"it fits too, but the one at {winner.impl.location} comes first"
