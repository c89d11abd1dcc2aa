"""What cannot be compiled is refused, never approximated."""

import traceback


class Refused(BaseException):
    """Not an Exception, so that a traced function's own `except` cannot turn it into another result."""

    def __init__(self, code: str, reason: str, place: str | None = None) -> None:
        super().__init__(reason)
        self.code, self.reason, self.place = code, reason, place

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}" if self.place else self.reason


def users_line(error: BaseException) -> str | None:
    """The innermost file:line of the traceback that is in the traced code."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("opreg", "opreg_akg", "numpy", "scipy", "functools") and not file.startswith("<frozen"):
            return f"{file}:{line}"
    return None
