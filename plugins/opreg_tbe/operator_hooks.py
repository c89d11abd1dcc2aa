"""An operator's own hooks, behind MindSpore's entry points that take the kernel JSON as text."""

from typing import Any

from opreg_tbe.jobs import JobFailed, run_job
from opreg_tbe.kernel_json import from_text


def op_select_format(json_text: str) -> Any:
    """The operator's reply; "" if it has no such function; or "TBEException: " and what went wrong."""
    return _reply("op_select_format", json_text)


def check_supported(json_text: str) -> Any:
    """True or False; "" if the operator has no such function; or "TBEException: " and what went wrong."""
    reply = _reply("check_supported", json_text)
    return reply[0] if isinstance(reply, list) and reply else reply


def _reply(hook: str, json_text: str) -> Any:
    try:
        answer = run_job("hook", [from_text(json_text), hook])
    except JobFailed as error:
        answer = {"raised": error}
    return f"TBEException: {answer['raised']}" if "raised" in answer else answer.get("reply", "")
