"""In the worker: imports an operator's file, and calls its functions as MindSpore does."""

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from opreg_tbe.kernel_json import Json
from opreg_tbe.source import built_in_file

_DESCRIPTOR_KEYS = ("shape", "ori_shape", "format", "ori_format", "dtype", "param_type")


def file_of(job: Json, *, may_be_dynamic: bool = True) -> Path:
    info, path = job["op_info"], job.get("impl_path") or ""
    if os.path.isfile(path):
        return Path(path).resolve()
    if file := built_in_file(info["name"], dynamic=may_be_dynamic and bool(info.get("is_dynamic_shape"))):
        return file
    raise ImportError(f"impl_path {path!r} is no file, and TBE_IMPL_PATH has no module impl.{info['name']}")


def import_file(file: Path) -> ModuleType:
    """It and its neighbours run from source, since a .pyc can outlive an edit made within the same second."""
    sys.dont_write_bytecode, sys.pycache_prefix = True, os.devnull
    sys.path[:0] = [str(file.parent), *(str(folder.parent) for folder in file.parents[:2] if folder.name == "impl")]
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    sys.modules.setdefault(file.stem, module)
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    return module


def call(function: Callable[..., Any], info: Json) -> Any:
    """The inputs, outputs and attributes go by position."""
    slots = [*(info.get("inputs") or ()), *(info.get("outputs") or ())]
    arguments = [_slot(slot) for slot in slots if slot]
    parameters = inspect.signature(function).parameters.values()
    defaults = {at: own.default for at, own in enumerate(parameters) if own.default is not own.empty}
    for attr in info.get("attrs") or ():
        if attr.get("name") != "isRef":
            # One with no value keeps its place, so that those after it reach the right parameters.
            arguments.append(attr["value"] if attr.get("valid", True) else defaults.get(len(arguments)))
    return function(*arguments, kernel_name=info["kernel_name"])


def _slot(tensors: list[Json]) -> Any:
    descriptors = tuple(map(_descriptor, tensors))
    return descriptors if len(tensors) > 1 or tensors[0].get("param_type") == "dynamic" else descriptors[0]


def _descriptor(tensor: Json) -> Json | None:
    if not tensor.get("valid", True):
        return None
    if missing := [key for key in _DESCRIPTOR_KEYS if tensor.get(key) in (None, "")]:
        raise ValueError(f"the tensor {tensor.get('name')!r} has no {' or '.join(missing)}")
    return {key: value for key, value in tensor.items() if key not in ("valid", "name")}
