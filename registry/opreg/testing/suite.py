"""All the tests of one op."""

import gc
import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opreg.errors import ArgumentError, DefinitionError, Mistake
from opreg.model.arrays import numpy_dtype
from opreg.model.definition import Example, Impl
from opreg.model.spec import TensorSpec
from opreg.op import Op, pipeline_of
from opreg.stages.candidates import Candidate
from opreg.testing.campaign import Campaign, Tally
from opreg.testing.case import Case
from opreg.testing.data import make_call
from opreg.testing.examiner import Examiner
from opreg.testing.gradient import check_gradient, finest
from opreg.testing.reference import Reference, references
from opreg.testing.report import GRADIENT, Outcome, Settings, command_for
from opreg.testing.search import Search
from opreg.testing.space import Space, drawable
from opreg.testing.verdict import Stop, Verdict
from opreg.testing.worker import Worker

_MAX_ELEMENTS = 1 << 16  # in a drawn tensor
_MAX_GRADIENT_ELEMENTS = 1 << 10
_CASES = 100  # unless the settings say otherwise
_CASES_BUILT_ONCE = 300  # for an implementation that has a reference to meet, and needs no compiler for a case
_CASES_PER_GRADIENT = 3
_UNRULED = "no rule describes its inputs, so all have one shape, and are float32 unless a row says otherwise"
_ADVICE = "if the op is not meant for this input, say so in `requires`, or under `test` in `where` or `values`"

Check = Callable[[Case, Callable[[str], None]], Verdict]


class Suite:
    def __init__(self, op: Op, settings: Settings) -> None:
        self._op, self._pipeline, self._space = op, pipeline_of(op), Space(op.definition)
        self._settings = settings
        self._references = references(op.definition, self._pipeline)
        if any("bfloat16" in drawable(dtypes) for dtypes in op.definition.signature.types.values()):
            numpy_dtype("bfloat16")  # before any fork: its import costs a worker more than all of its cases

    def subjects(self) -> list[Candidate | None]:
        """The references first. None stands for the gradient."""
        backend, target = self._settings.backend, self._settings.target
        candidates = sorted(self._pipeline.candidates, key=lambda candidate: candidate.impl not in self._references)
        found: list[Candidate | None] = [
            c for c in candidates if backend in (None, c.impl.backend) and target in (None, c.home)
        ]
        wants_gradient = backend in (None, GRADIENT) and target in (None, "cpu")
        return [*found, None] if wants_gradient and self._pipeline.has_gradient else found

    def outcomes(self, subjects: list[Candidate | None]) -> Iterator[Outcome]:
        if not subjects:
            wanted = " ".join(filter(None, [self._settings.backend, self._settings.target]))
            note = "it has no such implementation" if wanted else "it has no implementation"
            yield Outcome(self._op.definition.label, wanted or "none", "skipped", note=note)
        for candidate in subjects:
            outcome = self._test_impl(candidate) if candidate else self._test_gradient()
            if candidate and outcome.finding:  # it is no measure for the others
                self._references = tuple(impl for impl in self._references if impl is not candidate.impl)
            yield outcome

    def _test_impl(self, candidate: Candidate) -> Outcome:
        impl, label = candidate.impl, self._op.definition.label
        if refusal := candidate.obstacle(candidate.home):
            return Outcome(label, impl.backend, "skipped", str(impl.location), note=refusal.reason)
        assert candidate.backend
        reference = Reference(self._pipeline, self._references) if self._references else None
        check = Examiner(self._space, self._pipeline, impl, reference)
        search = Search(self._space, impl, _MAX_ELEMENTS)
        compiles = candidate.backend.compiles_per_shape
        is_reference = self._references[:1] == (impl,)
        usual = _CASES if compiles or is_reference else _CASES_BUILT_ONCE
        tally = self._run(check, search, self._settings.cases or usual, compiles=compiles, large=not is_reference)
        notes = ["host emulation"] if candidate.backend.emulated else []
        if self._space.is_unruled:
            notes.append(_UNRULED)
        if tally.compared < tally.passed and not tally.finding:
            share = f" in {tally.passed - tally.compared} of them" if tally.compared else ""
            notes.append(f"no reference to compare values with{share}")
        return self._outcome(impl.backend, impl, tally, notes)

    def _test_gradient(self) -> Outcome:
        op = self._op.definition
        impls = self._references or op.impls
        if not impls:
            return Outcome(op.label, GRADIENT, "skipped", str(op.location), note="it has no implementation")
        check = partial(check_gradient, self._op, self._space, Reference(self._pipeline, impls))
        search = Search(self._space, finest(dict(impls[0].types)), _MAX_GRADIENT_ELEMENTS)
        cases = math.ceil((self._settings.cases or _CASES) / _CASES_PER_GRADIENT)
        return self._outcome(GRADIENT, None, self._run(check, search, cases, compiles=not op.grad), [])

    def _run(self, check: Check, search: Search, cases: int, *, compiles: bool, large: bool = False) -> Tally:
        campaign = Campaign(Worker(partial(_serve, check)), search, self._settings.timeout, compiles=compiles)
        if self._settings.case:
            return campaign.run([self._settings.case], 0, 0)
        examples = list(map(self._example, self._op.definition.test.examples))
        return campaign.run(examples, cases, self._settings.seed, large=large)

    def _example(self, example: Example) -> Case:
        try:
            case = Case.of(example.inputs, example.attrs)
            make_call(self._space, case)
        except (ArgumentError, ValueError) as error:
            raise DefinitionError([Mistake(example.location, f"this example is no call: {error}")]) from None
        return case

    def _outcome(self, backend: str, impl: Impl | None, tally: Tally, notes: list[str]) -> Outcome:
        label, location = self._op.definition.label, str((impl or self._op).location)
        if finding := tally.finding:
            note = "; ".join([*notes, _ADVICE] if finding.check == "error" else notes)
            command = command_for(self._op, backend, finding.case, self._settings)
            finding = finding._replace(inputs=self._inputs_text(finding.case))
            return Outcome(label, backend, "failed", location, tally.passed, note, finding, command)
        if tally.refusals:
            reason = tally.refusals.most_common(1)[0][0].partition("\n")[0]
            notes.append(f"{tally.refusals.total()} more not run, mostly as: {reason}" if tally.passed else reason)
        return Outcome(
            label, backend, "passed" if tally.passed else "skipped", location, tally.passed, "; ".join(notes)
        )

    def _inputs_text(self, case: Case) -> tuple[str, ...]:
        (_, ports, _), arrays = make_call(self._space, case)
        heads = [x is not None and f"{port.name}: {TensorSpec.of(x)} = " for port, x in zip(ports, arrays, strict=True)]
        return tuple(
            head + np.array2string(x, threshold=32, precision=6, prefix=head, max_line_width=116)
            for head, x in zip(heads, arrays, strict=True)
            if head
        )


def _serve(check: Check, case: Case, announce: Callable[[str], None]) -> Verdict:
    gc.freeze()  # so that a search for a kept input looks at this case's objects alone
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return check(case, announce)
        except Stop as stop:
            return stop.verdict
