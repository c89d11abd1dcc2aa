"""Registers an op with torch, once for each version of it."""

import threading
from typing import Any

import opreg
from opreg_torch.attributes import schema_name
from opreg_torch.exported import ExportedOp, register

_lock = threading.RLock()
_latest: dict[opreg.Op, tuple[object, ExportedOp]] = {}
_by_name: dict[str, tuple[opreg.Op, ExportedOp]] = {}


def export(op: opreg.Op) -> Any:
    """torch's caches know an op by its name alone, so the name carries a fingerprint."""
    with _lock:
        revision = opreg.bridging.revision(op)
        if op not in _latest or _latest[op][0] is not revision:
            _latest[op] = revision, _registered(op)
        return _latest[op][1]


def _registered(op: opreg.Op) -> ExportedOp:
    name = stem = schema_name(f"{op.namespace}_{op.name}_{opreg.bridging.fingerprint(op)}", ())
    serial = 1
    while name in _by_name and _by_name[name][0] is not op:  # another registry's, and the two may yet drift apart
        name = f"{stem}_{(serial := serial + 1)}"
    if name not in _by_name:
        _by_name[name] = op, register(op, name)
    return _by_name[name][1]
