"""The names of memory layouts."""

from opreg.errors import brief, suggest

ND = "ND"  # as on the host, at any rank
HOST_FORMATS = (ND, "NCHW", "NCDHW")  # stored as the host stores them

FORMATS = (
    *HOST_FORMATS,
    *("NHWC", "HWCN", "ChannelLast", "NDHWC", "DHWCN", "DHWNC"),
    *("NC1HWC0", "NC1HWC0_C04", "C1HWNCoC0", "NDC1HWC0"),
    *("FRACTAL_Z", "FRACTAL_Z_C04", "FRACTAL_Z_3D", "FRACTAL_NZ"),
    *("FRACTAL_ZN_LSTM", "FRACTAL_ZN_RNN", "ND_RNN_BIAS"),
)
_SPELLINGS = {name.lower(): name for name in FORMATS} | {"defaultformat": ND, "fracz": "FRACTAL_Z"}


def format_name(text: object) -> str:
    if isinstance(text, str) and (name := _SPELLINGS.get(text.strip().lower())):
        return name
    raise ValueError(f"unknown format {brief(text)}{suggest(text, FORMATS)}")


def same_layout(a: str, b: str) -> bool:
    return a == b or (a in HOST_FORMATS and b in HOST_FORMATS)
