"""What MindSpore's graph compiler needs in order to call code that is chosen by the arguments' dtypes and shapes."""

import linecache
from collections.abc import Callable
from typing import Any

from mindspore import Tensor, ops
from mindspore.common.dtype import TensorType

import opreg

_BPROP = """\
def make(choose):
    def bprop({inputs}out, dout):
        return choose({inputs}out, dout)({inputs}out, dout)
    return bprop
"""


class Variable:
    """In place of a number that is not known until the graph runs."""


class Chooser(ops.PrimitiveWithInfer):  # type: ignore[misc]
    """A call of `staged`, made once when a graph is compiled; outside a graph, of `eager` if there is one.

    `staged` gets each argument's value. For a tensor that is no constant, that is a spec, or zeros that MindSpore
    has made up.
    """

    def __init__(self, staged: Callable[..., Any], eager: Callable[..., Any] | None = None) -> None:
        super().__init__("opreg")
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        self.add_prim_attr("forbid_reuse_result", True)
        self.staged, self.eager = staged, eager or staged

    def __infer__(self, *arguments: Any) -> dict[str, Any]:
        values = [_described(own["dtype"], own["shape"], own["value"]) for own in arguments]
        return {"dtype": None, "shape": None, "value": self.staged(*values)}

    def __call__(self, *arguments: Any) -> Any:
        return self.eager(*arguments)


is_eager = Chooser(lambda: False, lambda: True)


def _described(dtype: Any, shape: Any, value: Any) -> Any:
    if isinstance(dtype, TensorType) and (value is None or min(shape, default=0) < 0):
        return opreg.TensorSpec(dtype.element_type(), None if -2 in shape else shape)
    if isinstance(dtype, tuple | list):
        return list(map(_described, dtype, shape or [None] * len(dtype), value or [None] * len(dtype)))
    return Variable() if value is None and dtype is not None else value


def leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


def without_values(value: Any) -> Any:
    """With a spec in place of each tensor."""
    if isinstance(value, tuple | list):
        return list(map(without_values, value))
    return opreg.TensorSpec.of(value) if isinstance(value, Tensor) else value


def bprop_of(choose: Chooser, count: int) -> Callable[..., Any]:
    """MindSpore reads a bprop's source, and wants a parameter for each of the primitive's inputs."""
    source = _BPROP.format(inputs="".join(f"x{at}, " for at in range(count)))
    name = f"<opreg bprop of {count} inputs>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, name, "exec"), namespace)
    return namespace["make"](choose)  # type: ignore[no-any-return]
