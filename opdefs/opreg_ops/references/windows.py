"""Convolutions and pools. They loop over a window's elements, and each turn takes that element of every window."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from opreg_ops.references.matrices import centred, wrapped
from opreg_ops.references.normalization import lp_norm, per_channel
from opreg_ops.references.precision import Array, computed, limits
from opreg_ops.references.reductions import mean

Sizes = Sequence[int]

_MAX_UNROLLED = 16  # a longer window of a pool is an axis to reduce over, which keeps compiled code short
_COLUMN_BYTES = 1 << 22  # a convolution lays out windows for about this much of the batch at a time


class Slide(NamedTuple):
    """A window's way along one axis."""

    kernel: int
    stride: int
    dilation: int
    before: int  # padding
    after: int
    places: int

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def reach(self) -> int:
        return (self.places - 1) * self.stride + self.span

    def taps(self) -> list[slice]:
        """For each element of the window, where it lies in the padded axis."""
        length = self.reach - self.span + 1
        return [slice(start, start + length, self.stride) for start in range(0, self.span, self.dilation)]

    def sharing(self, padding: int, auto_pad: str) -> "Slide":
        padding = max(padding, 0)
        before = padding // 2 if auto_pad == "SAME_UPPER" else padding - padding // 2
        return self._replace(before=before, after=padding - before)


def _as_given(kernel: Sizes, strides: Sizes, dilations: Sizes, pads: Sizes, **_: Any) -> list[Slide]:
    rank = len(kernel)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    return [Slide(kernel[at], strides[at], dilations[at], pads[at], pads[rank + at], 0) for at in range(rank)]


def _slides(x: Array, kernel: Sizes, auto_pad: str, ceil_mode: bool = False, **attrs: Any) -> Iterator[Slide]:
    for size, slide in zip(x.shape[2:], _as_given(kernel, **attrs), strict=True):
        if auto_pad.startswith("SAME"):
            slide = slide.sharing((size - 1) // slide.stride * slide.stride + slide.span - size, auto_pad)
        last = size + slide.before + slide.after - slide.span  # where a window may start
        if ceil_mode and auto_pad == "NOTSET":
            last = min(last + slide.stride, size + slide.before) - 1
        yield slide._replace(places=last // slide.stride + 1)


def _padded(x: Array, slides: Sequence[Slide], fill: Any = 0) -> Array:
    """Along the last axes, one for each slide."""
    shape, inside = list(x.shape), []
    for axis, slide in enumerate(slides, -len(slides)):
        inside.append(slice(slide.before, slide.before + x.shape[axis]))
        shape[axis] = max(inside[-1].stop, slide.reach)  # with ceil_mode, that may pass the padding that was asked for
    if tuple(shape) == x.shape:
        return x
    padded: Array = np.full_like(x, fill, shape=shape, order="C")
    padded[..., *inside] = x
    return padded


@computed
def Conv(x: Array, w: Array, bias: Array, group: int, **attrs: Any) -> Array:
    slides = list(_slides(x, w.shape[2:], **attrs))
    places, depth = [slide.places for slide in slides], math.prod(w.shape[1:])
    filters = w.reshape(group, len(w) // group, depth)

    def convolve(images: Array) -> Array:
        images = _padded(images, slides)
        taps = [images[:, :, None, *tap] for tap in itertools.product(*(slide.taps() for slide in slides))]
        columns = np.concatenate(taps, 2) if len(taps) > 1 else taps[0]
        y = filters @ columns.reshape(len(images), group, depth, math.prod(places))
        y = y.reshape(len(images), len(w), *places)
        return y if bias is None else y + per_channel(bias, y)

    step = max(_COLUMN_BYTES // max(group * depth * math.prod(places) * x.dtype.itemsize, 1), 1)
    return (
        convolve(x)
        if len(x) <= step
        else np.concatenate([convolve(x[at : at + step]) for at in range(0, len(x), step)])
    )


def ConvInteger(x: Array, w: Array, x_zero_point: Array, w_zero_point: Array, **attrs: Any) -> Array:
    if w_zero_point is not None:
        w_zero_point = w_zero_point.reshape(w_zero_point.size, *[1] * (w.ndim - 1))
    return wrapped(Conv(centred(x, x_zero_point), centred(w, w_zero_point), None, **attrs))


@computed
def ConvTranspose(x: Array, w: Array, bias: Array, group: int, auto_pad: str, **attrs: Any) -> Array:
    (batch, channels, *sizes), maps = x.shape, w.shape[1] * group
    slides, lengths = [], []
    for at, slide in enumerate(_as_given(w.shape[2:], **attrs)):
        slide = slide._replace(places=sizes[at])
        full = slide.reach + (attrs["output_padding"][at] if attrs["output_padding"] else 0)
        if attrs["output_shape"] or auto_pad.startswith("SAME"):
            lengths.append(attrs["output_shape"][at] if attrs["output_shape"] else sizes[at] * slide.stride)
            slide = slide.sharing(full - lengths[at], auto_pad)
        else:
            lengths.append(full - slide.before - slide.after)
        slides.append(slide)
    filters = w.reshape(group, channels // group, math.prod(w.shape[1:])).mT
    y = filters @ x.reshape(batch, group, channels // group, math.prod(sizes))
    y = y.reshape(batch, maps, *w.shape[2:], *sizes)
    for axis, (slide, length) in enumerate(zip(slides, lengths, strict=True), -len(sizes)):
        y = _overlap(y, slide, axis, length)
    return y if bias is None else y + per_channel(bias, y)


def _overlap(windows: Array, slide: Slide, axis: int, length: int) -> Array:
    """Adds up windows where they meet along an axis, which counts from the end. Their elements are on axis 2."""
    later, shape = [slice(None)] * (-1 - axis), [*windows.shape[:2], *windows.shape[3:]]
    shape[axis] = max(slide.reach, slide.before + length)
    y: Array = np.zeros_like(windows, shape=shape)
    for at, tap in enumerate(slide.taps()):
        y[..., tap, *later] += windows[:, :, at]
    return y[..., slide.before : slide.before + length, *later]


def _fold(combine: Any, slide: Slide, axis: int, *arrays: Array, term: Any = lambda x: x) -> Array:
    """Each window along one axis, which counts from the end, combined over `term` of the arrays' elements."""
    later = [slice(None)] * (-1 - axis)
    if slide.kernel <= _MAX_UNROLLED:
        return reduce(combine, (term(*(x[..., tap, *later] for x in arrays)) for tap in slide.taps()))
    key: Any = ..., slide.taps()[0], *later, slice(None, None, slide.dilation)
    return combine.reduce(term(*(np.moveaxis(sliding_window_view(x, slide.span, axis)[key], -1, 0) for x in arrays)))


def _pool(combine: Any, x: Array, slides: Sequence[Slide], fill: Any = 0) -> Array:
    """An axis at a time, so that a window costs the sum of its sizes and not their product."""
    x = _padded(x, slides, fill)
    for axis, slide in enumerate(slides, -len(slides)):
        x = _fold(combine, slide, axis, x)
    return x


@computed
def MaxPool(x: Array, kernel_shape: Sizes, storage_order: bool, count: int = 2, **attrs: Any) -> Any:
    slides, lowest = list(_slides(x, kernel_shape, **attrs)), limits(x)[0]
    if count == 1:
        return _pool(np.maximum, x, slides, lowest)
    space, area = x.shape[2:], math.prod(x.shape[2:])
    y, places = _padded(x, slides, lowest), _padded(np.arange(area).reshape(1, 1, *space), slides, area)
    for axis, slide in enumerate(slides, -len(slides)):
        peaks = _fold(np.maximum, slide, axis, y)
        y, places = peaks, _fold(np.minimum, slide, axis, y, places, term=partial(_if_peak, peaks, area))
    found = places < area
    if storage_order:
        digits = [places // math.prod(space[at + 1 :]) % size for at, size in enumerate(space)]
        places = sum(digit * math.prod(space[:at]) for at, digit in enumerate(digits))
    starts = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(space)) * area
    return y, np.where(found, starts + places, -1)


def _if_peak(peaks: Array, otherwise: int, values: Array, places: Array) -> Array:
    return np.where((values == peaks) | (values != values), places, otherwise)


@computed
def AveragePool(x: Array, kernel_shape: Sizes, count_include_pad: bool, **attrs: Any) -> Array:
    slides = list(_slides(x, kernel_shape, **attrs))
    if count_include_pad:
        return _pool(np.add, x, slides) / math.prod(kernel_shape)
    counts = [_pool(np.add, np.ones(size, x.dtype), [slide]) for size, slide in zip(x.shape[2:], slides, strict=True)]
    return _pool(np.add, x, slides) / reduce(np.multiply.outer, counts)


@computed
def LpPool(x: Array, kernel_shape: Sizes, p: int, **attrs: Any) -> Array:
    return _pool(np.add, abs(x) ** p, list(_slides(x, kernel_shape, **attrs))) ** (1 / p)


def _space(x: Array) -> tuple[int, ...]:
    return tuple(range(2, x.ndim))


GlobalAveragePool = computed(lambda x: mean(x, _space(x)))
GlobalMaxPool = computed(lambda x: x.max(_space(x), keepdims=True, initial=-np.inf))
GlobalLpPool = computed(lambda x, p: lp_norm(x, p, _space(x)))
