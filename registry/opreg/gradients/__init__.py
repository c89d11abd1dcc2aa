"""The gradients of an op's inputs: from the backward op that it names, or derived by a backend."""

from opreg.gradients.backward import Backward

__all__ = ["Backward"]
