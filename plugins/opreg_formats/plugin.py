"""The hooks through which the core reaches these formats."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import opreg
from opreg_formats.custom import read_custom
from opreg_formats.readers.cann import read_cann
from opreg_formats.readers.cann_text import ini_sections, json_sections
from opreg_formats.readers.msopgen import read_msopgen
from opreg_formats.readers.op_def import read_op_def
from opreg_formats.readers.op_info import read_op_info
from opreg_formats.writers.cann import write_cann_json, write_ini
from opreg_formats.writers.msopgen import write_msopgen
from opreg_formats.writers.op_info import write_op_info

_Reader = Callable[[opreg.Source], list[opreg.Document] | None]
_READERS: list[tuple[_Reader, tuple[str, ...]]] = [
    (read_msopgen, (".json",)),
    (read_op_info, (".json", ".jsonl", ".config", ".info")),
    (lambda source: read_cann(source, json_sections(source)), (".json",)),
    (lambda source: read_cann(source, ini_sections(source)), (".ini",)),
    (read_op_def, (".yaml", ".yml")),
]
_WRITERS = {"op-info": write_op_info, "ini": write_ini, "cann-json": write_cann_json, "msopgen": write_msopgen}
_OTHER_NAMES = {
    "opinfo": "op-info",
    "op-info-json": "op-info",
    "cann-ini": "ini",
    "cann": "ini",
    "msopgen-json": "msopgen",
}


@opreg.hookimpl
def opreg_read(source: opreg.Source) -> list[opreg.Document] | None:
    """In a folder, the suffix says which readers to try. A file that the user names may have any."""
    for read, suffixes in _READERS:
        is_candidate = source.suffix in suffixes or (source.named and source.suffix not in (".yaml", ".yml"))
        if is_candidate and (documents := read(source)) is not None:
            return documents
        source.flaws.clear()
    return None


@opreg.hookimpl
def opreg_read_custom(name: str, description: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
    return read_custom(name, description, folder)


@opreg.hookimpl
def opreg_write(ops: Sequence[opreg.OpDef], format: str) -> str | None:
    write = _WRITERS.get(_OTHER_NAMES.get(format, format))
    return write(ops) if write else None


@opreg.hookimpl
def opreg_formats() -> list[str]:
    return list(_WRITERS)
