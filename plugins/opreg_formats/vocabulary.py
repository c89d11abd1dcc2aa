"""MindSpore's and CANN's words for our backends, targets, dtypes, attribute types and facts."""

from typing import Any, NamedTuple

BACKENDS = {  # by func_type
    "hybrid": "akg",
    "akg": "akg",
    "tbe": "tbe",
    "aicpu": "aicpu",
    "pyfunc": "pyfunc",
    "julia": "julia",
    "aot": "aot",
}
TARGETS = {"cpu": "CPU", "gpu": "GPU", "ascend": "Ascend"}
BACKEND_TARGETS = {  # the first is the default
    "akg": ("cpu", "gpu", "ascend"),
    "tbe": ("ascend",),
    "aicpu": ("ascend",),
    "pyfunc": ("cpu",),
    "julia": ("cpu",),
    "aot": ("cpu", "gpu", "ascend"),
}
PROCESSORS = {"cpu": "CPU", "gpu": "CUDA", "ascend": "AiCore"}
ATTR_TYPES = {
    "int": "int",
    "float": "float",
    "bool": "bool",
    "str": "str",
    "dtype": "Type",
    "list[int]": "listInt",
    "list[float]": "listFloat",
    "list[bool]": "listBool",
    "list[str]": "listStr",
    "list[list[int]]": "listListInt",
    "list[list[float]]": "listListFloat",
    "list[dtype]": "listType",
    # They have no such types; these are the nearest.
    "number": "float",
    "list[number]": "listFloat",
    "any": "str",
}
DEFAULT_FORMAT = "DefaultFormat"  # our ND
SPELLING = "_op_info"  # the facts that let an op-info record be written again just as it was
IMPLY_TYPES = {name.lower(): name for name in ("TBE", "AiCPU", "AKG", "CPU", "GPU", "BiSheng", "AutoDiff")}
RECORD_TARGETS = {"tbe": "ascend", "aicpu": "ascend", "bisheng": "ascend", "cpu": "cpu", "gpu": "gpu"}
PATTERNS = {name.lower(): name for name in ("formatAgnostic", "broadcast", "reduce")}
MAX_ROWS = 4096  # that are made of one row with sets in it


class Fact(NamedTuple):
    """Something that several formats say of an implementation, a port or an attribute, each in its own way."""

    name: str  # its key in `facts`
    op_info: tuple[str, ...] = ()  # as MindSpore 2 spells it, then as older versions do
    cann: str = ""
    default: Any = None  # what TBERegOp starts from; its type is the fact's


IMPL_FACTS = (
    Fact("async", ("async_flag",), "async.flag", False),
    Fact("binfile", ("binfile", "binfile_name"), "binfile.name", ""),
    Fact("compute_cost", ("compute_cost",), "compute.cost", 10),
    Fact("kernel", ("kernel", "kernel_name"), "kernel.name", ""),
    Fact("partial", ("partial_flag",), "partial.flag", False),
    Fact("reshape_type", ("reshape_type",), "", ""),
    Fact("dynamic_rank", ("dynamicRankSupport", "dynamic_rank_support"), "dynamicRankSupport.flag", False),
    Fact("dynamic_shape", ("dynamicShapeSupport", "dynamic_shape"), "dynamicShapeSupport.flag", False),
    Fact(
        "dynamic_compile_static", ("dynamicCompileStatic", "dynamic_compile_static"), "dynamicCompileStatic.flag", False
    ),
    Fact("check_supported", ("needCheckSupport", "need_check_supported"), "needCheckSupport.flag", False),
    Fact("dynamic_format", ("dynamicFormat", "is_dynamic_format", "dynamic_format"), "dynamicFormat.flag", False),
    Fact("real_input_index", ("real_input_index",), "", []),
    Fact("input_to_attr_index", ("input_to_attr_index",), "", []),
    Fact("unknown_shape_formats", ("unknown_shape_formats",), "", []),
    Fact("fusion_type", ("fusion_type",)),
    Fact("processor", ("processor",)),
    Fact("op_file", (), "opFile.value"),
    Fact("op_interface", (), "opInterface.value"),
    Fact("kernel_so", (), "opInfo.kernelSo"),
    Fact("function_name", (), "opInfo.functionName"),
)
PORT_FACTS = (
    Fact("need_compile", ("needCompile", "need_compile"), "needCompile", False),
    Fact("shape", ("shape",), "shape"),
    Fact("value_depend", ("valueDepend", "value_depend"), "valueDepend"),
    Fact("reshape_type", ("reshape_type", "reshapeType"), "reshapeType"),
    Fact("unknown_shape_formats", (), "unknownshape_format", []),
)

CANN_DTYPES = {"float32": "float", "float64": "double", "bfloat16": "bf16"}  # after DT_, in upper case
MSOPGEN_DTYPES = {"float16": "fp16", "float32": "fp32", "float64": "double", "bfloat16": "bf16"}
FUSED_DTYPES = {  # the first half of a word such as I8_NHWC
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)},
    "bool": "bool",
    "bf16": "bfloat16",
    "c64": "complex64",
    "c128": "complex128",
    "none": "",
}
FUSED_FORMATS = {"default": "ND", "5hd": "NC1HWC0", "fracnz": "FRACTAL_NZ", "none": ""}
_REAL = ["float16", "float32", "float64", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))]
_QUANTIZED = ["qint8", "quint8", "qint16", "quint16", "qint32"]
_NUMBER = [*_REAL, "complex64", "complex128", "qint8", "quint8", "qint32"]
DTYPE_FAMILIES = {
    "realnumbertype": _REAL,
    "quantizedtype": _QUANTIZED,
    "numbertype": _NUMBER,
    "basictype": [*_NUMBER, "qint16", "quint16"],
    "indexnumbertype": ["int32", "int64"],
    "all": ["any"],
}
