"""The standard op pack: ONNX's operators, in the namespace `std`.

definitions/  the YAML, a file per family
references/   a NumPy function per op, under the op's name; pyfunc runs it and akg compiles it
kernels/      sources for aot, tbe and aicpu
"""

from pathlib import Path

import opreg


@opreg.hookimpl
def opreg_pack() -> opreg.Pack:
    return opreg.Pack("std", Path(__file__).parent / "definitions")
