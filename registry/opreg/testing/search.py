"""Draws a case that meets the rule.

Free draws seldom meet a convolution's. So Hypothesis draws what it likes, and a seeded walk then changes whichever
choices the rule complains of, keeping each change that gets at least as far. That walk favours defaults and empty
results, which meet any rule, so a second one then wins back what was lost.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from random import Random
from typing import Any

from opreg.model.definition import Attr, Impl, Port
from opreg.model.dtypes import DTYPES, FAMILIES
from opreg.model.spec import TensorSpec
from opreg.testing.case import DATA, STRIDES, Case
from opreg.testing.draws import Draws
from opreg.testing.space import MAX_MEMBERS, Choices, Fit, Space, Unfit, drawable, dtypes_by_row

_MAX_MOVES = 400
_PATIENCE = 60  # moves without progress, after which one that loses ground is kept too
_MAX_RETRIES = 80  # for each variable, in the second walk
_SIZES = ("size", "shape")


class Search:
    """For one implementation's rows, or else for these dtypes by type variable."""

    def __init__(self, space: Space, rows: Impl | Mapping[str, tuple[str, ...]], max_elements: int) -> None:
        self._space, self._op, self._max_elements = space, space.op, max_elements
        self._rows = dtypes_by_row(space.op, rows) if isinstance(rows, Impl) else [rows]
        self._origins: dict[str, tuple[Choices, dict[str, str]]] = {}
        self.obstacle = "no row has dtypes that an array can have"  # why the latest draw gave no case

    def draw(self, random: Random) -> Case | None:
        draws = Draws(random)
        dtypes = self._dtypes(draws, draws.among(self._rows or [{}]))
        if dtypes is None:
            return None
        choices: Choices = {}
        for name in self._space.variables:
            choices[name] = self._choose(name, Draws(random, choices.values()), dtypes, None)
        self._make_extreme(draws, choices)
        data, strides = draws.among((DATA[0], *DATA, DATA[-1])), draws.among((STRIDES[0],) * 3 + STRIDES)
        seed = draws.between(0, 999)
        walk = Random(seed)
        try:
            choices, fit = self._enrich(*self._repair(choices, dtypes, walk), choices, dtypes, walk)
        except Unfit as unfit:
            self.obstacle = f"no drawn case meets the rule ({unfit.reason}); add `examples` under `test`"
            return None
        return self._case(choices, dtypes, Case((), {}, fit.outputs, data, strides, seed))

    def simpler(self, case: Case) -> Iterator[Case]:
        """Cases that are one step simpler than a drawn one. Hypothesis stops short of them: its walk goes elsewhere."""
        if (origin := self._origins.get(_key(case))) is None:
            return
        choices, dtypes = origin
        yield from (case._replace(strides=STRIDES[0]), case._replace(data=DATA[0]))
        for name, (kind, owner) in self._space.variables.items():
            options = [owner.default] if kind == "attr" and not owner.required else []
            if kind in _SIZES or (kind == "count" and choices[name] > (not owner.optional)):
                options = _less(choices[name])
            for trial in (choices | {name: option} for option in options if option != choices[name]):
                with suppress(Unfit):
                    outputs = self._space.check(trial, self._max_elements).outputs
                    yield self._case(trial, dtypes, case._replace(outputs=outputs))

    def _case(self, choices: Choices, dtypes: dict[str, str], rest: Case) -> Case:
        attrs = {a.name: choices[a.name] for a in self._op.attrs if a.required or choices[a.name] != a.default}
        case = rest._replace(inputs=self._inputs(choices, dtypes), attrs=attrs)
        self._origins[_key(case)] = choices, dtypes
        return case

    def _dtypes(self, draws: Draws, row: Mapping[str, tuple[str, ...]]) -> dict[str, str] | None:
        options = dict(self._op.signature.types)
        options |= {
            a.name: a.choices or tuple(a.codes.values()) or FAMILIES["real"]
            for a in self._op.attrs
            if a.type == "dtype"
        }
        chosen = {}
        for name, dtypes in options.items():
            narrowed = drawable(tuple(dtype for dtype in dtypes if dtype in row.get(name, dtypes)))
            if not narrowed:
                return None
            is_unstated = self._space.is_unruled and set(dtypes) >= set(FAMILIES["any"])
            chosen[name] = draws.among(narrowed[:1] if is_unstated else narrowed)
        return chosen

    def _choose(self, name: str, draws: Draws, dtypes: Mapping[str, str], old: Any) -> Any:
        kind, owner = self._space.variables[name]
        match kind:
            case "size":
                return draws.size() if old is None else draws.size_near(old)
            case "shape":
                return draws.shape() if old is None else draws.shape_near(old)
            case "count":
                return draws.between(not owner.optional, MAX_MEMBERS if owner.variadic else 1)
            case "content":
                return _content(owner, dtypes.get(owner.type.dtype, owner.type.dtype), draws, old)
            case "attr":
                return self._attribute(owner, dtypes, draws, old)
        return draws.between(1, MAX_MEMBERS)

    def _attribute(self, attr: Attr, dtypes: Mapping[str, str], draws: Draws, old: Any) -> Any:
        if not attr.required and not draws.one_in(2) and (attr.type != "dtype" or attr.default is None):
            return attr.default
        if attr.type == "dtype":
            return dtypes[attr.name]
        shown = [
            own.attrs[attr.name] for own in self._op.test.examples if attr.type == "str" and attr.name in own.attrs
        ]
        if options := attr.choices or tuple(attr.codes.values()) or shown:
            return draws.among(options)
        return draws.value(attr.type, attr.default if old is None else old)

    def _make_extreme(self, draws: Draws, choices: Choices) -> None:
        """Now and then, one size is 0, or large enough for threads and tiles."""
        names = [name for name, (kind, _) in self._space.variables.items() if kind in _SIZES]
        if names and draws.one_in(4):
            name, size = draws.among(names), draws.large_size(self._max_elements) if draws.one_in(2) else 0
            if isinstance(old := choices[name], tuple):
                at = draws.between(0, max(len(old) - 1, 0))
                choices[name] = (*old[:at], size, *old[at + 1 :])
            else:
                choices[name] = size

    def _repair(self, choices: Choices, dtypes: Mapping[str, str], random: Random) -> tuple[Choices, Fit]:
        trial, best, stalled = choices, Unfit(-2, (), ""), 0
        for _ in range(_MAX_MOVES):
            try:
                return trial, self._space.check(trial, self._max_elements)
            except Unfit as unfit:
                stalled = 0 if unfit.step > best.step else stalled + 1
                if unfit.step >= best.step or stalled > _PATIENCE:
                    choices, best, stalled = trial, unfit, stalled % (_PATIENCE + 1)
            draws, trial = Draws(random, choices.values()), dict(choices)
            blamed = [
                cause for name in best.names for cause in self._space.causes.get(name, [name]) if cause in choices
            ]
            for _ in range(draws.among((1, 1, 2)) if choices else 0):
                name = draws.among(blamed if blamed and not draws.one_in(8) else list(choices))
                if best.bounds and name == best.names[0]:
                    trial[name] = draws.within(*best.bounds, choices[name])
                else:
                    trial[name] = self._choose(name, draws, dtypes, choices[name])
        raise best

    def _enrich(
        self, choices: Choices, fit: Fit, wished: Choices, dtypes: Mapping[str, str], random: Random
    ) -> tuple[Choices, Fit]:
        """Gives a value again to each attribute that was drawn with one, and elements to the outputs."""
        variables = self._space.variables.items()
        attrs = {name: attr for name, (kind, attr) in variables if kind == "attr"}
        lost = [name for name, attr in attrs.items() if _is_set(attr, wished[name]) > _is_set(attr, choices[name])]
        contents = [name for name, (kind, _) in variables if kind == "content"]
        for name in [*lost, *contents]:
            draws = Draws(random, choices.values())
            for _ in range(_MAX_RETRIES if name in lost or (fit.is_hollow and not draws.one_in(8)) else 0):
                trial = choices | {name: self._choose(name, draws, dtypes, choices[name])}
                if name in contents or _is_set(attrs[name], trial[name]):
                    with suppress(Unfit):
                        if not (new := self._space.check(trial, self._max_elements)).is_hollow:
                            choices, fit = trial, new
                            break
        return choices, fit

    def _inputs(self, choices: Choices, dtypes: Mapping[str, str]) -> tuple[Any, ...]:
        inputs: list[Any] = []
        for port, shape in zip(self._op.inputs, self._space.shapes(choices), strict=True):
            dtype = dtypes.get(port.type.dtype, port.type.dtype)
            if port.variadic:
                inputs.append([TensorSpec(dtype, member) for member in shape])
            else:
                inputs.append(None if shape is None else TensorSpec(dtype, shape, value=choices.get(f"{port.name}=")))
        return tuple(inputs)


def _key(case: Case) -> str:
    return str(Case(case.inputs, case.attrs))


def _less(value: Any) -> list[Any]:
    if not isinstance(value, tuple):
        return sorted({value // 8, value // 2, value * 3 // 4, value * 7 // 8, max(value - 1, 0)} - {0} or {0})
    fewer = [value[:at] + value[at + 1 :] for at in range(len(value))]
    merged = [(math.prod(value),)] if len(value) > 1 else []
    return fewer + merged + [(*value[:at], less, *value[at + 1 :]) for at, n in enumerate(value) for less in _less(n)]


def _is_set(attr: Attr, value: Any) -> bool:
    return value not in (None, ()) and (attr.required or value != attr.default)


def _content(port: Port, dtype: str, draws: Draws, old: Any) -> Any:
    items, kind = port.type.items, DTYPES[dtype].kind
    is_scalar = not items or (len(items) == 1 and items[0].starred and not draws.one_in(2))
    type_ = {"b": "bool", "f": "float", "c": "float", "s": "str"}.get(kind, "int")
    value = draws.value(type_) if is_scalar else draws.value(f"list[{type_}]", old if isinstance(old, tuple) else None)
    if type_ != "int":
        return value
    top = 2 ** DTYPES[dtype].digits - 1
    held = [min(max(item, 0 if kind == "u" else -top), top) for item in ([value] if is_scalar else value)]
    return held[0] if is_scalar else tuple(held)
