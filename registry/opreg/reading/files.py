"""Finds definition files, and reads their documents."""

import os
from collections.abc import Iterator
from pathlib import Path

from opreg.errors import Location, Mistake, suggest
from opreg.model.definition import OpDef
from opreg.reading.nodes import Mistakes
from opreg.reading.ops import Extension, read_document
from opreg.reading.yaml import read_documents

MAX_FILE_BYTES = 32 * 2**20
SUFFIXES = (".yaml", ".yml")


def read_path(path: Path, namespace: str | None, mistakes: Mistakes) -> list[OpDef | Extension]:
    """All the documents of a file, or of the YAML files in and below a folder."""
    noted = len(mistakes)
    documents: list[OpDef | Extension] = []
    for file, folder in _files(path, mistakes):
        for node in read_documents(_read(file, mistakes), file, mistakes):
            if document := read_document(node, folder, namespace):
                documents.append(document)
    if not documents and len(mistakes) == noted:
        mistakes.append(Mistake(Location(str(path)), "there are no op definitions here"))
    return documents


def _files(path: Path, mistakes: Mistakes) -> Iterator[tuple[str, Path]]:
    """Each file as the user would name it, with the real folder that its relative paths start from."""
    if not os.path.isdir(path):
        yield str(path), Path(os.path.realpath(path)).parent
        return
    for parent, folders, names in os.walk(path, onerror=lambda error: mistakes.append(_unreadable(error))):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder = Path(parent).resolve()
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                file = os.path.join(parent, name)
                yield file, Path(os.path.realpath(file)).parent if os.path.islink(file) else folder


def _read(file: str, mistakes: Mistakes) -> bytes:
    try:
        with open(file, "rb") as stream:
            # A pipe states no size, so the limit is also on what is read.
            data = stream.read(min(os.fstat(stream.fileno()).st_size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except OSError as error:
        mistakes.append(_unreadable(error))
        return b""
    if len(data) > MAX_FILE_BYTES:
        mistakes.append(Mistake(Location(file), f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"))
        return b""
    return data


def _unreadable(error: OSError) -> Mistake:
    path = Path(error.filename)
    beside = [str(file) for file in path.parent.glob("*.y*ml")] if isinstance(error, FileNotFoundError) else []
    return Mistake(Location(str(path)), f"cannot read it: {error.strerror}{suggest(path, beside)}")
