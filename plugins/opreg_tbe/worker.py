"""What the process that runs an operator's code does."""

import json
import sys
import sysconfig
import traceback
from collections.abc import Callable
from contextlib import chdir
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType, ModuleType
from typing import Any, cast

import numpy as np

import opreg
from opreg_akg.refusal import Refused
from opreg_tbe import program
from opreg_tbe.calling import call, file_of, import_file
from opreg_tbe.compiler import PROGRAM_SUFFIX, STORED
from opreg_tbe.dsl import builders, building, modules
from opreg_tbe.dsl.library import Library
from opreg_tbe.kernel_json import DEFAULT_SOC, Json, to_text
from opreg_tbe.source import UNEMULATED, cann_folders, contents

_OUR_PACKAGES = ("opreg_tbe", "opreg_akg")
_LIBRARY_SUFFIX = ".host.so"

_has_cann = cache(lambda: bool(cann_folders()))  # first asked before the stand-ins take its names


def _import(file: Path, info: Json) -> ModuleType:
    if not _has_cann():
        if used := contents(file).device_only:
            raise NotImplementedError(f"{file} uses {used}. {UNEMULATED}")
        modules.install_dsl(info.get("socVersion") or DEFAULT_SOC)
        sys.meta_path.append(Library())
    modules.install_builders(contents(file).imports)
    return import_file(file)


def _hook(job: Json, name: str) -> Json:
    """Under "reply" or "raised". It is empty if the operator has no such function."""
    info = job["op_info"]
    function = getattr(_import(file_of(job, may_be_dynamic=name != "op_select_format"), info), name, None)
    try:
        return {"reply": call(function, info)} if function else {}
    except Exception as error:
        return {"raised": _describe(error)}


def _records(file: str) -> list[Json]:
    values = [*vars(_import(Path(file), {})).values(), *builders.registered]
    found = [value for value in values if isinstance(value, dict) and value.get("imply_type") == "TBE"]
    return list({id(record): record for record in found}.values())


def _build_function(job: Json) -> Callable[..., Any]:
    file, name = file_of(job), job["op_info"]["name"]
    members = vars(_import(file, job["op_info"]))
    if not callable(function := members.get(name)):
        raise ImportError(f"{file} does not define {name!r}{opreg.suggest(name, members)}")
    return cast(Callable[..., Any], function)


def _trace(job: Json) -> building.Build:
    info, path = job["op_info"], list(sys.path)
    call(_build_function(job), info)
    sys.path = path  # an operator's neighbour may be called random.py, and compiling imports more
    if len(building.built) != 1:
        raise opreg.BuildError(
            f"{info['name']} must call build or cce_build_code once, not {len(building.built)} times"
        )
    if (name := building.built[0].name) not in (None, info["kernel_name"]):
        raise opreg.BuildError(f"{info['name']} builds {name!r}, and a device would look for its kernel_name")
    return building.built[0]


def _shapes(job: Json) -> list[list[tuple[int, ...]]]:
    return [[node.shape for node in side] for side in program.parameters(_trace(job), job["op_info"])]


def _compile(job: Json, staging: str) -> list[str]:
    """Writes the kernel's files into `staging`, and returns the sources that they depend on."""
    file, info, before = file_of(job), job["op_info"], set(sys.modules)
    files = _device_files(_build_function(job), info) if _has_cann() else _host_files(_trace(job), info)
    for name, content in (files | {f"{info['kernel_name']}.info": to_text(job).encode()}).items():
        Path(staging, STORED + name).write_bytes(content)
    used = [own for name, own in list(sys.modules.items()) if name not in before or name.startswith(_OUR_PACKAGES)]
    return [str(file), *(path for own in used if isinstance(path := getattr(own, "__file__", None), str))]


def _device_files(function: Callable[..., Any], info: Json) -> dict[str, bytes]:
    with TemporaryDirectory() as folder, chdir(folder):  # CANN writes kernel_meta into the working directory
        call(function, info)
        files = {file.name: file.read_bytes() for file in Path().glob("kernel_meta/*") if file.is_file()}
    if f"{info['kernel_name']}.json" not in files:
        raise opreg.BuildError(f"CANN left no kernel_meta/{info['kernel_name']}.json")
    return files


def _host_files(build: building.Build, info: Json) -> dict[str, bytes]:
    name, text = info["kernel_name"], program.dump(build, info)
    artifacts = program.native_kernel(program.load(text), info["name"]).artifacts
    meta = {
        "binFileName": name,
        "binFileSuffix": _LIBRARY_SUFFIX,
        "kernelName": "Kernel",
        "blockDim": 1,
        "magic": "HOST_EMULATION",
        "note": "host emulation: a library for the CPU that built it, not a device binary",
        "sha256": sha256(artifacts["kernel.so"]).hexdigest(),
    }
    return {
        f"{name}.json": json.dumps(meta, indent=2).encode(),
        f"{name}.c": artifacts["kernel.c"],
        name + _LIBRARY_SUFFIX: artifacts["kernel.so"],
        name + PROGRAM_SUFFIX: text,
    }


TASKS: dict[str, Callable[..., Any]] = {"hook": _hook, "records": _records, "shapes": _shapes, "compile": _compile}


def _describe(error: BaseException) -> str:
    """The error, after the innermost line of the operator's own code."""
    text = str(error) if isinstance(error, opreg.OpregError | Refused) else f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        text = modules.why_missing(error.name or "") or text
    elif isinstance(error, ImportError) and isinstance(sys.modules.get(error.name or ""), modules.StandIn):
        text = text.replace("(unknown location)", "in host emulation")
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not _is_machinery(frame):
            return f"{frame.f_code.co_filename}:{line}: {text}"
    return text


def _is_machinery(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    if package in sys.stdlib_module_names:  # or an operator that is called select.py
        return frame.f_code.co_filename.startswith(("<", sysconfig.get_path("stdlib")))
    return package in (*_OUR_PACKAGES, "opreg", "opreg_aot", "numpy")


def main(request_file: str, reply_file: str) -> None:
    request = json.loads(Path(request_file).read_text())
    sys.path += request["cann"]
    try:
        reply = json.dumps({"result": TASKS[request["task"]](*request["arguments"])}, default=_plain)
    except (Exception, Refused) as error:
        reply = json.dumps({"error": _describe(error)})
    Path(reply_file).write_text(reply)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else repr(value)
