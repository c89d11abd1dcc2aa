"""The layouts of Ascend devices, by the rules of MindSpore 2.x. Host tensors are NCHW or NCDHW."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from opreg.errors import ArgumentError
from opreg.layouts.blocking import Blocking
from opreg.shapes.dims import UNKNOWN, Shape, Size, is_known, show
from opreg.shapes.helpers import ceil_div

TILE = 16  # the edge of a fractal tile that does not depend on the dtype


class Tensor(NamedTuple):
    """What a layout is asked about."""

    shape: Shape | None
    dtype: str | None
    groups: int = 1
    reshape_type: str = ""
    input_size: int = 16
    hidden_size: int = 16

    @property
    def c0(self) -> int:
        """The length of the innermost block. It is not 32 bytes' worth: float32 has 16 too."""
        return 32 if self.dtype in ("int8", "uint8", "int4") else 16

    def sizes(self, axes: str) -> dict[str, Size]:
        """By axis. A shorter shape is filled out with ones: as `reshape_type` says, or else starting at C."""
        shape = (UNKNOWN,) * len(axes) if self.shape is None else self.shape
        if len(shape) > len(axes):
            raise ArgumentError(f"it holds at most {len(axes)} dimensions, and {show(shape)} has {len(shape)}")
        if len(shape) == len(axes):
            return dict(zip(axes, shape, strict=True))
        letters = self.reshape_type.upper()
        if not set(letters) <= set(axes) or len(set(letters)) < len(letters):
            raise ArgumentError(f"the reshape_type {self.reshape_type!r} must be different letters of {axes}")
        # This is a reshape, as in MindSpore: letters out of order move the sizes, and none of the elements.
        named = dict(zip(letters if len(letters) >= len(shape) else axes[1:], shape, strict=False))
        return {axis: named.get(axis, 1) for axis in axes}


# The steps from the host's layout, none meaning that it is the same; or only a shape, if the order is not known.
Steps = list[Blocking] | Shape | None


def _plain(axes: str, stored: str, tensor: Tensor) -> list[Blocking]:
    blocks = {axis: size for axis, size in (("C", tensor.c0), ("N", TILE)) if f"{axis}0" in stored}
    return [Blocking(stored, tensor.sizes(axes), blocks)]


def _channel_last(tensor: Tensor) -> list[Blocking] | None:
    if tensor.shape is None:
        return None
    if len(tensor.shape) < 3:
        return []
    names = [f"A{at}_" for at in range(len(tensor.shape))]
    return [Blocking(" ".join([names[0], *names[2:], names[1]]), dict(zip(names, tensor.shape, strict=True)))]


def _ndc1hwc0(tensor: Tensor) -> list[Blocking]:
    if len(tensor.shape or ()) == 6:  # it is converted already
        return []
    return _plain("NCDHW", "N D C1 H W C0", tensor)


def _fractal_nz(tensor: Tensor) -> list[Blocking] | None:
    shape = tensor.shape
    if shape is None:
        return None
    if not shape or (len(shape) == 1 and is_known(shape[0]) and (shape[0] == 1 or shape[0] % tensor.c0 == 0)):
        return []
    *batch, rows, columns = shape if len(shape) > 1 else (1, *shape)
    sizes = {f"B{at}_": size for at, size in enumerate(batch)}
    return [Blocking(" ".join([*sizes, "K1 R1 R0 K0"]), sizes | {"R": rows, "K": columns}, {"R": TILE, "K": tensor.c0})]


def _fractal_z(tensor: Tensor) -> list[Blocking]:
    if tensor.groups == 1:
        return _plain("NCHW", "(C1 H W) N1 N0 C0", tensor)
    # Neighbouring groups share one block-diagonal tile, as many as it takes to fill it.
    groups, sizes = tensor.groups, tensor.sizes("NCHW")
    n, c = sizes["N"], sizes["C"]
    if is_known(n) and n % groups:
        raise ArgumentError(f"{groups} groups do not divide {n} output channels")
    shared = UNKNOWN
    if is_known(n) and is_known(c):
        shared = min(groups, math.lcm(tensor.c0 // math.gcd(c, tensor.c0), TILE // math.gcd(n // groups, TILE)))
    diagonal = Blocking("G1 (G0 N) (G0 C) H W", {"G": groups} | sizes | {"N": n // groups}, {"G": shared})
    tiles = Blocking(
        "(G C1 H W) N1 N0 C0", dict(zip("GNCHW", diagonal.shape, strict=True)), {"N": TILE, "C": tensor.c0}
    )
    return [diagonal, tiles]


def _fractal_z_c04(tensor: Tensor) -> list[Blocking]:
    rows = Blocking("N (H W C0)", tensor.sizes("NCHW"), {"C": 4})
    return [rows, Blocking("K1 N1 N0 K0", dict(zip("NK", rows.shape, strict=True)), {"N": TILE, "K": TILE})]


def _at_least_two(tensor: Tensor) -> Shape:
    if tensor.shape is not None and len(tensor.shape) < 2:
        raise ArgumentError(f"it needs 2 or more dimensions, and {show(tensor.shape)} has {len(tensor.shape)}")
    return tensor.shape or (UNKNOWN, UNKNOWN)


def _lstm(tensor: Tensor) -> Shape:
    gates, width, *_ = tensor.sizes("NCHW").values() if tensor.reshape_type else _at_least_two(tensor)
    hidden = gates // 4 if is_known(width) else UNKNOWN
    if is_known(hidden) and width < hidden:
        raise ArgumentError(f"{gates} rows are 4 gates of {hidden}, which is more than the {width} columns")
    return ceil_div(width - hidden, TILE) + ceil_div(hidden, TILE), 4 * ceil_div(hidden, TILE), TILE, TILE


def _gate_blocks(size: Size, tensor: Tensor) -> Size:
    if is_known(size) and size % tensor.hidden_size:
        raise ArgumentError(f"the hidden_size {tensor.hidden_size} does not divide {size}")
    return size // tensor.hidden_size * ceil_div(tensor.hidden_size, tensor.c0)


def _rnn(tensor: Tensor) -> Shape | None:
    *batch, rows, columns = _at_least_two(tensor)
    parts = tensor.input_size, tensor.hidden_size
    if is_known(rows) and rows not in (*parts, sum(parts)):
        raise ArgumentError(f"{rows} is not the input_size {parts[0]}, the hidden_size {parts[1]} or their sum")
    blocks = sum(ceil_div(part, TILE) for part in ([rows] if rows in parts else parts)) if is_known(rows) else UNKNOWN
    return tensor.shape and (*batch, blocks, _gate_blocks(columns, tensor), TILE, tensor.c0)


def _rnn_bias(tensor: Tensor) -> Shape | None:
    return tensor.shape and (*tensor.shape[:-1], _gate_blocks(tensor.shape[-1], tensor) * tensor.c0)


LAYOUTS: dict[str, Callable[[Tensor], Steps]] = {
    "ND": lambda _: [],
    "NCHW": lambda _: [],
    **{name: partial(_plain, "NCHW", " ".join(name)) for name in ("NHWC", "HWCN")},
    **{name: partial(_plain, "NCDHW", " ".join(name)) for name in ("NCDHW", "NDHWC", "DHWCN", "DHWNC")},
    "ChannelLast": _channel_last,
    "NC1HWC0": partial(_plain, "NCHW", "N C1 H W C0"),
    "NC1HWC0_C04": lambda tensor: [Blocking("N C1 H W C0", tensor.sizes("NCHW"), {"C": 4})],
    "C1HWNCoC0": partial(_plain, "NCHW", "C1 H W N C0 C0"),
    "NDC1HWC0": _ndc1hwc0,
    "FRACTAL_Z": _fractal_z,
    "FRACTAL_Z_C04": _fractal_z_c04,
    "FRACTAL_Z_3D": partial(_plain, "NCDHW", "(D C1 H W) N1 N0 C0"),
    "FRACTAL_NZ": _fractal_nz,
    "FRACTAL_ZN_LSTM": _lstm,
    "FRACTAL_ZN_RNN": _rnn,
    "ND_RNN_BIAS": _rnn_bias,
}
