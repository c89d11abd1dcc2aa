"""Keeps an index per loaded path in the cache. One that is stale, damaged or unwritable is simply done without."""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError

from opreg.cache import BuildCache
from opreg.cache.limit import INDEXES
from opreg.cache.variants import digest
from opreg.catalog.catalog import Stored
from opreg.errors import CacheError
from opreg.index import index_pb2
from opreg.index.documents import encode
from opreg.index.freshness import code_digest, code_files, source_state
from opreg.index.message import from_message, to_message
from opreg.plugins.loader import Plugins
from opreg.reading.files import Reading
from opreg.reading.ops import Definition

VERSION = 1


def read_through_index(path: str, reading: Reading, plugins: Plugins) -> list[Definition | Stored]:
    state, file = source_state(path), _file(path, reading.namespace)
    index = _load(file) if state else None
    if state and index and index.sources == state.digest and index.code == code_digest(index.code_files):
        return from_message(index, reading)
    may_store = state is not None and state.settle()
    own = Reading(reading.namespace, reading.read_foreign, encode)
    definitions = [parsed.definition for parsed in own.read(path)]
    readers = plugins.of_kind("formats").values()
    if state and may_store and own.is_repeatable and not any(plugin.error for plugin in readers):
        with suppress(CacheError, OSError, ValueError):  # the last: a name that is not Unicode
            if index := to_message(own):
                index.sources = state.digest
                index.code_files.extend(code_files({"opreg", *(re.split("[.:]", one.source)[0] for one in readers)}))
                index.code = code_digest(index.code_files)
                _save(file, index)
    reading.absorb(own)
    return list(definitions)


def _file(path: str, namespace: str | None) -> Path:
    """Places are stored as the user spelt the path, so that counts too."""
    key = repr((path, os.path.realpath(path), namespace))
    return BuildCache().root / INDEXES / f"{digest(key.encode())}.index"


def _load(file: Path) -> index_pb2.Index | None:
    with suppress(OSError, DecodeError):
        stored = index_pb2.File.FromString(BuildCache().read(file))
        if stored.version == VERSION and stored.checksum == zlib.crc32(data := stored.index):
            return index_pb2.Index.FromString(data)
    return None


def _save(file: Path, index: index_pb2.Index) -> None:
    data = index.SerializeToString()
    BuildCache().write(file, index_pb2.File(version=VERSION, checksum=zlib.crc32(data), index=data).SerializeToString())
