"""Generated kernels in a bundle: a binding per signature, as JSON, with its library and constants beside it."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import opreg
from opreg_akg.binding import Binding, Matrix, open_library
from opreg_aot.library import Library

_SHOWN = 4  # signatures, in a refusal


def save(built: Mapping[str, tuple[Binding, Library]], keep: Callable[[str, bytes], str]) -> str:
    """`built` has a binding and its library, by signature. Gives the name of the table."""
    table = {
        signature: binding._asdict()
        | {
            "library": keep("kernel.so", library.image),
            "slots": binding.slots.hex(),
            "constants": [None if x is None else keep("constant.bin", x.tobytes()) for x in binding.constants],
        }
        for signature, (binding, library) in built.items()
    }
    return keep("kernels.json", json.dumps(table, default=_plain).encode())


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)


class Prebuilt:
    def __init__(self, path: Path) -> None:
        self._folder, self._table = path.parent, json.loads(path.read_bytes())
        self._library = cache(open_library)

    def refusal(self, request: opreg.Request) -> opreg.Refusal | None:
        if request.signature in self._table:
            return None
        held = [f"({signature})" for signature in self._table]
        more = f" and {len(held) - _SHOWN} more" * (len(held) > _SHOWN)
        return opreg.Refusal("not-bundled", f"the bundle has this kernel only for {', '.join(held[:_SHOWN])}{more}")

    def entry(self, request: opreg.Request) -> tuple[Binding, Library]:
        stored = self._table[request.signature]
        extras = list(map(opreg.TensorSpec.parse, stored["extras"]))
        constants = [
            name and np.fromfile(self._folder / name, opreg.numpy_dtype(spec.dtype))
            for name, spec in zip(stored["constants"], extras, strict=True)
        ]
        binding = Binding(
            [step if isinstance(step, str) else [Matrix(*matrix) for matrix in step] for step in stored["steps"]],
            bytes.fromhex(stored["slots"]),
            extras,
            constants,
            list(map(opreg.TensorSpec.parse, stored["outputs"])),
            {int(at): source for at, source in stored["overwrites"].items()},
            tuple(stored["updates"]),
            stored["failures"],
            stored["scratch_bytes"],
        )
        return binding, self._library(self._folder / stored["library"])
