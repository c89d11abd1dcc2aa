"""The implementations that `opreg bench --record` found fastest, by shape class.

They are kept in the cache: a folder per op and machine, a file per class. The folder's name covers the op's list of
implementations, so a change to that list ends its records.
"""

import json
import math
import os
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from opreg.cache import BuildCache
from opreg.cache.variants import digest
from opreg.model.definition import Impl, OpDef
from opreg.reading.files import BUNDLE
from opreg.stages.arguments import Arguments

_VERSION = 1


def shape_class(arguments: Arguments, target: str) -> str | None:
    """The dtypes, the ranks, and the largest input's size to within a factor of 4. None if a size is open."""
    specs = [spec for spec in arguments.inputs if spec]
    if not all(spec.is_static for spec in specs):
        return None
    size = max((math.prod(spec.shape or ()) for spec in specs), default=0)
    step = round(math.log2(max(size, 1))) // 2  # no power of 2 lies on a border
    low, high = (math.ceil(4**edge / math.sqrt(2)) for edge in (step, step + 1))
    kinds = ", ".join(f"{spec.dtype} of rank {len(spec.shape or ())}" for spec in specs) or "no inputs"
    return f"{kinds}; {low * bool(step):,} to {high - 1:,} elements; {target}"


class Winners:
    def __init__(self, op: OpDef) -> None:
        self._op, self._cache = op, BuildCache()

    @cached_property
    def _folder(self) -> Path:
        impls = [(impl.backend, impl.target, impl.types, impl.options, _home(impl)) for impl in self._op.impls]
        key = json.dumps(
            [_VERSION, os.uname().nodename, self._op.qualified_name, impls],
            default=lambda value: getattr(value, "__qualname__", type(value).__name__),
            skipkeys=True,
        )
        return self._cache.root / "winners" / digest(key.encode())

    @cached_property
    def _by_class(self) -> dict[str, Impl]:
        found = {}
        for file in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):  # a damaged record is no record
                record = json.loads(self._cache.read(file))
                found[record["class"]] = self._op.impls[record["impl"]]
        return found

    def find(self, arguments: Arguments, target: str) -> Impl | None:
        return self._by_class.get(shape_class(arguments, target) or "") if self._by_class else None

    def record(self, class_: str, winner: Impl) -> None:
        at = next(at for at, impl in enumerate(self._op.impls) if impl is winner)
        record = {"op": self._op.qualified_name, "class": class_, "impl": at}
        self._cache.write(self._folder / f"{digest(class_.encode())}.json", json.dumps(record).encode())

    def forget(self) -> int:
        count = len(self._by_class)
        shutil.rmtree(self._folder, ignore_errors=True)
        return count


def _home(impl: Impl) -> str:
    """A bundle is unpacked to a new folder each time, and the names of its files say what is in them."""
    return "" if impl.location.file.lower().endswith(BUNDLE) else str(impl.folder)
