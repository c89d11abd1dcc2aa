"""The AKG backend: a NumPy function, a hybrid loop kernel or a composite file becomes one fused native kernel.

tracing/, hybrid/, composite/  ->  ir/graph  ->  schedule/  ->  ir/loops  ->  codegen/  ->  opreg_aot
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opreg_akg.hybrid.kernel import kernel
    from opreg_akg.threads import set_num_threads
    from opreg_akg.tracing.erf import erf

__all__ = ["erf", "kernel", "set_num_threads"]

_HOMES = {"erf": "opreg_akg.tracing.erf", "kernel": "opreg_akg.hybrid.kernel", "set_num_threads": "opreg_akg.threads"}


def __getattr__(name: str) -> Any:
    """On first use, since reading a composite file needs no NumPy. The DSL's intrinsics can be imported too."""
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if not name.startswith("_") and name in (intrinsics := import_module("opreg_akg.hybrid.intrinsics").INTRINSICS):
        return intrinsics[name]
    raise AttributeError(f"module 'opreg_akg' has no attribute {name!r}")
