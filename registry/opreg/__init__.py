"""opreg: define a tensor operator once; infer, select, build and run it on any backend.

These are the public names. Plugins, the bundled ones too, import nothing else.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opreg.errors import (
    ArgumentError,
    BuildError,
    CacheError,
    DefinitionError,
    DtypeError,
    FlawWarning,
    GradientError,
    InferError,
    KernelError,
    Location,
    Mistake,
    OpregError,
    PluginError,
    SelectionError,
    UnknownOpError,
    brief,
    suggest,
)

if TYPE_CHECKING:
    from opreg import bridging, cpu, layouts, testing
    from opreg.batch.model import Batch, Build
    from opreg.cache import BuildCache
    from opreg.model.arrays import numpy_dtype
    from opreg.model.definition import Attr, Cell, FunctionRef, Impl, OpDef, Port, RowPattern, Signature
    from opreg.model.dtypes import dtype_name
    from opreg.model.formats import format_name
    from opreg.model.spec import TensorSpec
    from opreg.model.values import as_value, value_type
    from opreg.op import Op
    from opreg.plugins.api import API_VERSION, Backend, Kernel, Option, Pack, Refusal, Request, Saved
    from opreg.plugins.functions import existing_file, load_function
    from opreg.plugins.hooks import hookimpl
    from opreg.reading.source import Document, Source
    from opreg.registry import Registry
    from opreg.shapes.dims import Dim
    from opreg.stages.memory import check_fits_in_memory
    from opreg.stages.select import Choice, Rejection
    from opreg.timings import Timings
    from opreg.workshop import Workshop

# Each is imported on first use, since most of the time of a query is the time of its imports.
_HOMES = {
    "batch.model": "Batch Build",
    "cache": "BuildCache",
    "model.arrays": "numpy_dtype",
    "model.definition": "Attr Cell FunctionRef Impl OpDef Port RowPattern Signature",
    "model.dtypes": "dtype_name",
    "model.formats": "format_name",
    "model.spec": "TensorSpec",
    "model.values": "as_value value_type",
    "op": "Op",
    "plugins.api": "API_VERSION Backend Kernel Option Pack Refusal Request Saved",
    "plugins.functions": "existing_file load_function",
    "plugins.hooks": "hookimpl",
    "reading.source": "Document Source",
    "registry": "Registry",
    "shapes.dims": "Dim",
    "stages.memory": "check_fits_in_memory",
    "stages.select": "Choice Rejection",
    "timings": "Timings",
    "workshop": "Workshop",
}
_LAZY = {name: f"opreg.{module}" for module, names in _HOMES.items() for name in names.split()}

__all__ = [
    "API_VERSION",
    "ArgumentError",
    "Attr",
    "Backend",
    "Batch",
    "Build",
    "BuildCache",
    "BuildError",
    "CacheError",
    "Cell",
    "Choice",
    "DefinitionError",
    "Dim",
    "Document",
    "DtypeError",
    "FlawWarning",
    "FunctionRef",
    "GradientError",
    "Impl",
    "InferError",
    "Kernel",
    "KernelError",
    "Location",
    "Mistake",
    "Op",
    "OpDef",
    "OpregError",
    "Option",
    "Pack",
    "PluginError",
    "Port",
    "Refusal",
    "Registry",
    "Rejection",
    "Request",
    "RowPattern",
    "Saved",
    "SelectionError",
    "Signature",
    "Source",
    "TensorSpec",
    "Timings",
    "UnknownOpError",
    "Workshop",
    "as_value",
    "bridging",
    "brief",
    "check_fits_in_memory",
    "cpu",
    "dtype_name",
    "existing_file",
    "format_name",
    "hookimpl",
    "layouts",
    "load_function",
    "numpy_dtype",
    "suggest",
    "testing",
    "value_type",
]


def __getattr__(name: str) -> Any:
    if name in ("bridging", "cpu", "layouts", "testing"):
        return import_module(f"opreg.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'opreg' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_LAZY[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
