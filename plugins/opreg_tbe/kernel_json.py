"""The kernel JSON: one call of an operator, as MindSpore describes it to the TBE compiler."""

import json
import re
from array import array
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

import opreg
from opreg_tbe.source import Operator

Json = dict[str, Any]
Purpose = Literal["op_select_format", "check_supported", "compile"]

DEFAULT_SOC = "Ascend910"
_UNKNOWN_RANK = [-2]


def kernel_json(request: opreg.Request, operator: Operator, purpose: Purpose) -> Json:
    soc = request.options["soc_version"]
    attrs = [_attribute(attr, request.attrs.get(attr.name)) for attr in request.op.attrs]
    info = {
        "name": operator.function,
        "inputs": _slots(request, "input", purpose) or None,
        "outputs": _slots(request, "output", purpose) or None,
        "attrs": attrs or None,
        "Type": request.op.name,
        "full_name": request.op.qualified_name,
        "graph_id": 0,
        "gen_model": "single",
        "module_name": f"impl.{operator.function}",
        "py_module_path": str(operator.file.parent) if operator.file else "",
        "socVersion": soc,
        "is_dynamic_shape": not request.is_static,
        **dict.fromkeys(("rl_tune_switch", "op_tune_switch"), "off"),
        **dict.fromkeys(("rl_tune_list", "op_tune_list", "pass_list"), "ALL"),
    }
    if values := [attr["value"] for attr in attrs if attr["valid"]]:
        info["attr_desc"] = values
    if not request.is_static:
        info["dynamic_index"] = 0  # MindSpore counts its builds here, which makes names depend on their order
    digest = sha256(to_text(info).encode() + (operator.file.read_bytes() if operator.file else b"")).digest()
    info["kernel_name"] = f"{re.sub(r'[^A-Za-z0-9_]', '_', request.op.name)}_{int.from_bytes(digest[:8])}_0"
    soc_info = {
        "socVersion": soc,
        "autoTilingMode": "NO_TUNE",
        "l1Fusion": "false",
        "l2Fusion": "false",
        "l2Mode": "2",
        "op_impl_mode_list": [],
        **dict.fromkeys(("coreNum", "coreType", "op_debug_level", "op_impl_mode"), ""),
    }
    return {"platform": "TBE", "impl_path": str(operator.file or ""), "SocInfo": soc_info, "op_info": info}


def to_text(job: Json) -> str:
    return json.dumps(job, sort_keys=True)


def from_text(text: str) -> Json:
    """Raises ValueError for what is no kernel JSON."""
    job = json.loads(text)
    if not isinstance(job, dict) or not isinstance(job.get("op_info"), dict):
        raise ValueError("the kernel JSON has no op_info")
    for key in ("name", "kernel_name"):
        if not (isinstance(job["op_info"].get(key), str) and job["op_info"][key]):
            raise ValueError(f"the kernel JSON's op_info has no {key}")
    if not isinstance(job.get("impl_path") or "", str):
        raise ValueError("the kernel JSON's impl_path is not text")
    return job


def _slots(request: opreg.Request, side: str, purpose: Purpose) -> list[list[Json]]:
    """A list of descriptors for each declared port."""
    is_input = side == "input"
    specs, owners = (request.inputs, request.input_ports) if is_input else (request.outputs, request.output_ports)
    host_format = "NCDHW" if request.attrs.get("format") == "NCDHW" else "NCHW"
    slots: list[list[Json]] = []
    count = 0
    for port in request.op.inputs if is_input else request.op.outputs:
        slots.append([])
        for at, spec in enumerate(spec for spec, owner in zip(specs, owners, strict=True) if owner.name == port.name):
            if spec is None and is_input:
                slots[-1].append({"name": f"{port.name}_optional_{count}", "valid": False})
                continue
            suffix = f"_dynamic_{at}" if port.variadic else "_0"
            name = port.name + suffix if is_input else port.name
            tensor = _tensor(spec or _likely_output(request), host_format, purpose)
            slots[-1].append({"name": name, "valid": True, "param_type": _param_type(port), "addr_type": 0, **tensor})
            count += 1
    return slots


def _param_type(port: opreg.Port) -> str:
    if port.variadic:
        return "dynamic"
    return "optional" if port.optional else "required"


def _likely_output(request: opreg.Request) -> opreg.TensorSpec:
    """A descriptor needs a dtype even where only the rows, which are being asked for, can give it."""
    return opreg.TensorSpec(next((spec.dtype for spec in request.inputs if spec), "float32"), None)


def _tensor(spec: opreg.TensorSpec, host_format: str, purpose: Purpose) -> Json:
    """The hooks see host shapes; only the compiler sees the device's."""
    shape, format = _sizes(spec.shape), host_format
    if purpose == "compile":
        shape = _sizes(spec.device_shape)
        if spec.format not in ("ND", "NCHW"):
            format = spec.format
    return {
        "ori_shape": _sizes(spec.shape),
        "ori_format": host_format,
        "shape": shape,
        "format": format,
        "dtype": sent_dtype(spec.dtype),
        "range": [[size, size] if size >= 0 else [1, None] for size in shape],
    }


def sent_dtype(dtype: str) -> str:
    return "int8" if dtype == "bool" else dtype


def _sizes(shape: Sequence[Any] | None) -> list[int]:
    if shape is None:
        return _UNKNOWN_RANK
    return [size if type(size) is int else -1 for size in shape] or [1]  # TBE has no rank 0


def _attribute(attr: opreg.Attr, value: Any) -> Json:
    if value is None:
        return {"name": attr.name, "valid": False}
    return {"name": attr.name, "valid": True, "value": _plain(value)}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return array("f", [value])[0] if isinstance(value, float) else value  # the device's attributes are float32
