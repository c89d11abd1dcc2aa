"""Losses for classification."""

from typing import Any

import numpy as np

from opreg_ops.references.activations import LogSoftmax
from opreg_ops.references.matrices import refusing_negative
from opreg_ops.references.precision import Array, computed, quiet, widened


@computed
def NegativeLogLikelihoodLoss(
    x: Array, target: Array, weight: Array, ignore_index: int | None, reduction: str
) -> Array:
    counts = np.ones_like(target, bool) if ignore_index is None else target != ignore_index
    classes = np.where(counts, refusing_negative(target, x.shape[1]), 0)
    shares = counts.astype(x.dtype) if weight is None else np.where(counts, np.take(weight, classes), 0)
    losses = np.where(counts, -np.take_along_axis(x, classes[:, None], 1)[:, 0] * shares, 0)
    if reduction == "none":
        return losses
    return losses.sum() / shares.sum() if reduction == "mean" else losses.sum()


@quiet
def SoftmaxCrossEntropyLoss(scores: Array, labels: Array, weights: Array, count: int = 2, **attrs: Any) -> Any:
    log_prob = LogSoftmax(widened(scores), axis=1)
    loss = NegativeLogLikelihoodLoss(log_prob, labels, weights, **attrs)
    return tuple(result.astype(scores.dtype, copy=False) for result in (loss, log_prob)[:count])
