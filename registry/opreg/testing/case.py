"""One call to test, in a form small enough to print and to type again."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from opreg.errors import ArgumentError, brief, suggest
from opreg.model.spec import TensorSpec

# The plainest come first.
DATA = ("normal", "ties", "wide", "special")
LARGE = "large"  # data with one 64-bit integer that 32 bits cannot hold; see large.py
STRIDES = ("dense", "stepped", "reversed", "transposed", "repeated")


class Case(NamedTuple):
    inputs: tuple[Any, ...]  # as a call takes them: a spec, a number, a list, None, or a list of specs
    attrs: Mapping[str, Any]
    outputs: int | None = None
    data: str = DATA[0]
    strides: str = STRIDES[0]
    seed: int = 0

    @property
    def specs(self) -> list[TensorSpec]:
        members = [member for value in self.inputs for member in (value if isinstance(value, list) else [value])]
        return [member for member in members if isinstance(member, TensorSpec)]

    @property
    def elements(self) -> int:
        return sum(math.prod(spec.shape or ()) for spec in self.specs)

    @property
    def complexity(self) -> tuple[int, ...]:
        """Of two failing cases, the lesser is shown."""
        sizes = [size for spec in self.specs for size in spec.shape or ()]
        return (
            self.elements,
            len(sizes),
            sum(sizes),
            len(self.specs),
            len(self.attrs),
            STRIDES.index(self.strides),
            (*DATA, LARGE).index(self.data),
        )

    def __str__(self) -> str:
        fields = {key: value for key, value in self._asdict().items() if value != self._field_defaults.get(key, {})}
        return json.dumps(fields, default=str)

    @staticmethod
    def parse(text: str) -> "Case":
        try:
            return Case.of(**json.loads(text))
        except (ValueError, TypeError, RecursionError) as error:
            raise ArgumentError(f"{brief(text)} is not a case as `opreg test` prints one: {error}") from None

    @staticmethod
    def of(inputs: Any = (), attrs: Any = (), **more: Any) -> "Case":
        """From plain data, in which a spec is its text."""
        case = Case(tuple(map(_with_specs, inputs)), dict(attrs), **more)
        for word, known in ((case.data, (*DATA, LARGE)), (case.strides, STRIDES)):
            if word not in known:
                raise ValueError(f"{brief(word)} is unknown{suggest(word, known)}")
        if not all(type(number) is int and number >= 0 for number in (case.seed, case.outputs or 0)):
            raise ValueError("seed and outputs are whole numbers")
        return case


def _with_specs(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_with_specs, value))
    return TensorSpec.parse(value) if isinstance(value, str) and "[" in value else value
