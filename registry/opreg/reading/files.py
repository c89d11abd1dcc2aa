"""Has each file under a path read: by us if it is our YAML, else by a format plugin."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from attrs import define, evolve, field

from opreg.errors import DefinitionError, Location, Mistake
from opreg.model.definition import OpDef
from opreg.reading.folders import sources
from opreg.reading.nodes import Mistakes, Node
from opreg.reading.ops import Definition, Extension, read_document
from opreg.reading.sharing import written_out
from opreg.reading.source import Document, Source

ForeignReader = Callable[[Source], list[Document] | None]

_YAML = (".yaml", ".yml")
BUNDLE = ".opreg"
_OUR_KEYS = {"op", "inputs", "outputs", "impls"}
_OUR_LINE = re.compile(r"^\{?\s?op\s*:", re.MULTILINE | re.IGNORECASE)


class Parsed(NamedTuple):
    """A definition, with what `Reading.keep` made of the data that it was read from."""

    definition: Definition
    kept: bytes | None


@define
class Reading:
    """What a load has found. A mistake in our own YAML stops it; a flaw in another format's file does not."""

    namespace: str | None
    read_foreign: ForeignReader
    keep: Callable[[Node, Path, int], bytes | None] = lambda node, folder, number: None
    parsed: list[Parsed] = field(factory=list)
    mistakes: Mistakes = field(factory=list)
    flaws: Mistakes = field(factory=list)
    notes: Mistakes = field(factory=list)
    passed_over: list[str] = field(factory=list)

    def read(self, path: str | Source) -> list[Parsed]:
        """Reads a file, or the files in and below a folder, and returns what that adds."""
        before, flaws_before = (len(self.parsed), len(self.mistakes)), len(self.flaws)
        for source in [path] if isinstance(path, Source) else sources(path, self.mistakes):
            try:
                self._read_source(source)
            except DefinitionError as error:
                if source.named or source.suffix in (*_YAML, BUNDLE):
                    self.mistakes += error.mistakes
                else:
                    self.flaws += error.mistakes
        if before == (len(self.parsed), len(self.mistakes)):
            place = Location(path.file if isinstance(path, Source) else path)
            nothing = Mistake(place, "there are no op definitions here, in any format that we read")
            self.mistakes += self.flaws[flaws_before:] or [nothing]
            del self.flaws[flaws_before:]
        return self.parsed[before[0] :]

    @property
    def is_repeatable(self) -> bool:
        """Whether the same files would give the same again: none was refused by the system, say."""
        return not self.mistakes and all(flaw.location.line for flaw in self.flaws)

    def absorb(self, other: "Reading") -> None:
        self.mistakes += other.mistakes
        self.flaws += other.flaws
        self.passed_over += other.passed_over
        for parsed in other.parsed:
            self._adopt(parsed.definition)

    def _read_source(self, source: Source) -> None:
        if source.suffix == BUNDLE:
            self._read_bundle(source)
            return
        is_yaml = source.suffix in _YAML
        nodes = source.yaml() if is_yaml else []
        mistakes = source.yaml_mistakes
        if not (is_yaml and _is_ours(source, nodes, {"op"})):
            if (documents := self.read_foreign(source)) is not None:
                self._take_foreign(source, documents)
                return
            self.flaws += source.flaws
            if source.named and not is_yaml:
                nodes, mistakes = source.yaml(), source.yaml_mistakes
            if source.flaws or not ((is_yaml and source.named) or _is_ours(source, nodes, _OUR_KEYS)):
                self.passed_over.append(source.file)
                return
        self.mistakes += mistakes
        for node in nodes:
            node.mistakes = self.mistakes
        for number, node in enumerate(written_out(nodes)):
            if definition := read_document(node, source.folder, self.namespace, number):
                self.parsed.append(Parsed(definition, self.keep(node, source.folder, number)))

    def _read_bundle(self, source: Source) -> None:
        from opreg.reading.bundle import open_bundle

        documents, folder, not_held = open_bundle(source.file)
        place = Location(source.file)
        self.notes += [Mistake(place, f"it does not hold {line}") for line in not_held]
        for number, document in enumerate(documents):
            if definition := read_document(Node.at(place, document, self.mistakes), folder, self.namespace, number):
                marked = evolve(definition, is_bundled=True) if isinstance(definition, OpDef) else definition
                self.parsed.append(Parsed(marked, None))  # no index may name a folder that ends with this process

    def _take_foreign(self, source: Source, documents: list[Document]) -> None:
        self.flaws += source.flaws
        self.notes += source.notes
        if not documents and not source.flaws:
            self.passed_over.append(source.file)
        for number, (data, line) in enumerate(documents):
            mistakes: Mistakes = []
            node = Node.at(Location(source.file, line), data, mistakes)
            definition = read_document(node, source.folder, self.namespace, number)
            self.flaws += [flaw._replace(message=f"the record is left out: {flaw.message}") for flaw in mistakes]
            if definition and not mistakes:
                self.parsed.append(Parsed(definition, self.keep(node, source.folder, number)))
                self._adopt(definition)

    def _adopt(self, definition: Definition) -> None:
        """An extension's implementations are read later, and their mistakes must come here."""
        if isinstance(definition, Extension):
            definition.impls.mistakes = self.mistakes


def _is_ours(source: Source, nodes: list[Node], keys: set[str]) -> bool:
    for node in nodes:
        if isinstance(node.value, dict) and not keys.isdisjoint(map(str.lower, node.value)) and not _names_an_op(node):
            return True
    return bool(source.yaml_mistakes and _OUR_LINE.search(source.text))


def _names_an_op(node: Node) -> bool:
    """In other formats the names of ops are the keys, and `op` may be one."""
    return isinstance(node.value.get("op"), dict) and node.value.keys().isdisjoint(_OUR_KEYS - {"op"})
