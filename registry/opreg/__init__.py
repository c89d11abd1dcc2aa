"""opreg: define a tensor operator once; infer, select, build and run it on any backend.

These are the public names. Plugins, the bundled ones too, import nothing else.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opreg import layouts
from opreg.errors import (
    ArgumentError,
    BuildError,
    CacheError,
    DefinitionError,
    DtypeError,
    FlawWarning,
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
from opreg.model.definition import Attr, Cell, FunctionRef, Impl, OpDef, Port, RowPattern, Signature
from opreg.model.dtypes import dtype_name
from opreg.model.formats import format_name
from opreg.model.spec import TensorSpec
from opreg.model.values import as_value, value_type
from opreg.op import Op
from opreg.plugins.api import API_VERSION, Backend, Kernel, Option, Pack, Refusal, Request
from opreg.plugins.functions import existing_file, load_function
from opreg.plugins.hooks import hookimpl
from opreg.reading.source import Document, Source
from opreg.registry import Registry
from opreg.shapes.dims import Dim
from opreg.stages.memory import check_fits_in_memory
from opreg.stages.select import Choice, Rejection
from opreg.timings import Timings

if TYPE_CHECKING:
    from opreg.cache import BuildCache
    from opreg.model.arrays import numpy_dtype

_LAZY = {"BuildCache": "opreg.cache", "numpy_dtype": "opreg.model.arrays"}  # a query needs neither

__all__ = [
    "API_VERSION",
    "ArgumentError",
    "Attr",
    "Backend",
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
    "SelectionError",
    "Signature",
    "Source",
    "TensorSpec",
    "Timings",
    "UnknownOpError",
    "as_value",
    "brief",
    "check_fits_in_memory",
    "dtype_name",
    "existing_file",
    "format_name",
    "hookimpl",
    "layouts",
    "load_function",
    "numpy_dtype",
    "suggest",
    "value_type",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'opreg' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_LAZY[name]), name)
    return value
