"""Changes of dtype."""

from typing import Any

from opreg_ops.references.precision import Array, cast, quiet, widened


@quiet
def Cast(x: Array, to: str, **_for_float8: Any) -> Array:
    return cast(widened(x), to)


def CastLike(x: Array, target: Array, **_for_float8: Any) -> Array:
    return Cast(x, target.dtype.name)
