"""What a worker says of one case."""

from typing import NamedTuple


class Verdict(NamedTuple):
    kind: str  # passed; refused, for a case that was not run; or else the check that failed
    message: str = ""
    compared: bool = False  # with a reference

    @property
    def is_finding(self) -> bool:
        return self.kind not in ("passed", "refused")


class Stop(Exception):
    """Ends a case with this verdict."""

    def __init__(self, kind: str, message: object) -> None:
        self.verdict = Verdict(kind, str(message))
