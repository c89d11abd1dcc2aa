"""A bundle's bytes: a line with its version and checksum, then a zip of a manifest and the kernels' files."""

import hashlib
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

VERSION = 1
MAX_BYTES = 2 << 30  # of the file, and of what it unpacks to

_HEAD = re.compile(rb"opreg bundle (\d{1,9}) ([0-9a-f]{64})\n")
_MANIFEST = "manifest.json"
_FILE_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)


def pack(manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> bytes:
    """The same content gives the same bytes."""
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        for name, content in [(_MANIFEST, json.dumps(manifest, indent=1).encode()), *sorted(files.items())]:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    if max(body.tell(), sum(map(len, files.values()))) > MAX_BYTES:
        raise ValueError(f"it would be larger than the limit of {MAX_BYTES >> 30} GiB")
    return f"opreg bundle {VERSION} {hashlib.sha256(body.getbuffer()).hexdigest()}\n".encode() + body.getvalue()


def unpack(path: str) -> tuple[str, Any, dict[str, bytes]]:
    """The checksum, the manifest and the files. Raises ValueError or OSError."""
    with open(path, "rb") as stream:
        head = _HEAD.fullmatch(stream.readline(100))
        if head is None:
            raise ValueError("it is not a bundle, or its first line is damaged")
        if int(head[1]) != VERSION:
            raise ValueError(f"it is a bundle of version {int(head[1])}, and this opreg reads version {VERSION}")
        if os.fstat(stream.fileno()).st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
        body = stream.read()
    if hashlib.sha256(body).hexdigest() != head[2].decode():
        raise ValueError("its checksum is wrong: the file is cut short or altered")
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
            if odd := [member.filename for member in members if not _FILE_NAME.fullmatch(member.filename)]:
                raise ValueError(f"it has a file with the name {odd[0][:100]!r}")
            files = {member.filename: archive.open(member).read(member.file_size) for member in members}
        return head[2].decode(), json.loads(files.pop(_MANIFEST)), files
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
        raise ValueError(f"its content is damaged: {error}") from None
