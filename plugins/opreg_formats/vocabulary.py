"""MindSpore's words for our backends, targets, attribute types and formats."""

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
}
DEFAULT_FORMAT = "DefaultFormat"  # our ND


def imply_type(backend: str, target: str) -> str:
    by_target = "BiSheng" if target == "ascend" else TARGETS[target]
    return {"akg": "AKG", "tbe": "TBE", "aicpu": "AiCPU"}.get(backend, by_target)
