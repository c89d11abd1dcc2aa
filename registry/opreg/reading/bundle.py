"""Turns a bundle into documents. Each prebuilt implementation becomes an ordinary one, on files that are unpacked."""

import atexit
import ctypes
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from opreg import cpu
from opreg.errors import DefinitionError, KernelError, Location, Mistake
from opreg.model.spec import signature_text
from opreg.reading import archive
from opreg.reading.source import unreadable

# OpenMP's run-times come with a compiler, so a machine without one may lack them. A variant may need them by name.
RUNTIMES = ("libgomp.so.1", "libomp.so.5", "libomp.so")

_lock = threading.Lock()


class Opened(NamedTuple):
    documents: list[Any]
    folder: Path
    not_held: list[str]


def open_bundle(path: str) -> Opened:
    """Nothing of it is loaded or run."""
    try:
        with _lock:
            manifest, folder = archive.unpack(path, _folder)
        documents = [_document(document, path) for document in manifest["ops"]]
        return Opened(documents, folder, list(map(str, manifest["not_held"])))
    except OSError as error:
        mistake = unreadable(error) if error.filename == path else Mistake(Location(path), f"cannot unpack it: {error}")
    except ValueError as error:
        mistake = Mistake(Location(path), f"cannot open this bundle: {error}")
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        mistake = Mistake(Location(path), f"cannot open this bundle: its manifest is damaged ({error!r})")
    raise DefinitionError([mistake])


@cache
def _folder(checksum: str) -> Path:
    """Until the process ends. Not in the cache, which may be read-only, or be cleared before the first call."""
    folder, owner = tempfile.mkdtemp(prefix="opreg-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # a forked child runs this too
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _document(stored: Mapping[str, Any], path: str) -> dict[str, Any]:
    document = {**stored, "impls": [_impl(impl, path) for impl in stored.get("impls", ())]}
    if table := document.pop("inferred", None):
        document["infer"] = partial(_look_up, json.dumps(table["outputs"]), bool(table["is_all"]))
    return document


def _impl(stored: Mapping[str, Any], path: str) -> dict[str, Any]:
    impl = dict(stored)
    lacking: list[str] = []
    for variant in impl.pop("variants", ()):  # the fastest first
        lacking = [need for need in variant["needs"] if not _has(need)]
        if not lacking:
            return {**impl, **variant["options"]}
    if lacking:
        reason = f"{path} has it only for machines with {', '.join(lacking)}; build the bundle with --cpu portable too"
        impl["facts"] = {**impl.get("facts", {}), "unavailable": reason}
    return impl


@cache
def _has(need: str) -> bool:
    if need not in RUNTIMES:
        return need in cpu.features()
    try:
        return bool(ctypes.CDLL(need))
    except OSError:
        return False


_table = cache(json.loads)


def _look_up(table: str, is_all: bool, /, *inputs: Any, **attrs: Any) -> Any:
    """In place of an infer function, or of a trace: the outputs as they were when the bundle was built."""
    outputs = _table(table).get(signature := signature_text(inputs, attrs))
    if outputs is None and is_all:
        raise KernelError(f"a bundle holds no infer function, only its answers, and none for {signature}")
    return outputs
