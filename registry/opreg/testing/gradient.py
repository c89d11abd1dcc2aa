"""Checks an op's gradient against finite differences of its own results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opreg.errors import GradientError, OpregError, SelectionError
from opreg.model.arrays import Array
from opreg.model.dtypes import DTYPES
from opreg.model.spec import TensorSpec
from opreg.op import Op
from opreg.testing.case import Case
from opreg.testing.compare import is_inexact, widened
from opreg.testing.data import Call, make_call
from opreg.testing.reference import Reference
from opreg.testing.space import Space
from opreg.testing.verdict import Stop, Verdict

_RANGES = (None, (0.1, 0.9), (1.1, 3.0))  # the first in which the results are finite, as for log and acosh
_PROBES = 8  # elements per input
_SLACK = 8  # on the rounding of a difference


def finest(types: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Differences need digits, so each type variable takes the widest float that it has."""
    order = ("float64", "float32", "float16", "bfloat16")
    return {name: next(((dtype,) for dtype in order if dtype in dtypes), dtypes) for name, dtypes in types.items()}


def check_gradient(op: Op, space: Space, forward: Reference, case: Case, announce: Callable[[str], None]) -> Verdict:
    announce("reference")
    call, outputs = _finite_call(space, forward, case._replace(data="normal", strides="dense"))
    wrt = tuple(at for at, spec in enumerate(call.arguments.inputs) if _is_variable(spec))
    if not wrt or not any(map(is_inexact, outputs)):
        raise Stop("refused", "no floating output depends on a floating input")
    generator = np.random.default_rng(case.seed)
    weights = [
        np.asarray(generator.standard_normal(y.shape)).astype(y.dtype) if is_inexact(y) else None for y in outputs
    ]
    announce("build")
    try:
        backward: Any = op.using(outputs=case.outputs).backward(wrt)
        gradients = backward(
            [x if x is None else x.copy() for x in call.arrays], outputs, weights, call.arguments.attrs
        )
    except (GradientError, SelectionError) as error:
        raise Stop("gradient" if space.op.grad and isinstance(error, GradientError) else "refused", error) from None
    except OpregError as error:
        raise Stop("error", error) from None
    announce("reference")
    for at, gradient in zip(wrt, gradients, strict=True):
        x = call.arrays[at]
        for flat in generator.permutation(x.size)[:_PROBES]:
            index = tuple(map(int, np.unravel_index(flat, x.shape)))
            slope, doubt = _slope(partial(forward, call, case.outputs), call, at, index, outputs, weights)
            found = float(gradient[index])
            if np.isfinite(slope + doubt) and not abs(found - slope) <= doubt * space.op.test.tolerance:
                where = f"{call.arguments.ports[at].name}{list(index)}"
                raise Stop("gradient", f"the gradient of {where} is {found:.6g}; finite differences give {slope:.6g}")
    return Verdict("passed", compared=True)


def _is_variable(spec: TensorSpec | None) -> bool:
    return spec is not None and DTYPES[spec.dtype].kind == "f" and spec.value is None


def _finite_call(space: Space, forward: Reference, case: Case) -> tuple[Call, list[Array]]:
    for limits in _RANGES:
        call = make_call(space, case, limits)
        try:
            outputs = forward(call, case.outputs)
        except OpregError as error:
            raise Stop("refused", error) from None
        if all(np.isfinite(y).all() for y in outputs if is_inexact(y)):
            return call, outputs
    raise Stop("refused", "its results are not finite; narrow `values` under `test`")


def _slope(
    forward: Callable[..., list[Array]], call: Call, at: int, index: Any, outputs: list[Array], weights: list[Any]
) -> tuple[float, float]:
    """Of the weighted sum of the outputs, and how far off it may be. At a kink, any slope between the two will do."""
    arrays = [x for x in (*call.arrays, *outputs) if is_inexact(x)]
    epsilon = 2.0 ** -min(DTYPES[TensorSpec.of(x).dtype].digits for x in arrays)
    x, slopes, noise = call.arrays[at], [], 0.0
    for sign in (1, -1):
        moved = x.copy()
        moved[index] += sign * epsilon ** (1 / 3) * max(abs(float(x[index])), 1)
        step, change = float(moved[index]) - float(x[index]), 0.0
        try:
            results = forward([*call.arrays[:at], moved, *call.arrays[at + 1 :]])
        except OpregError:
            return np.nan, np.nan
        for new, old, weight in zip(results, outputs, weights, strict=True):
            if new.shape != old.shape:
                return np.nan, np.nan
            if weight is not None:
                weight, after, before = widened(weight), widened(new), widened(old)
                change += float(np.sum(weight * (after - before)).real)
                moved_terms = np.sum(np.abs(weight) * (np.abs(before) + 1), where=new != old)
                noise += epsilon * float(moved_terms + 1) / abs(step)
        slopes.append(change / step)
    slope = sum(slopes) / 2
    return slope, abs(slopes[0] - slopes[1]) + _SLACK * noise + epsilon ** (1 / 3) * (abs(slope) + 1)
