"""What `Op.backward` returns."""

from collections.abc import Callable
from typing import Any

from opreg.errors import ArgumentError, brief
from opreg.gradients.derived import Derived
from opreg.gradients.named import Named
from opreg.gradients.tensors import Registered
from opreg.stages.arguments import Narrowing


class Backward:
    """`backward(inputs, outputs, cotangents, attrs)` gives the gradient of each input at `wrt`.

    The three sequences have an item per tensor. None stands for an absent input, and for a cotangent of zeros.
    """

    __slots__ = ("__call__", "_source", "wrt")  # as a slot, __call__ has no method in between
    __call__: Callable[..., tuple[Any, ...]]

    def __init__(self, registration: Registered, narrowing: Narrowing, wrt: tuple[int, ...]) -> None:
        """Raises GradientError if the definition shows that there is no gradient."""
        is_tuple = isinstance(wrt, tuple) and all(type(at) is int and at >= 0 for at in wrt)
        if not (is_tuple and wrt and len(set(wrt)) == len(wrt)):
            raise ArgumentError(f"wrt must be a tuple of one or more different positions of inputs, not {brief(wrt)}")
        self.wrt = wrt
        self._source = (Named if registration.definition.grad else Derived)(registration, narrowing, wrt)
        self.__call__ = self._source.run

    @property
    def takes_outputs(self) -> bool:
        """If not, `outputs` may be empty, and a caller need not keep them."""
        return self._source.takes_outputs
