"""The TBE backend's hooks."""

import sys
from typing import Any

import opreg
from opreg_aot.toolchain import NoCompiler, find_compiler
from opreg_tbe import inference, rows
from opreg_tbe.compiler import PROGRAM_SUFFIX, compile_job
from opreg_tbe.jobs import TIME_LIMIT, JobFailed, run_job
from opreg_tbe.kernel_json import DEFAULT_SOC, Json, Purpose, kernel_json, to_text
from opreg_tbe.records import read_code
from opreg_tbe.source import UNEMULATED, Operator, cann_folders, contents, operator_of

_OPTIONS = {
    "func": opreg.Option("function", "the operator's build function, as file.py:name or package.module:name"),
    "soc_version": opreg.Option("str", "the chip that the kernel JSON names", default=DEFAULT_SOC),
    "time_limit": opreg.Option("float", "the seconds that a hook or a build may take", default=TIME_LIMIT),
}
_MAX_REPLIES = 1024  # remembered per implementation


@opreg.hookimpl
def opreg_backend() -> opreg.Backend:
    return opreg.Backend(
        "tbe",
        targets=("ascend",),
        rank=30,
        options=_OPTIONS,
        unavailable=None if sys.platform == "linux" else "TBE operators build on Linux only",
        doc="Ascend AI Core operators; without CANN, in host emulation",
        emulated=not cann_folders(),
        compiles_per_shape=True,
        score_row=rows.score,
        read_code=read_code,
    )


@opreg.hookimpl
def opreg_infer(request: opreg.Request) -> list[opreg.TensorSpec | str] | None:
    operator, impl = operator_of(request), request.impl
    if operator.file is None or not request.is_static or cann_folders() or _obstacle(request, operator):
        return None
    offered = opreg_select_format(request) if not impl.lists_formats or impl.facts.get("dynamic_format") else None
    stored = inference.in_nearest_row(request, [list(row) for row in impl.rows] if offered is None else offered)
    if stored is None or opreg_check_supported(stored):
        return None
    if not any(port.type.is_open for port in request.output_ports):
        return [output.dtype for output in stored.outputs]
    try:
        placeholders, results = _run(request, "shapes", kernel_json(stored, operator, "compile"))
    except JobFailed as error:
        hint = "the operator was given outputs of unknown sizes; if it needs them, give the op a shape rule in YAML"
        raise JobFailed(f"{error}\n{hint}") from None
    inputs, answers = [spec for spec in stored.inputs if spec], []
    for result, output, port in zip(results, stored.outputs, request.output_ports, strict=True):
        shape = inference.logical_shape(tuple(result), output, inputs, list(map(tuple, placeholders)))
        is_open = port.type.is_open and output.shape is None
        answers.append(opreg.TensorSpec(output.dtype, shape) if is_open and shape is not None else output.dtype)
    return answers


@opreg.hookimpl
def opreg_select_format(request: opreg.Request) -> list[rows.Row] | None:
    operator = operator_of(request)
    answer = {} if _obstacle(request, operator) else _ask(request, operator, "op_select_format")
    if "raised" in answer:
        raise JobFailed(answer["raised"])
    return rows.replied_rows(request, answer["reply"]) if answer else rows.pattern_rows(request)


@opreg.hookimpl
def opreg_check_supported(request: opreg.Request) -> opreg.Refusal | str | None:
    operator = operator_of(request)
    if problem := rows.format_problem(request):
        return opreg.Refusal("layout", problem)
    if operator.file is None:  # with its code, it is built for the real sizes of each call
        is_dynamic = request.impl.facts.get("dynamic_shape")
        return None if request.is_static or is_dynamic else "some sizes are open, and the record is for static shapes"
    if obstacle := _obstacle(request, operator):
        return obstacle
    answer = _ask(request, operator, "check_supported")
    if "raised" in answer:
        return f"check_supported failed: {answer['raised']}"
    reply = answer.get("reply", True)
    supported, *reason = reply if isinstance(reply, list) and reply else [reply]
    if supported is True:
        return None
    said = "no" if supported is False else opreg.brief(supported)
    return ": ".join([f"check_supported in {operator.file.name} says {said}", *map(str, reason)])


@opreg.hookimpl
def opreg_build(request: opreg.Request) -> opreg.Kernel:
    operator = operator_of(request)
    job = kernel_json(request, operator, "compile")
    name = job["op_info"]["kernel_name"]
    described = {f"{name}.info": to_text(job).encode()}
    if operator.file is None:
        reason = f"{request.impl.location} only describes a kernel; give it a `func`, or set TBE_IMPL_PATH"
        return opreg.Kernel.unrunnable(reason, described)
    if not all(spec is None or spec.is_static for spec in (*request.inputs, *request.outputs)):
        return opreg.Kernel.unrunnable("a TBE kernel needs the sizes of all its inputs and outputs", described)
    files = compile_job(job, request.options["time_limit"])
    if name + PROGRAM_SUFFIX not in files:
        return opreg.Kernel.unrunnable("CANN built this kernel for a device, and opreg does not launch on one", files)
    from opreg_tbe.launch import launcher  # needs NumPy, which selection does not

    return opreg.Kernel(launcher(request, files[name + PROGRAM_SUFFIX], operator.function), files)


def _obstacle(request: opreg.Request, operator: Operator) -> opreg.Refusal | None:
    """What keeps the operator's code from being run."""
    if operator.file is None:
        return None
    order = list(request.impl.facts.get("real_input_index", ()))
    if order != list(range(len(order))) or request.impl.facts.get("input_to_attr_index"):
        reason = (
            "real_input_index and input_to_attr_index are not applied; declare the ports as the function takes them"
        )
        return opreg.Refusal("unsupported", reason)
    if cann_folders():
        return None
    if used := contents(operator.file).device_only:
        return opreg.Refusal("needs-cann", f"{operator.file.name} uses {used}. {UNEMULATED}")
    try:
        find_compiler("C")
    except NoCompiler as error:
        return opreg.Refusal("unavailable", str(error))
    return None


def _ask(request: opreg.Request, operator: Operator, hook: Purpose) -> Json:
    """What the operator's own hook gave, under "reply" or "raised". It is empty if there is none."""
    if operator.file is None or not contents(operator.file).may_have(hook):
        return {}
    return dict(_run(request, "hook", kernel_json(request, operator, hook), hook))


def _run(request: opreg.Request, task: str, job: Json, *more: str) -> Any:
    """Rows that differ only in their formats put the same question."""
    replies, key = request.memo.setdefault("replies", {}), (task, job["op_info"]["kernel_name"], *more)
    if key not in replies:
        if len(replies) >= _MAX_REPLIES:
            replies.clear()
        replies[key] = run_job(task, [job, *more], request.options["time_limit"])
    return replies[key]
