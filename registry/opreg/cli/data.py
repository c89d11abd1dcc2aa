"""What several commands put into their JSON."""

import json
import os
from typing import Any

from opreg.errors import OpregError
from opreg.registry import Registry


def load_data(*registries: Registry) -> dict[str, Any]:
    flaws = [mistake_data(flaw) for registry in registries for flaw in registry.flaws]
    passed_over = [file for registry in registries for file in registry.passed_over]
    return {"flaws": flaws, "passed_over": passed_over} if flaws or passed_over else {}


def json_text(data: Any) -> str:
    """JSON has no infinity or NaN, so such a default comes as text."""
    text = json.dumps(data, indent=2, default=str)
    if "Infinity" in text or "NaN" in text:
        text = json.dumps(json.loads(text, parse_constant=str), indent=2)
    return text


def mistake_data(mistake: Any) -> dict[str, Any]:
    return {**mistake.location._asdict(), "message": mistake.message}


def rejection_data(rejection: Any) -> dict[str, Any]:
    return {
        "backend": rejection.backend,
        "code": rejection.code,
        "reason": rejection.reason,
        "location": str(rejection.impl.location),
    }


def original_traceback(error: BaseException) -> str:
    """Of the exception in a plugin or in user code that `error` reports, without our own frames above it."""
    cause = error.__cause__
    if cause is None or isinstance(cause, OpregError):
        return ""
    import traceback

    import pluggy

    report = traceback.TracebackException.from_exception(cause)
    plumbing = (
        os.path.dirname(os.path.dirname(__file__)) + os.sep,
        os.path.dirname(pluggy.__file__),
        "<",
    )
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(plumbing)]
    return "".join(report.format()).rstrip()
