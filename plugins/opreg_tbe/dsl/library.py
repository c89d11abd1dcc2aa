"""The helpers that operators import from `impl`, the package of CANN's own operators."""

import json
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from opreg_tbe.dsl import building
from opreg_tbe.dsl.modules import StandIn

Slot = tuple[str, dict[str, str]]

_ADAPTED = {
    "tbe": "tbe.dsl",
    "tvm": "tbe.tvm",
    "tbe_platform": "te.platform",
    "para_check": "tbe.common.utils.para_check",
    "shape_util": "tbe.common.utils.shape_util",
    "error_manager_vector": "tbe.common.utils.errormgr",
}


def gen_param(classify: str, name: str, datatype: str, format: str, unknownshape_format: str | None = None) -> Slot:
    slot = {"name": name, "dtype": datatype, "format": format, "unknownshape_format": unknownshape_format}
    return classify, {key: value for key, value in slot.items() if value is not None}


def get_dynamic_param_in_json(param_desc_list: Sequence[Slot]) -> str:
    return json.dumps(dict(param_desc_list))


class Library(MetaPathFinder, Loader):
    """It goes last among the finders, since the user's operators may be in a package `impl` too."""

    def __init__(self) -> None:
        adapted = {name: sys.modules[module] for name, module in _ADAPTED.items()}
        self._members: dict[str, dict[str, Any]] = {
            "impl": {},
            "impl.util": {},
            "impl.util.util_select_op_base": {own.__name__: own for own in (gen_param, get_dynamic_param_in_json)},
            "impl.util.platform_adapter": {**adapted, "register_operator_compute": building.register},
        }

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=True) if fullname in self._members else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._members[module.__name__])
