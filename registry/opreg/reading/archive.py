"""A bundle's bytes: a line with its version and checksum, then a zip of a manifest and the kernels' files."""

import hashlib
import io
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from opreg.atomic import written_whole

VERSION = 1
MAX_BYTES = 2 << 30  # of the file, and of what it unpacks to
MAX_MANIFEST_BYTES = 64 << 20

_HEAD = re.compile(rb"opreg bundle (\d{1,9}) ([0-9a-f]{64})\n")
_MAX_HEAD = 100
_MANIFEST = "manifest.json"
_FILE_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)


def pack(manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> bytes:
    """The same content gives the same bytes."""
    body, text = io.BytesIO(), json.dumps(manifest, indent=1).encode()
    with zipfile.ZipFile(body, "w") as archive:
        for name, content in [(_MANIFEST, text), *sorted(files.items())]:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    _check_sizes(len(text), max(body.tell() + _MAX_HEAD, len(text) + sum(map(len, files.values()))))
    return f"opreg bundle {VERSION} {hashlib.sha256(body.getbuffer()).hexdigest()}\n".encode() + body.getvalue()


def unpack(path: str, folder_for: Callable[[str], Path]) -> tuple[Any, Path]:
    """The manifest, and the folder that `folder_for(checksum)` gave for the files. Raises ValueError or OSError."""
    with open(path, "rb") as stream:
        checksum = _checksum(stream)
        try:
            with zipfile.ZipFile(stream) as archive:
                members = _members(archive)
                with archive.open(members.pop(_MANIFEST)) as member:
                    manifest = json.loads(member.read(MAX_MANIFEST_BYTES))
                folder = folder_for(checksum)
                for name in members.keys() - os.listdir(folder):
                    # Whole or not at all: a later load takes what is there.
                    with written_whole(folder / name) as target, archive.open(members[name]) as source:
                        shutil.copyfileobj(source, target)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, OverflowError) as error:
            raise ValueError(f"its content is damaged: {error}") from None
    return manifest, folder


def _checksum(stream: io.BufferedReader) -> str:
    head = _HEAD.fullmatch(stream.readline(_MAX_HEAD))
    if head is None:
        raise ValueError("it is not a bundle, or its first line is damaged")
    if int(head[1]) != VERSION:
        raise ValueError(f"it is a bundle of version {int(head[1])}, and this opreg reads version {VERSION}")
    if os.fstat(stream.fileno()).st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
    if hashlib.file_digest(stream, "sha256").hexdigest() != head[2].decode():
        raise ValueError("its checksum is wrong: the file is cut short or altered")
    return head[2].decode()


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members = {member.filename: member for member in archive.infolist()}
    _check_sizes(members[_MANIFEST].file_size, sum(member.file_size for member in members.values()))
    for name, member in members.items():
        if not _FILE_NAME.fullmatch(name):
            raise ValueError(f"it has a file with the name {name[:100]!r}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile bounds no other's memory
            raise ValueError(f"{name} in it is compressed by another method than deflate")
    return members


def _check_sizes(manifest: int, total: int) -> None:
    if manifest > MAX_MANIFEST_BYTES:
        raise ValueError(f"its definitions are larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
    if total > MAX_BYTES:
        raise ValueError(f"its content is larger than the limit of {MAX_BYTES >> 30} GiB")
