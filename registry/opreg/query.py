"""The filters behind `Registry.find`."""

from fnmatch import fnmatchcase

from attrs import frozen

from opreg.model.definition import Impl, OpDef, RowPattern
from opreg.plugins.loader import Plugins


@frozen
class Query:
    name: str | None
    backend: str | None
    target: str | None
    dtype: str | None
    format: str | None
    plugins: Plugins

    def matches(self, op: OpDef) -> bool:
        if self.name is not None:
            prefix = f"{op.namespace}::" if "::" in self.name else ""
            if not any(fnmatchcase((prefix + name).lower(), self.name.lower()) for name in (op.name, *op.aliases)):
                return False
        return not (self.backend or self.target or self.dtype or self.format) or any(map(self._impl_matches, op.impls))

    def _impl_matches(self, impl: Impl) -> bool:
        return (
            self.backend in (None, impl.backend)
            and any(map(self._row_matches, impl.patterns))
            and (self.target is None or self.target in self._targets(impl))
        )

    def _row_matches(self, pattern: RowPattern) -> bool:
        dtype, format = self.dtype, self.format
        return (dtype is None or any(dtype in dtypes for dtypes in pattern.types.values())) and (
            format is None or any(format == cell.format for cell in pattern.cells)
        )

    def _targets(self, impl: Impl) -> tuple[str, ...]:
        if impl.target:
            return (impl.target,)
        plugin = self.plugins.of_kind("backends").get(impl.backend)
        return tuple(plugin.description.targets) if plugin and plugin.load() else ()
