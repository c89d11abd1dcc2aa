"""vmap. A rule does not say that an op treats the rows of a batch apart, so it is called once for each."""

from typing import Any

import torch
from torch.utils import _pytree as pytree

import opreg


def map_over_batch(overload: Any, label: str, info: Any, in_dims: Any, /, *args: Any, **keywords: Any) -> Any:
    leaves, structure = pytree.tree_flatten(args)
    dims = pytree.tree_leaves(in_dims)

    def call(row: list[Any]) -> Any:
        return overload(*pytree.tree_unflatten(row, structure), **keywords)

    def stack(*rows: torch.Tensor) -> torch.Tensor:
        if any(row.shape != rows[0].shape for row in rows):
            raise opreg.InferError(f"{label} cannot be mapped over this batch: its outputs differ in shape")
        return torch.stack(rows)[: info.batch_size]

    count = int(info.batch_size)
    pairs = list(zip(leaves, dims, strict=True))
    if count:
        columns = [[x] * count if dim is None else x.unbind(dim) for x, dim in pairs]
    else:  # one row of zeros shows the shapes, and keeps the outputs in the graph
        columns = [[x if dim is None else x.sum(dim, dtype=x.dtype)] for x, dim in pairs]
    results = [call(list(row)) for row in zip(*columns, strict=True)]
    return (None, None) if results[0] is None else (pytree.tree_map(stack, *results), 0)
