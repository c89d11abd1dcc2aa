"""The TBE backend's hooks."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import opreg
from opreg_aot.toolchain import NoCompiler, find_compiler
from opreg_tbe import rows
from opreg_tbe.compiler import PROGRAM_SUFFIX, compile_job
from opreg_tbe.jobs import run_job
from opreg_tbe.kernel_json import DEFAULT_SOC, Purpose, kernel_json, to_text
from opreg_tbe.records import read_code
from opreg_tbe.source import UNEMULATED, Operator, contents, has_cann, operator_of

_OPTIONS = {
    "func": opreg.Option("function", "the operator's build function, as file.py:name or package.module:name"),
    "soc_version": opreg.Option("str", "the chip that the kernel JSON names", default=DEFAULT_SOC),
}
_MAX_REPLIES = 1024  # remembered per implementation


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    return opreg.Backend(
        "tbe",
        ("ascend",),
        30,
        _OPTIONS,
        unavailable=None if sys.platform == "linux" else "TBE operators build on Linux only",
        doc="Ascend AI Core operators; without CANN, in host emulation",
        emulated=not has_cann(),
        compiles_per_shape=True,
        score_row=rows.score,
        read_code=read_code,
    )


@opreg.hookimpl
def opreg_select_format(request: opreg.Request) -> list[rows.Row] | None:
    operator = operator_of(request)
    if not _obstacle(operator) and (reply := _ask(request, operator, "op_select_format")) is not None:
        return rows.replied_rows(request, reply)
    return rows.pattern_rows(request)


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> opreg.Refusal | str | None:
    operator = operator_of(request)
    if problem := rows.format_problem(request):
        return opreg.Refusal("layout", problem)
    if operator.file is None:  # with its code, it is built for the real sizes of each call
        is_dynamic = request.impl.facts.get("dynamic_shape")
        return None if request.is_static or is_dynamic else "some sizes are open, and the record is for static shapes"
    if obstacle := _obstacle(operator):
        return obstacle
    reply = _ask(request, operator, "check_supported")
    supported, *reason = reply if isinstance(reply, list) and reply else [reply]
    if supported is None or supported is True:
        return None
    return ": ".join([f"check_supported in {operator.file.name} says no", *map(str, reason)])


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    operator = operator_of(request)
    job = kernel_json(request, operator, "compile")
    name = job["op_info"]["kernel_name"]
    described = {f"{name}.info": to_text(job).encode()}
    if operator.file is None:
        reason = f"{request.impl.location} only describes a kernel; give it a `func`, or set TBE_IMPL_PATH"
        return opreg.Kernel(_cannot_run(reason), described)
    if not all(spec is None or spec.is_static for spec in (*request.inputs, *request.outputs)):
        return opreg.Kernel(_cannot_run("a TBE kernel needs the sizes of all its inputs and outputs"), described)
    files = compile_job(job)
    if name + PROGRAM_SUFFIX not in files:
        return opreg.Kernel(_cannot_run("CANN built this kernel for a device, and opreg does not launch on one"), files)
    from opreg_tbe.launch import launcher  # needs NumPy, which selection does not

    return opreg.Kernel(launcher(request, files[name + PROGRAM_SUFFIX], operator.function), files)


def _obstacle(operator: Operator) -> opreg.Refusal | None:
    """What keeps the operator's code from host emulation."""
    if operator.file is None or has_cann():
        return None
    if used := contents(operator.file).device_only:
        return opreg.Refusal("needs-cann", f"{operator.file.name} uses {used}. {UNEMULATED}")
    try:
        find_compiler("C")
    except NoCompiler as error:
        return opreg.Refusal("unavailable", str(error))
    return None


def _ask(request: opreg.Request, operator: Operator, hook: Purpose) -> Any:
    """The reply of the operator's own hook, or None if it has none."""
    if operator.file is None or hook not in contents(operator.file).names:
        return None
    job, replies = kernel_json(request, operator, hook), request.memo.setdefault(hook, {})
    name = job["op_info"]["kernel_name"]
    if name not in replies:
        if len(replies) >= _MAX_REPLIES:
            replies.clear()
        replies[name] = run_job("hook", [job, hook]) or False
    return replies[name]


def _cannot_run(reason: str) -> Callable[..., Any]:
    def run(*_inputs: Any) -> NoReturn:
        raise opreg.KernelError(reason)

    return run
