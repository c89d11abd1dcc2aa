"""What an operator can ask about the chip. But for its name, the answers are those of an Ascend 910."""

from typing import Any

from opreg_tbe.dsl.casts import CASTS
from opreg_tbe.dsl.operations import working_dtype

_FIGURES = {"CORE_NUM": 32, "UB_SIZE": 2**18, "L1_SIZE": 2**20}
_DTYPES = ("float16", "float32", "int32")
_INTRINSICS = {"vln": "vlog"}  # where the DSL has another name


def _is_supported(name: str, dtype: str = "") -> bool:
    """Whether it works in this dtype with no cast. A conversion, such as "f322s32", is always there."""
    name = name.rpartition(".")[2].removeprefix("Intrinsic_")
    if name in (*CASTS, "vconv", "broadcast") or not dtype:
        return True
    if name in ("vand", "vor", "vnot"):
        return dtype in ("int16", "uint16")
    return dtype in _DTYPES and working_dtype(_INTRINSICS.get(name, name), dtype) == dtype


def chip(soc_version: str) -> dict[str, Any]:
    specs = _FIGURES | dict.fromkeys(("SOC_VERSION", "SHORT_SOC_VERSION", "FULL_SOC_VERSION"), soc_version)

    def get_soc_spec(key: str) -> Any:
        if key not in specs:
            raise NotImplementedError(f"host emulation does not know the chip's {key}")
        return specs[key]

    return {
        **{key: key for key in specs},
        **{f"ASCEND_{model}": f"Ascend{model}" for model in ("310", "310P", "610", "710", "910", "910B")},
        **dict.fromkeys(("api_check_support", "intrinsic_check_support"), _is_supported),
        "get_soc_spec": get_soc_spec,
    }
