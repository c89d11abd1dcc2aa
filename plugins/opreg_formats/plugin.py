"""The hooks through which the core reaches these formats."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import opreg
from opreg_formats.custom import read_custom
from opreg_formats.op_info import op_info


@opreg.hookimpl
def opreg_read_custom(name: str, description: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
    return read_custom(name, description, folder)


@opreg.hookimpl
def opreg_render(op: opreg.OpDef, format: str) -> str | None:
    """A JSON record per implementation, a line each, as in MindSpore's op_info.config."""
    if format.replace("_", "-") != "op-info":
        return None
    if not op.impls:
        raise opreg.ArgumentError("an op-info record describes an implementation, and the op has none")
    return "".join(json.dumps(op_info(op, impl)) + "\n" for impl in op.impls)
