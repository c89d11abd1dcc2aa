"""`TBERegOp`, `DataType` and the decorators, with which an operator's file declares its record."""

from collections.abc import Callable
from typing import Any

import opreg
from opreg_tbe.kernel_json import Json

registered: list[Json] = []

_DTYPES = {
    **{f"{kind[0].upper()}{bits}": f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)},
    "None": "",
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "C128": "complex128",
}
_FORMATS = {"None": "", "Default": "DefaultFormat", "5HD": "NC1HWC0", "FracNZ": "FRACTAL_NZ"}
_FORMATS |= {"FracZNLSTM": "FRACTAL_ZN_LSTM", "FracZNRNN": "FRACTAL_ZN_RNN", "ND_RNNBIAS": "ND_RNN_BIAS"}
# Each has a method of its own name, and this value if that is called with none. They are the keys of MindSpore 1.x.
_SETTINGS: Json = {
    **dict.fromkeys(("fusion_type", "binfile_name", "kernel_name", "reshape_type", "op_pattern"), ""),
    **dict.fromkeys(("async_flag", "dynamic_rank_support", "dynamic_shape", "dynamic_compile_static"), False),
    **dict.fromkeys(("need_check_supported", "is_dynamic_format"), False),
    **dict.fromkeys(("real_input_index", "input_to_attr_index"), ()),
    "compute_cost": 10,
    "partial_flag": True,
}
_PORT_KEYS = ("index", "name", "need_compile", "param_type", "shape", "value_depend")
_ATTR_KEYS = ("name", "param_type", "type", "value", "default_value")


class _DataType:
    """`F16_5HD` is ("float16", "NC1HWC0")."""

    def __getattr__(self, name: str) -> tuple[str, str]:
        dtype, _, format = name.partition("_")
        try:
            return _DTYPES[dtype], _FORMATS[format] if format in _FORMATS else opreg.format_name(format)
        except (KeyError, ValueError):
            raise AttributeError(f"DataType has no {name}") from None


class TBERegOp:
    def __init__(self, op_name: str) -> None:
        self._record: Json = {"op_name": op_name, "imply_type": "TBE"}
        self._record |= {key: [] for key in ("inputs", "outputs", "attr", "dtype_format")}

    def __getattr__(self, name: str) -> Callable[..., "TBERegOp"]:
        if name not in _SETTINGS:
            raise AttributeError(f"TBERegOp has no {name}{opreg.suggest(name, _SETTINGS)}")

        def setter(value: Any = _SETTINGS[name], **named: Any) -> TBERegOp:
            self._record[name] = next(iter(named.values()), value)
            return self

        return setter

    def input(self, *values: Any, **named: Any) -> "TBERegOp":
        return self._add("inputs", dict(zip(_PORT_KEYS, values, strict=False), **named))

    def output(self, *values: Any, **named: Any) -> "TBERegOp":
        return self._add("outputs", dict(zip(_PORT_KEYS, values, strict=False), **named))

    def attr(self, *values: Any, **named: Any) -> "TBERegOp":
        if "value_type" in named:
            named["type"] = named.pop("value_type")
        return self._add("attr", dict(zip(_ATTR_KEYS, values, strict=False), **named))

    def dtype_format(self, *cells: tuple[str, str]) -> "TBERegOp":
        if len(cells) != (ports := len(self._record["inputs"]) + len(self._record["outputs"])):
            raise ValueError(f"this row has {len(cells)} cells for {ports} inputs and outputs")
        self._record["dtype_format"].append(cells)
        return self

    def unknown_shape_formats(self, unknown_shape_formats: list[str]) -> "TBERegOp":
        self._record.setdefault("unknown_shape_formats", []).append(unknown_shape_formats)
        return self

    def get_op_info(self) -> Json:
        return self._record

    def _add(self, key: str, entry: Json) -> "TBERegOp":
        self._record[key].append({name: value for name, value in entry.items() if value is not None})
        return self


def op_info_register(op_info: Json) -> Callable[[Any], Any]:
    registered.append(op_info)
    return lambda function: function


def custom_info_register(*reg_info: Json) -> Callable[[Any], Any]:
    """For `ops.Custom`, which takes the decorated function for the kernel."""

    def decorate(function: Any) -> Any:
        for record in reg_info:
            record["kernel_name"] = function.__name__
            registered.append(record)
        return function

    return decorate


BUILDERS = {
    "DataType": _DataType(),
    **{own.__name__: own for own in (TBERegOp, op_info_register, custom_info_register)},
}
