"""Puts the stand-ins under the names that operators import, in CANN's old spelling and its new one."""

import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

from opreg_tbe.dsl import building, tensor
from opreg_tbe.dsl.builders import BUILDERS
from opreg_tbe.dsl.checks import CHECKS, error_function
from opreg_tbe.dsl.chip import chip
from opreg_tbe.dsl.operations import OPERATIONS
from opreg_tbe.dsl.shapes import SHAPES
from opreg_tbe.source import CUBE_FUNCTIONS, UNEMULATED

_BUILDERS_HOMES = ("mindspore.ops", "mindspore.ops.op_info_register")
_SCHEDULE = {"auto_schedule": building.auto_schedule}
_DSL = OPERATIONS | _SCHEDULE | dict.fromkeys(("build", "cce_build_code"), building.build)
_TVM = {"placeholder": tensor.placeholder, "const": tensor.const, "build": building.tvm_build, "Tensor": tensor.Tensor}
_UTILS = CHECKS | SHAPES
_TOPI = {"topi.generic": _SCHEDULE, "topi.cce.util": _UTILS}
_SETTINGS = building.DeviceSettings()
_REGISTER = {"register": building.register}
_CHIP_MODULES = ("te.platform", "te.platform.cce_conf", "tbe.common.platform", "tbe.common.platform.platform_info")
_MODULES: dict[str, Mapping[str, Any]] = {
    **dict.fromkeys(("te.lang.cce", "tbe.dsl"), _DSL),
    **{f"{root}.tvm": _TVM for root in ("te", "tbe")},
    **{f"{root}.tvm.tensor": {"Tensor": tensor.Tensor} for root in ("te", "tbe")},
    **{f"{root}.tvm.target": {"cce": _SETTINGS} for root in ("te", "tbe")},
    **{root + name: members for root in ("", "te.tvm.", "tbe.tvm.") for name, members in _TOPI.items()},
    **{root + name: _UTILS for root in ("te.utils", "tbe.common.utils") for name in ("", ".para_check", ".shape_util")},
    **dict.fromkeys(("te.lang.cce.util", "te.utils.op_utils"), _UTILS),
    **{
        root + name: {"get_error_message": str}
        for root in ("te.utils.error_manager", "tbe.common.utils.errormgr")
        for name in ("", ".error_manager_vector", ".error_manager_util")
    },
    "te.platform.fusion_manager": {"fusion_manager": SimpleNamespace(**_REGISTER), **_REGISTER},
    "tbe.common.register": {"register_op_compute": building.register},
    **{name: {"build_config": _SETTINGS} for name in ("te.platform", "te.platform.cce_build", "tbe.common.buildcfg")},
}
_DYNAMIC = "the dynamic-shape DSL needs CANN; host emulation builds static operators, anew for each call's sizes"
_BY_HAND = "formulas and schedules in plain TVM need CANN; host emulation covers the vector DSL only"
_REFUSALS = {
    **dict.fromkeys(("tik", "cce_params", *CUBE_FUNCTIONS), UNEMULATED),
    **dict.fromkeys(("dynamic", "base", "classify", "variable_shape", "register_operator", "var"), _DYNAMIC),
    **dict.fromkeys(("compute", "create_schedule", "extern", "ir_builder", "reduce_axis", "hybrid"), _BY_HAND),
}


def why_missing(name: str) -> str | None:
    """For a name in a package that is only a stand-in."""
    if not isinstance(sys.modules.get(name.rpartition(".")[0]), StandIn):
        return None
    reason = _REFUSALS.get(name.rpartition(".")[2])
    return f"{name}: {reason}" if reason else f"host emulation has no {name}"


class StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("raise_err_"):
            return error_function(name)
        raise (NotImplementedError if name in _REFUSALS else AttributeError)(why_missing(f"{self.__name__}.{name}"))


def install_dsl(soc_version: str) -> None:
    for name, members in [*_MODULES.items(), *((name, chip(soc_version)) for name in _CHIP_MODULES)]:
        vars(_module(name)).update(members)


def install_builders(imports: Iterable[str]) -> None:
    """MindSpore takes seconds to import, so it is used only for a file that needs more of it than the builders."""
    ours = {f"{home}.{name}" for home in _BUILDERS_HOMES for name in BUILDERS}
    needs_more = any(name.partition(".")[0] == "mindspore" and name not in ours for name in imports)
    if not (needs_more and find_spec("mindspore")):
        for home in _BUILDERS_HOMES:
            vars(_module(home)).update(BUILDERS)


def _module(name: str) -> ModuleType:
    if name not in sys.modules:
        sys.modules[name] = module = StandIn(name)
        module.__path__ = []
        parent, _, own = name.rpartition(".")
        if parent:
            setattr(_module(parent), own, module)
    return sys.modules[name]
