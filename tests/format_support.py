"""Small definitions in each foreign format, and ways to look at what they load as."""

import json
import warnings

import opreg

F16, F32, I32 = ["float16", "DefaultFormat"], ["float32", "DefaultFormat"], ["int32", "DefaultFormat"]
BLOCKED = ["float16", "NC1HWC0"]

INI = """\
[Blend]
input0.name=a
input0.dtype=float16,float
input0.format=NC1HWC0,ND
input0.paramType=required
input0.reshapeType=NC
input1.name=b
input1.dtype=float16,float
input1.format=NC1HWC0,ND
input1.paramType=optional
output0.name=y
output0.dtype=float16,float
output0.format=NC1HWC0,ND
output0.paramType=required
attr.list=weight,axes
attr_weight.type=float
attr_weight.value=all
attr_weight.paramType=required
attr_axes.type=listInt
attr_axes.value=all
attr_axes.paramType=optional
attr_axes.defaultValue=[0, 1]
dynamicShapeSupport.flag=true
op.pattern=broadcast
opInterface.value=blend
"""
AICPU_INI = """\
[Pick]
opInfo.engine=DNN_VM_AICPU
opInfo.kernelSo=libpick.so
dynamic_input0.name=xs
dynamic_input0.type=DT_FLOAT,DT_QINT8
input1.name=index
input1.type=DT_INT32,DT_INT64
output0.name=y
output0.type=DT_FLOAT
"""
MSOPGEN = json.dumps(
    [
        {
            "op": "Blend",
            "input_desc": [
                {"name": "a", "param_type": "required", "format": ["NC1HWC0", "ND"], "type": ["fp16", "float"]},
                {"name": "b", "param_type": "optional", "format": ["NC1HWC0", "ND"], "type": ["fp16", "fp32"]},
            ],
            "output_desc": [
                {"name": "y", "param_type": "required", "format": ["NC1HWC0", "ND"], "type": ["fp16", "fp32"]}
            ],
            "attr": [
                {"name": "weight", "param_type": "required", "type": "float"},
                {"name": "axes", "param_type": "optional", "type": "list_int", "default_value": [0, 1]},
            ],
        }
    ],
    indent=2,
)
OP_DEF = """\
# A comment.
soft_clip:
  args:
    input:
      dtype: Tensor
    limits:
      dtype: tuple[tensor]
      default: None
    eps:
      dtype: float
      default: 1e-5
    window:
      dtype: tuple[int]
      default: (2, 3)
    mode:
      dtype: int
      default: "'soft'"
      arg_handler: str_to_enum
    kind:
      dtype: TypeId
      default: mstype.int32
    op:
      dtype: number
  returns:
    out:
      dtype: tensor
      inplace: input
  dispatch:
    enable: True
"""


def record(name="Blend", imply_type="TBE", inputs=("a", "b"), outputs=("y",), rows=None, attr=(), **keys):
    def slots(names):
        return [{"index": at, "name": slot, "paramType": "required"} for at, slot in enumerate(names)]

    width = len(inputs) + len(outputs)
    head = {"op_name": name, "inputs": slots(inputs), "outputs": slots(outputs), "attr": list(attr)}
    rows = [[BLOCKED] * width, [F32] * width] if rows is None else rows
    return head | {"fusion_type": "OPAQUE", "dtype_format": rows, "imply_type": imply_type, **keys}


def attr(name, type_, default=None):
    keys = {"name": name, "paramType": "optional" if default else "required", "type": type_, "value": "all"}
    return keys | ({"defaultValue": default} if default else {})


def lines(*records):
    return "".join((one if isinstance(one, str) else json.dumps(one)) + "\n" for one in records)


def loaded(*paths, **options):
    """A new registry with these, flaws and all."""
    reg = opreg.Registry(packs=False, **options)
    with warnings.catch_warnings(action="ignore", category=opreg.FlawWarning):
        reg.load(*paths)
    return reg


def rows(impl):
    return [" ".join(map(str, row)) for row in impl.rows]


def names(parts):
    return [part.name for part in parts]


def flaws(reg):
    return [(flaw.location.line, flaw.message) for flaw in reg.flaws]


BLEND = record(attr=[attr("weight", "float"), attr("axes", "listInt", "0,1")])
BLEND["inputs"][1]["paramType"] = "optional"
OLD_SPELLING = json.dumps(BLEND).replace("paramType", "param_type").replace("defaultValue", "default_value")


def as_cann_json(ini):
    ops = {}
    for line in ini.splitlines():
        if line.startswith("["):
            groups = ops[line.strip("[]")] = {}
        else:
            group, field = line.partition("=")[0].split(".")
            groups.setdefault(group, {})[field] = line.partition("=")[2]
    return json.dumps(ops, indent=1, sort_keys=True)


FILES = {
    "op_info.config": lines(BLEND),
    "old.json": OLD_SPELLING,
    "pretty.json": json.dumps([BLEND], indent=2),
    "blend.ini": INI,
    "aic-chip-ops-info.json": as_cann_json(INI),
    "prototype.json": MSOPGEN,
}
ALL_FILES = FILES | {"pick.ini": AICPU_INI, "soft_clip_op.yaml": OP_DEF}
