"""The names of memory layouts."""

from functools import cache
from typing import Any

from opreg.errors import brief, suggest

ND = "ND"  # as on the host, at any rank
HOST_FORMATS = (ND, "NCHW")  # stored as the host stores them

FORMATS = (
    *HOST_FORMATS,
    *("NCDHW", "NHWC", "HWCN", "ChannelLast", "NDHWC", "DHWCN", "DHWNC"),
    *("NC1HWC0", "NC1HWC0_C04", "C1HWNCoC0", "NDC1HWC0"),
    *("FRACTAL_Z", "FRACTAL_Z_C04", "FRACTAL_Z_3D", "FRACTAL_NZ"),
    *("FRACTAL_ZN_LSTM", "FRACTAL_ZN_RNN", "ND_RNN_BIAS"),
)
_SPELLINGS = {name.lower(): name for name in FORMATS} | {"defaultformat": ND, "fracz": "FRACTAL_Z"}


@cache
def plugin_formats() -> dict[str, Any]:
    """The entry points of the layouts that plugins add, by format. Naming one imports nothing."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="opreg.layouts")}


def format_name(text: object) -> str:
    spelling = text.strip().lower() if isinstance(text, str) else ""
    if name := _SPELLINGS.get(spelling):
        return name
    for name in plugin_formats():
        if name.lower() == spelling:
            return name
    raise ValueError(f"unknown format {brief(text)}{suggest(text, [*FORMATS, *plugin_formats()])}")


def same_layout(a: str, b: str, shape: tuple[Any, ...] | None) -> bool:
    as_on_host = (*HOST_FORMATS, "NCDHW") if shape and len(shape) == 5 else HOST_FORMATS
    return a == b or (a in as_on_host and b in as_on_host)
