"""The keys that an `aicpu` implementation takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

import opreg
from opreg_aicpu.generations import CURRENT, GENERATIONS, Generation
from opreg_aot.options import OPTIONS as AOT_OPTIONS


def _generation(name: str, _folder: Path) -> Generation:
    if name not in GENERATIONS:
        raise ValueError(f"expected {' or '.join(GENERATIONS)}, not {opreg.brief(name)}")
    return GENERATIONS[name]


def _max_shapes(value: Any, _folder: Path) -> Mapping[str, Any]:
    def is_shape(sizes: Any) -> bool:
        return isinstance(sizes, list | tuple) and all(
            isinstance(size, str) or (type(size) is int and size >= 0) for size in sizes
        )

    if not isinstance(value, Mapping) or not all(map(is_shape, value.values())):
        raise ValueError(f"expected outputs with sizes or inputs' names, as in {{y: [x, 2]}}, not {opreg.brief(value)}")
    return value


OPTIONS = AOT_OPTIONS | {
    "func": evolve(AOT_OPTIONS["func"], required=False),
    "generation": opreg.Option(
        "str", "of the protocol: current, middle or early", default=CURRENT, resolve=_generation
    ),
    "op_name": opreg.Option("str", "the NodeDef's `op`, in place of the op's name and its renames"),
    "max_shapes": opreg.Option("any", "for outputs whose shape the kernel decides", default={}, resolve=_max_shapes),
}
