"""In the worker: imports an operator's file, and calls its functions as MindSpore does."""

import inspect
import os
import sys
from collections.abc import Callable
from importlib import machinery
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from opreg_tbe.kernel_json import Json
from opreg_tbe.source import built_in_file, built_in_roots

_DESCRIPTOR_KEYS = ("shape", "ori_shape", "format", "ori_format", "dtype", "param_type")


def file_of(job: Json, *, may_be_dynamic: bool = True) -> Path:
    info, path = job["op_info"], job.get("impl_path") or ""
    if os.path.isfile(path):
        return Path(path).resolve()
    if file := built_in_file(info["name"], dynamic=may_be_dynamic and bool(info.get("is_dynamic_shape"))):
        return file
    raise ImportError(f"impl_path {path!r} is no file, and TBE_IMPL_PATH has no module impl.{info['name']}")


class _SourceLoader(machinery.SourceFileLoader):
    """Reads no .pyc, which can outlive an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def import_file(file: Path) -> ModuleType:
    """It can import its neighbours, the package that it is in, and `impl`."""
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), file.parents))
    packages = packages or [folder for folder in file.parents[:2] if folder.name == "impl"]
    home = packages[-1] if packages else file.parent

    def finder(folder: str) -> machinery.FileFinder:
        if not (os.path.isdir(folder) and Path(folder).is_relative_to(home)) or "site-packages" in Path(folder).parts:
            raise ImportError(folder)
        extensions = machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES
        return machinery.FileFinder(folder, extensions, (_SourceLoader, [".py"]))

    sys.dont_write_bytecode = True
    sys.path_hooks.insert(0, finder)
    sys.path_importer_cache.clear()
    sys.path.insert(0, str(file.parent))
    sys.path += map(str, [*(folder.parent for folder in packages[-1:]), *built_in_roots()])
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    module.__package__ = ".".join(file.parent.relative_to(home.parent).parts) if packages else ""
    if file.stem not in sys.stdlib_module_names:
        sys.modules.setdefault(file.stem, module)
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    return module


def call(function: Callable[..., Any], info: Json) -> Any:
    """The inputs, outputs and attributes go by position."""
    slots = [*(info.get("inputs") or ()), *(info.get("outputs") or ())]
    arguments = [_slot(slot) for slot in slots if slot]
    parameters = inspect.signature(function).parameters.values()
    own = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.name != "kernel_name"][len(arguments) :]
    attrs = [attr for attr in info.get("attrs") or () if attr.get("name") != "isRef"]
    defaults = {at: parameter.default for at, parameter in enumerate(own) if parameter.default is not parameter.empty}
    while attrs and not attrs[-1].get("valid", True) and len(attrs) > len(own) - len(defaults):
        attrs.pop()
    # One with no value keeps its place, so that those after it reach the right parameters.
    arguments += [attr["value"] if attr.get("valid", True) else defaults.get(at) for at, attr in enumerate(attrs)]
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
