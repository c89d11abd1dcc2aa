"""Writes a file whole or not at all."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path


@contextmanager
def written_whole(file: Path, permissions: int = 0o666) -> Iterator[io.BufferedWriter]:
    """The file appears by one rename, and only if the block ends without an error.

    Whoever has the old file open or mapped keeps its content.
    """
    draft = file.with_name(f"{file.name}_{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=permissions)) as stream:
            yield stream
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
