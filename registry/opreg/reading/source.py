"""A file as format plugins see it, and what they answer with."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from opreg.errors import DefinitionError, Location, Mistake, suggest
from opreg.reading.nodes import Mistakes, Node

MAX_FILE_BYTES = 32 * 2**20
MAX_FLAWS = 100_000


class Document(NamedTuple):
    """A definition in our YAML's keys, with the line of the file that it comes from."""

    data: Mapping[str, Any]
    line: int = 1


class Source:
    """One file. Nothing is read until `data`, `text` or `yaml` is asked for, so look at `suffix` first."""

    def __init__(self, file: str, folder: Path, name: str, *, named: bool, data: bytes | None = None) -> None:
        self.file = file  # as the user would name it
        self.folder, self.name = folder, name  # where it really is; paths in its documents start from the folder
        self.suffix = os.path.splitext(file)[1].lower()
        self.named = named  # by the user, as against found in a folder
        self.flaws: Mistakes = []
        self.notes: Mistakes = []
        self.yaml_mistakes: Mistakes = []
        self._yaml: list[Node] | None = None
        self._given = data

    def flaw(self, message: str, line: int = 1) -> None:
        """Reports something wrong with the file. It does not stop the load."""
        if len(self.flaws) >= MAX_FLAWS:
            raise DefinitionError([Mistake(Location(self.file, line), f"not read: it has more than {MAX_FLAWS} flaws")])
        self.flaws.append(Mistake(Location(self.file, line), message))

    def note(self, message: str, line: int = 1) -> None:
        """Reports something odd but harmless, which only `opreg check` shows."""
        self.notes.append(Mistake(Location(self.file, line), message))

    @property
    def data(self) -> bytes:
        """Raises DefinitionError if the file cannot be read, or is too large. A plugin need not catch that."""
        if self._given is None:
            self._given = _read(self.file)
        return self._given

    @cached_property
    def text(self) -> str:
        """As UTF-8, or UTF-16 with a BOM. Lines end in \\n, and a byte that is not text is U+FFFD."""
        encoding = "utf-16" if self.data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        return self.data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")

    def yaml(self, *, last_key_wins: bool = False) -> list[Node]:
        """Its YAML documents, each with `.value`, `.entries(what)` and `.location`. Sets `yaml_mistakes`."""
        from opreg.reading.yaml import read_documents

        if self._yaml is None or self.yaml_mistakes:
            self.yaml_mistakes = []
            self._yaml = read_documents(self.data, self.file, self.yaml_mistakes, last_key_wins=last_key_wins)
        return self._yaml


def source_of(data: Any) -> Source:
    """JSON text, or data that JSON can hold, as a file. It is named by content, so loading it again changes nothing."""
    import hashlib
    import json

    if not isinstance(data, str | Mapping | list | tuple):
        raise TypeError("it is neither")
    text = (data if isinstance(data, str) else json.dumps(dict(data) if isinstance(data, Mapping) else data)).encode()
    name = f"<data {hashlib.sha256(text).hexdigest()[:12]}>"
    return Source(name, Path.cwd(), name, named=True, data=text)


def _read(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            # A pipe states no size, so the limit is also on what is read.
            size = os.fstat(stream.fileno()).st_size
            data = b"" if size > MAX_FILE_BYTES else stream.read((size or MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise DefinitionError([unreadable(error)]) from None
    if max(size, len(data)) > MAX_FILE_BYTES:
        message = f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise DefinitionError([Mistake(Location(file), message)])
    return data


def unreadable(error: OSError) -> Mistake:
    path = Path(error.filename)
    others = path.parent.glob("[!.]*") if isinstance(error, FileNotFoundError) else ()
    beside = [str(other) for other in others if other.suffix == path.suffix]
    return Mistake(Location(str(path)), f"cannot read it: {error.strerror}{suggest(path, beside)}")
