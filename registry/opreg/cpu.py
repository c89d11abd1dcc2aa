"""What this machine's CPU can run, and the levels that a kernel can be built for."""

import os
import platform
import re
from functools import cache

from opreg.errors import ArgumentError, brief, suggest

# The levels of the x86-64 psABI, with what each adds, as /proc/cpuinfo spells it. Compilers take them as -march.
_X86_64 = {
    "x86-64": "",
    "x86-64-v2": "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3",
    "x86-64-v3": "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}
_LEVELS = {"x86_64": _X86_64, "aarch64": {"armv8-a": ""}}.get(platform.machine(), {})
# On x86-64, most flags tell of the system and its mitigations. These are instructions that a compiler may emit.
_INSTRUCTIONS = re.compile(
    r"(ss?se|avx|amx|bmi|fma|aes|vaes|sha).*|v?pclmulqdq|pni|cx16|lahf_lm|popcnt|abm|f16c|movbe|xsave|adx|gfni|xop|tbm"
)


@cache
def _first_cpu() -> str:
    with open("/proc/cpuinfo") as cpuinfo:
        return cpuinfo.read(16384).partition("\n\n")[0]


def cores() -> int:
    """Those that this process may use, which in a container can be far fewer than the machine has."""
    return len(os.sched_getaffinity(0))


def identity() -> list[str]:
    """What -march=native builds for."""
    return [platform.machine(), *re.findall(r"^(?:flags|Features|CPU part)\s*:.*", _first_cpu(), re.MULTILINE)]


def features() -> frozenset[str]:
    """This machine's architecture, and its instruction sets."""
    flags = " ".join(re.findall(r"^(?:flags|Features)\s*:(.*)", _first_cpu(), re.MULTILINE)).split()
    if _LEVELS is _X86_64:
        flags = [flag for flag in flags if _INSTRUCTIONS.fullmatch(flag)]
    return frozenset([platform.machine(), *flags])


def needs(level: str) -> frozenset[str]:
    """The features that code of this level may use."""
    added = list(_LEVELS.values())[: list(_LEVELS).index(level) + 1]
    return frozenset([platform.machine(), *" ".join(added).split()])


def levels() -> list[str]:
    """Those that this machine has: its own first, the portable one last."""
    return [level for level in reversed(_LEVELS) if needs(level) <= features()]


def level_named(text: str) -> str:
    """A build loads its kernel and runs its Init, so it can be for no level above this machine's."""
    own = levels()
    if not own:
        raise ArgumentError(f"there are no CPU levels for {platform.machine()}")
    name = text.strip().lower()
    level = {"native": own[0], "portable": own[-1]}.get(name, name)
    if level not in own:
        problem = "is above this machine's" if level in _LEVELS else "is no CPU level"
        raise ArgumentError(f"{brief(text)} {problem}{suggest('', ['native', 'portable', *own])}")
    return level
