"""Tests one implementation, or one gradient: its examples, then drawn cases, shrinking the first that fails."""

import math
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import closing
from itertools import product
from random import Random
from typing import NamedTuple

from opreg.testing.case import DATA, LARGE, STRIDES, Case
from opreg.testing.large import large_cases
from opreg.testing.report import Finding
from opreg.testing.search import Search
from opreg.testing.verdict import Verdict
from opreg.testing.worker import Died, Worker

_BUILD_SECONDS = 300
_SHRINK_SECONDS = 5  # for Hypothesis, and as many for the last steps
_SHRINK_PATIENCE = 40  # while a hang is shrunk, a run gets this part of the time limit
_CASES_PER_BUILD = 10


class Tally(NamedTuple):
    passed: int
    compared: int
    refusals: Counter[str]
    finding: Finding | None


class Campaign:
    def __init__(self, worker: Worker, search: Search, timeout: float, *, compiles: bool) -> None:
        """`compiles` says that each new set of shapes costs a run of the compiler."""
        self._worker, self._search, self._timeout, self._compiles = worker, search, timeout, compiles
        self._verdicts: dict[str, Verdict] = {}
        self._compared: list[Case] = []
        self._findings: list[Finding] = []
        self._deadline = math.inf
        self._covered: set[Hashable] = set()
        self._builds = 0

    def run(self, examples: Sequence[Case], draws: int, seed: int, *, large: bool = False) -> Tally:
        """`large` also runs some of the cases with a large integer."""
        with closing(self._worker):
            if not any(self._fails(case) for case in examples) and draws:
                self._draw_and_shrink(draws, seed)
            if large and not self._findings:
                self._try_large()
            finding = self._smallest() if self._findings else None
        verdicts = self._verdicts.values()
        refusals = Counter(verdict.message for verdict in verdicts if verdict.kind == "refused")
        if not verdicts:
            refusals[self._search.obstacle] = 1
        passed = sum(verdict.kind == "passed" for verdict in verdicts)
        return Tally(passed, sum(verdict.compared for verdict in verdicts), refusals, finding)

    def _draw_and_shrink(self, draws: int, seed: int) -> None:
        from opreg.testing.shrinking import draw_and_shrink  # Hypothesis is slow to import, and a batch needs none

        def fails(random: Random) -> bool:
            case = self._search.draw(random)
            return bool(case and any(map(self._fails, self._worth_running(case, max(draws // _CASES_PER_BUILD, 1)))))

        draw_and_shrink(fails, draws, seed, lambda: time.monotonic() > self._deadline)

    def _try_large(self) -> None:
        for case in large_cases(self._compared):
            if self._fails(case):
                return
            if self._verdicts[str(case)].kind == "refused":  # and so, most likely, are the others
                del self._verdicts[str(case)]
                return

    def _worth_running(self, case: Case, budget: int) -> list[Case]:
        """Where builds are dear, only cases that bring something new get one, and each then runs on all data."""
        if self._findings or not self._compiles:
            return [case]
        traits = _traits(case)
        new = traits - self._covered
        brings_dtype = any(trait[0] == "dtype" for trait in new) and case.elements > 1 and self._builds < 2 * budget
        if not (brings_dtype or (len(new) > 1 and self._builds < budget)):
            return []
        self._covered |= traits if case.elements > 1 else {trait for trait in traits if trait[0] != "dtype"}
        self._builds += 1
        ways = [*product(DATA, STRIDES[:1]), (DATA[-1], STRIDES[1 + self._builds % (len(STRIDES) - 1)])]
        return [case._replace(data=data, strides=own, seed=seed) for seed, (data, own) in enumerate(ways, case.seed)]

    def _fails(self, case: Case) -> bool:
        if str(case) not in self._verdicts:
            is_shrinking_hang = bool(self._findings) and self._findings[0].check == "hang"
            verdict = self._ask(case, self._timeout / (_SHRINK_PATIENCE if is_shrinking_hang else 1))
            if case.data == LARGE and verdict.is_finding and verdict.kind != "values":
                verdict = Verdict("refused", verdict.message)  # a kernel may reject such a number, or count up to it
            self._verdicts[str(case)] = verdict
            if verdict.compared:
                self._compared.append(case)
            if verdict.is_finding:
                self._findings.append(Finding(verdict.kind, verdict.message, case))
                self._deadline = min(self._deadline, time.monotonic() + _SHRINK_SECONDS)
        return self._verdicts[str(case)].is_finding

    def _ask(self, case: Case, timeout: float) -> Verdict:
        limits = {"build": _BUILD_SECONDS, "reference": self._timeout, "run": timeout}
        answer: Verdict | str = "build"  # the worker names each stage that it begins
        self._worker.send(case)
        try:
            while isinstance(answer, str):
                answer = self._worker.receive(limits[answer])
        except Died as died:
            place = {"build": "while it was built, ", "reference": "in the reference, "}.get(str(answer), "")
            return Verdict("hang" if died.hung else "crash", f"{place}{died}")
        if answer.kind in ("overrun", "leak"):
            self._worker.close()  # what it did may reach the next case
        return answer

    def _least(self) -> Finding:
        return min(self._findings, key=lambda finding: finding.case.complexity)

    def _smallest(self) -> Finding:
        deadline, case = time.monotonic() + _SHRINK_SECONDS, None
        while case is not self._least().case:
            case = self._least().case
            for simpler in self._search.simpler(case):
                if time.monotonic() > deadline or (simpler.complexity < case.complexity and self._fails(simpler)):
                    break
        found, least = self._findings[0], self._least()
        if least.check == "hang" and least is not found:  # it had less time, so it may only be slow
            verdict = self._ask(least.case, self._timeout)
            return least._replace(message=verdict.message) if verdict.kind == "hang" else found
        return least


def _traits(case: Case) -> set[tuple[Hashable, ...]]:
    traits: set[tuple[Hashable, ...]] = {("size", case.elements.bit_length() // 3), ("outputs", case.outputs)}
    traits |= {("given", at, value is None) for at, value in enumerate(case.inputs)}
    traits |= {
        ("attr", name, str(value) if isinstance(value, str | int) else None) for name, value in case.attrs.items()
    }
    traits |= {("dtype", value) for value in case.attrs.values() if isinstance(value, str)}
    for spec in case.specs:
        traits |= {
            ("dtype", spec.dtype),
            ("rank", len(spec.shape or ())),
            ("tail", min((spec.shape or (0,))[-1] // 16, 2)),
        }
    return traits
