"""Puts the stand-ins under the names that operators import, in CANN's old spelling and its new one."""

import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

from opreg_tbe.dsl import building, tensor
from opreg_tbe.dsl.builders import BUILDERS
from opreg_tbe.dsl.checks import CHECKS
from opreg_tbe.dsl.operations import OPERATIONS
from opreg_tbe.source import CUBE_FUNCTIONS, UNEMULATED

_BUILDERS_HOME = "mindspore.ops.op_info_register"
_SCHEDULE = {"auto_schedule": building.auto_schedule}
_DSL = OPERATIONS | _SCHEDULE | dict.fromkeys(("build", "cce_build_code"), building.build)
_TVM = {"placeholder": tensor.placeholder, "const": tensor.const, "build": building.tvm_build, "Tensor": tensor.Tensor}
_TOPI = {"topi.generic": _SCHEDULE, "topi.cce.util": CHECKS}
_CHIP = dict.fromkeys(("api_check_support", "intrinsic_check_support"), building.is_supported)
_MODULES: dict[str, Mapping[str, Any]] = {
    "te.lang.cce": _DSL,
    "tbe.dsl": _DSL,
    "te.lang.cce.util": CHECKS,
    **{f"{root}.tvm": _TVM for root in ("te", "tbe")},
    **{f"{root}.tvm.target": {"cce": building.device_settings} for root in ("te", "tbe")},
    **{root + name: members for root in ("", "te.tvm.", "tbe.tvm.") for name, members in _TOPI.items()},
    **{f"{root}.utils.{name}": CHECKS for root in ("te", "tbe.common") for name in ("para_check", "shape_util")},
    "te.utils.op_utils": CHECKS,
    **dict.fromkeys(("te.platform", "te.platform.cce_conf", "tbe.common.platform"), _CHIP),
    "te.platform.fusion_manager": {
        "fusion_manager": SimpleNamespace(register=building.register),
        "register": building.register,
    },
    "tbe.common.register": {"register_op_compute": building.register},
    "tbe.common.buildcfg": {"build_config": building.device_settings},
}


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in ("tik", "cce_params", *CUBE_FUNCTIONS):
            raise NotImplementedError(f"{self.__name__}.{name}: {UNEMULATED}")
        raise AttributeError(f"host emulation has no {self.__name__}.{name}")


def install_dsl() -> None:
    for name, members in _MODULES.items():
        vars(_module(name)).update(members)


def install_builders(imports: Iterable[str]) -> None:
    """MindSpore takes seconds to import, so it is used only for a file that needs more of it than the builders."""
    ours = {f"{home}.{name}" for home in ("mindspore.ops", _BUILDERS_HOME) for name in BUILDERS}
    needs_more = any(name.partition(".")[0] == "mindspore" and name not in ours for name in imports)
    if not (needs_more and find_spec("mindspore")):
        for home in ("mindspore.ops", _BUILDERS_HOME):
            vars(_module(home)).update(BUILDERS)


def _module(name: str) -> ModuleType:
    if not isinstance(sys.modules.get(name), _StandIn):
        sys.modules[name] = module = _StandIn(name)
        module.__path__ = []
        parent, _, own = name.rpartition(".")
        if parent:
            setattr(_module(parent), own, module)
    return sys.modules[name]
