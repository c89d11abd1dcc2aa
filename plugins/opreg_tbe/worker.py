"""The process that runs an operator's code: `python -m opreg_tbe.worker REQUEST REPLY`."""

import ctypes
import json
import os
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

import opreg
from opreg_akg.refusal import Refused
from opreg_tbe import program
from opreg_tbe.calling import call, file_of, import_file
from opreg_tbe.compiler import PROGRAM_SUFFIX, write_files
from opreg_tbe.dsl import builders, building, modules
from opreg_tbe.kernel_json import Json, to_text
from opreg_tbe.source import UNEMULATED, contents, has_cann

_PR_SET_PDEATHSIG = 1
_OUR_PACKAGES = ("opreg_tbe", "opreg_akg")
_HAS_CANN = has_cann()  # asked before the stand-ins take its names
_LIBRARY_SUFFIX = ".host.so"


def _import(file: Path) -> ModuleType:
    if not _HAS_CANN:
        if used := contents(file).device_only:
            raise NotImplementedError(f"{file} uses {used}. {UNEMULATED}")
        modules.install_dsl()
    modules.install_builders(contents(file).imports)
    return import_file(file)


def _hook(job: Json, name: str) -> Any:
    function = getattr(_import(file_of(job, may_be_dynamic=name != "op_select_format")), name, None)
    return call(function, job["op_info"]) if function else ""


def _records(file: str) -> list[Json]:
    values = [*vars(_import(Path(file))).values(), *builders.registered]
    found = [value for value in values if isinstance(value, dict) and value.get("imply_type") == "TBE"]
    return list({id(record): record for record in found}.values())


def _compile(job: Json, staging: str) -> list[str]:
    """Writes the kernel's files into `staging`, and returns the sources that they depend on."""
    file, info, folder, before = file_of(job), job["op_info"], Path(staging), set(sys.modules)
    module = _import(file)
    if not hasattr(module, info["name"]):
        raise ImportError(f"{file} does not define {info['name']!r}{opreg.suggest(info['name'], vars(module))}")
    if _HAS_CANN:
        _compile_with_cann(getattr(module, info["name"]), info, folder)
    else:
        call(getattr(module, info["name"]), info)
        write_files(_host_files(info), folder)
    (folder / f"{info['kernel_name']}.info").write_text(to_text(job))
    used = [own for name, own in sys.modules.items() if name not in before or name.startswith(_OUR_PACKAGES)]
    return [str(file), *(path for own in used if (path := getattr(own, "__file__", None)))]


def _compile_with_cann(function: Callable[..., Any], info: Json, folder: Path) -> None:
    work = folder / "work"
    work.mkdir()
    os.chdir(work)  # CANN writes kernel_meta into the working directory
    call(function, info)
    if not (work / "kernel_meta" / f"{info['kernel_name']}.json").is_file():
        raise opreg.BuildError(f"CANN left no kernel_meta/{info['kernel_name']}.json")
    for file in filter(Path.is_file, (work / "kernel_meta").iterdir()):
        shutil.copy(file, folder)
    shutil.rmtree(work)


def _host_files(info: Json) -> dict[str, bytes]:
    if len(building.built) != 1:
        raise opreg.BuildError(
            f"{info['name']} must call build or cce_build_code once, not {len(building.built)} times"
        )
    name, text = info["kernel_name"], program.dump(building.built[0], info)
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


TASKS: dict[str, Callable[..., Any]] = {"hook": _hook, "records": _records, "compile": _compile}


def _describe(error: BaseException) -> str:
    """The error, after the innermost line of the operator's own code."""
    text = str(error) if isinstance(error, opreg.OpregError | Refused) else f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in (*_OUR_PACKAGES, "opreg", "opreg_aot", "numpy", "__main__", *sys.stdlib_module_names):
            return f"{frame.f_code.co_filename}:{line}: {text}"
    return text


def _end_with(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # it has ended already
        os._exit(1)


def main(request_file: str, reply_file: str) -> None:
    request = json.loads(Path(request_file).read_text())
    _end_with(request["parent"])
    try:
        reply = json.dumps({"result": TASKS[request["task"]](*request["arguments"])})
    except (Exception, Refused) as error:
        reply = json.dumps({"error": _describe(error)})
    Path(reply_file).write_text(reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
