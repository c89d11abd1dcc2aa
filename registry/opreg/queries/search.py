"""The filters behind `Registry.find`, answered from tables that follow the catalog's changes."""

import fnmatch
import re
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from opreg.catalog.catalog import Catalog
from opreg.catalog.summary import Summary, Support
from opreg.errors import ArgumentError, brief, suggest
from opreg.model.dtypes import dtype_name
from opreg.model.formats import format_name
from opreg.plugins.loader import Plugins

K = TypeVar("K", bound=Hashable)


class Query(NamedTuple):
    """Empty is no filter. All but `format` are in lower case."""

    name: str = ""
    text: str = ""
    backend: str = ""
    target: str = ""
    dtype: str = ""
    format: str = ""
    attr: str = ""
    origin: str = ""

    @staticmethod
    def of(**filters: Any) -> "Query":
        given = {}
        for key, value in filters.items():
            key = "attr" if key == "attribute" else key
            if key not in Query._fields:
                raise ArgumentError(f"there is no filter {key!r}{suggest(key, Query._fields)}")
            if value is not None:
                try:
                    given[key] = {"dtype": dtype_name, "format": format_name}.get(key, _lower)(value)
                except ValueError as error:
                    raise ArgumentError(str(error)) from None
        return Query(**given)


def is_pattern(text: str) -> bool:
    return not set(text).isdisjoint("*?[")


def _lower(value: Any) -> str:
    if not isinstance(value, str) and not hasattr(value, "__fspath__"):
        raise ValueError(f"a filter is text, not {brief(value)}")
    return str(value).strip().lower()


class Search:
    """Ops go by number, in the catalog's order. A removed op keeps its number, with no summary."""

    def __init__(self, catalog: Catalog, plugins: Plugins) -> None:
        self._catalog, self._plugins = catalog, plugins
        self._numbers: dict[str, int] = {}
        self._qualified: list[str] = []
        self._summaries: dict[int, Summary] = {}
        self._names: list[str] = []  # an op's name and aliases, a line each
        self._texts: list[str] = []
        self._origins: list[str] = []
        self._by_support: dict[Support, set[int]] = {}
        self._by_attr: dict[str, set[int]] = {}

    def find(self, query: Query) -> list[str]:
        return list(map(self._qualified.__getitem__, self._matches(query)))

    def summaries(self, query: Query) -> list[Summary]:
        """Each with only the support that passes the filters on backend, target and format."""
        found = [self._summaries[number] for number in self._matches(query)]
        if not (query.backend or query.target or query.format):
            return found
        kept = set(filter(self._row_filter(query._replace(dtype="")), self._by_support))
        return [one._replace(support=tuple(filter(kept.__contains__, one.support))) for one in found]

    def _matches(self, query: Query) -> list[int]:
        self._refresh()
        sets = []
        if query.backend or query.target or query.dtype or query.format:
            # Where no dtype is asked for, the few entries that name none cover all ops.
            keys = [key for key in self._by_support if query.dtype or query.format or not (key.dtype or key.format)]
            sets.append(_union(self._by_support, filter(self._row_filter(query), keys)))
        if query.attr:
            sets.append(_union(self._by_attr, fnmatch.filter(self._by_attr, query.attr)))
        numbers = sorted(reduce(set.intersection, sets) if sets else self._summaries)
        for word in query.text.split():
            numbers = _containing(self._texts, word, numbers)
        if is_pattern(query.origin):
            numbers = _fitting(self._origins, f"*{query.origin}", numbers)
        elif query.origin:
            numbers = _containing(self._origins, query.origin, numbers)
        if "::" in query.name:
            namespace, _, name = query.name.partition("::")
            numbers = [at for at in numbers if fnmatch.fnmatchcase(self._summaries[at].namespace.lower(), namespace)]
            return _fitting(self._names, name, numbers)
        return _fitting(self._names, query.name, numbers) if query.name else numbers

    def _row_filter(self, query: Query) -> Callable[[Support], bool]:
        return lambda support: (
            query.dtype in ("", support.dtype)
            and query.format in ("", support.format)
            and query.backend in ("", support.backend)
            and (not query.target or query.target in self._targets(support))
        )

    def _targets(self, support: Support) -> tuple[str, ...]:
        if support.target:
            return (support.target,)
        plugin = self._plugins.of_kind("backends").get(support.backend)
        return tuple(plugin.description.targets) if plugin and plugin.load() else ()

    def _refresh(self) -> None:
        for qualified in self._catalog.changed:
            number = self._numbers.setdefault(qualified, len(self._numbers))
            if number == len(self._qualified):
                for column in (self._qualified, self._names, self._texts, self._origins):
                    column.append(qualified)
            if old := self._summaries.pop(number, None):
                for numbers in self._sets(old):
                    numbers.discard(number)
            if new := self._catalog.summary(qualified):
                self._summaries[number], self._texts[number] = new, new.text
                self._names[number], self._origins[number] = _lines(new.name, *new.aliases), _lines(*new.origins)
                for numbers in self._sets(new):
                    numbers.add(number)
        self._catalog.changed.clear()

    def _sets(self, summary: Summary) -> list[set[int]]:
        return [self._by_support.setdefault(support, set()) for support in summary.support] + [
            self._by_attr.setdefault(attr.lower(), set()) for attr in summary.attrs
        ]


def _union(table: dict[K, set[int]], keys: Iterable[K]) -> set[int]:
    return set[int]().union(*map(table.__getitem__, keys))


def _lines(*lines: str) -> str:
    return "\n".join(["", *lines, ""]).lower()


def _containing(texts: list[str], part: str, numbers: list[int]) -> list[int]:
    return [number for number in numbers if part in texts[number]]


def _fitting(texts: list[str], glob: str, numbers: list[int]) -> list[int]:
    """Those with a line that fits. `Conv*`, `*Grad` and `*Pool*` are each one substring, which is much the quicker."""
    pieces = [piece for piece in re.split(r"(?:[*?]|\[.*\])+", f"\n{glob}\n") if piece != "\n"]
    if pieces:
        numbers = _containing(texts, max(pieces, key=len), numbers)
    if re.fullmatch(r"\**[^*?\[]*\**", glob):
        return numbers
    fits = re.compile(fnmatch.translate(glob)).match
    return [number for number in numbers if any(map(fits, texts[number][1:-1].split("\n")))]
