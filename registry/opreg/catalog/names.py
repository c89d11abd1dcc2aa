"""Which op a name stands for."""

from typing import Protocol

from opreg.errors import UnknownOpError, brief, suggest
from opreg.model.definition import USER


class Named(Protocol):
    @property
    def namespace(self) -> str: ...
    @property
    def names(self) -> tuple[str, ...]:
        """The op's name, then the aliases that its author gave it. No other op in the namespace has any of them."""

    @property
    def nicknames(self) -> tuple[str, ...]:
        """The aliases that its records gave it. Ops may share one; it goes to the op that lists it earliest."""


class Names:
    def __init__(self) -> None:
        self._owners: dict[str, dict[str, str]] = {}  # name -> namespace -> qualified name
        self._claims: dict[str, dict[str, int]] = {}  # nickname -> qualified name -> its place in that op's list

    def add(self, qualified: str, op: Named) -> None:
        for name in op.names:
            self._owners.setdefault(name, {})[op.namespace] = qualified
        for place, name in enumerate(op.nicknames):
            self._claims.setdefault(name, {})[qualified] = place

    def remove(self, qualified: str, op: Named) -> None:
        for table, names, key in ((self._owners, op.names, op.namespace), (self._claims, op.nicknames, qualified)):
            for name in set(names):
                del table[name][key]
                if not table[name]:
                    del table[name]

    def are_new(self, names: tuple[str, ...]) -> bool:
        return self._owners.keys().isdisjoint(names) and self._claims.keys().isdisjoint(names)

    def owner(self, namespace: str, name: str) -> str | None:
        return self._owners.get(name, {}).get(namespace)

    def get(self, name: str) -> str | None:
        """By qualified name, or by a bare one in `user::`."""
        namespace, _, bare = name.rpartition("::")
        return self._meanings(bare).get(namespace or USER)

    def resolve(self, name: str) -> str:
        if found := self.get(name):
            return found
        matches = sorted(self._meanings(name).values())
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UnknownOpError(f"{name} could be any of: {', '.join(matches)}")
        if not self._owners:
            raise UnknownOpError(f"there is no op {brief(name)}: no definitions are loaded")
        raise UnknownOpError(f"there is no op {brief(name)}{self.suggest(name)}")

    def suggest(self, name: str) -> str:
        qualified = (op for owners in self._owners.values() for op in owners.values())
        return suggest(name, qualified if "::" in name else self._owners, most=3)

    def _meanings(self, name: str) -> dict[str, str]:
        claims = self._claims.get(name, {})
        by_place = sorted(claims, key=lambda qualified: (claims[qualified], qualified), reverse=True)
        return {qualified.partition("::")[0]: qualified for qualified in by_place} | self._owners.get(name, {})
