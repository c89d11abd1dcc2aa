"""From what was asked to distinct tasks, each for one op at one signature."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import product
from random import Random
from typing import Any, NamedTuple

from opreg.batch.model import Build, Result
from opreg.errors import ArgumentError, OpregError, brief
from opreg.model.definition import Impl
from opreg.model.spec import TensorSpec, signature_text
from opreg.op import Op, narrowing_of, pipeline_of
from opreg.stages.arguments import Arguments
from opreg.testing.search import Search
from opreg.testing.space import Space, drawable, dtypes_by_row

MAX_ROWS = 4096  # of one implementation, for `every_row`
PER_SHAPE = "it is built per shape, so give its inputs, with every size and each value that the rule reads"
_SAMPLE_ELEMENTS = 256
_SAMPLE_DRAWS = 16


class Task(NamedTuple):
    op: Op
    arguments: Arguments
    impl: Impl | None = None  # None: whichever selection takes

    @property
    def signature(self) -> str:
        return signature_text(self.arguments.inputs, self.arguments.attrs)

    @property
    def key(self) -> Hashable:
        return self.op, self.signature, self.arguments.ports, id(self.impl)


def tasks_of(builds: Iterable[Any], lookup: Callable[[str], Op]) -> tuple[list[Op], list[Task | Result]]:
    """The ops, and their tasks. What cannot even be asked is a Result already."""
    ops: dict[Op, None] = {}
    found: dict[Hashable, Task | Result] = {}
    for build in map(_as_build, builds):
        try:
            op = build.op if isinstance(build.op, Op) else lookup(build.op)
            ops[op] = None
            for entry in _expanded(op, build):
                found.setdefault(entry.key if isinstance(entry, Task) else str(entry), entry)
        except OpregError as error:
            name = build.op.definition.label if isinstance(build.op, Op) else build.op
            result = Result(name, ", ".join(map(brief, build.inputs or ())), "failed", error=error)
            found.setdefault(str(result), result)
    return list(ops), list(found.values())


def _as_build(given: Any) -> Build:
    if isinstance(given, Op | str):
        return Build(given)
    if isinstance(given, list | tuple) and given:
        return Build(given[0], given[1:] or None)
    if not isinstance(given, Build):
        raise ArgumentError(f"expected an opreg.Build, or an op with its inputs, not {brief(given)}")
    return given


def _expanded(op: Op, build: Build) -> Iterator[Task | Result]:
    pipeline, narrowing = pipeline_of(op), narrowing_of(op)
    arguments = None if build.inputs is None and op.inputs else pipeline.binder.bind(build.inputs or (), build.attrs)
    if arguments and not build.every_row:
        yield Task(op, arguments)
        return

    def skipped(backend: str, reason: str) -> Result:
        return Result(op.definition.label, "", "skipped", backend, OpregError(reason))

    candidates = [c for c in pipeline.candidates if narrowing.backend in (None, c.impl.backend)]
    if not candidates:
        reason = "it has no such implementation" if narrowing.backend else "it has no implementation"
        yield skipped(narrowing.backend or "", reason)
    for candidate in candidates:
        impl = candidate.impl
        if refusal := candidate.obstacle(narrowing.target):
            yield skipped(impl.backend, refusal.reason)
        elif arguments:
            yield from (Task(op, typed, impl) for typed in _in_every_dtype(op, impl, arguments))
        elif candidate.backend and candidate.backend.compiles_per_shape:
            yield skipped(impl.backend, PER_SHAPE)
        else:
            yield Task(op, _sample(op, impl, build.attrs), impl)


def _sample(op: Op, impl: Impl, attrs: Mapping[str, Any]) -> Arguments:
    """Any call that the rule allows makes the library. A plain one is the least likely to be refused by its Init."""
    search = Search(Space(op.definition), impl, _SAMPLE_ELEMENTS)
    cases = filter(None, (search.draw(Random(seed)) for seed in range(_SAMPLE_DRAWS)))
    case = max(cases, key=lambda case: (case.elements > 1, -len(case.attrs), case.elements), default=None)
    if case is None:
        raise ArgumentError(f"give its inputs, since {search.obstacle}")
    return pipeline_of(op).binder.bind(case.inputs, {**case.attrs, **attrs})


def _in_every_dtype(op: Op, impl: Impl, arguments: Arguments) -> Iterator[Arguments]:
    if sum(map(len, impl.patterns)) > MAX_ROWS:
        raise ArgumentError(f"{impl.location} has more than {MAX_ROWS} rows; narrow its `types`, or give the dtypes")
    variables = {port.type.dtype for port in op.inputs}
    for row in dtypes_by_row(op.definition, impl):
        columns = {name: dtypes for name, dtypes in reversed(row.items()) if name in variables}
        for dtypes in product(*map(drawable, columns.values())):
            chosen = dict(zip(columns, dtypes, strict=True))
            specs = [
                spec and TensorSpec(chosen.get(port.type.dtype, spec.dtype), spec.shape, spec.format, spec.value)
                for spec, port in zip(arguments.inputs, arguments.ports, strict=True)
            ]
            yield arguments._replace(inputs=tuple(specs))
