"""The TBE backend: Ascend AI Core operators, selected by MindSpore's rules and run in host emulation.

plugin -> kernel_json -> compiler -> jobs  ==>  guard, worker -> calling -> the operator's file -> dsl/ -> program
"""

from opreg_tbe.compiler import export_kernel_meta
from opreg_tbe.operator_hooks import check_supported, op_select_format
from opreg_tbe.parallel import ParallelCompiler, create_tbe_parallel_compiler

__all__ = [
    "ParallelCompiler",
    "check_supported",
    "create_tbe_parallel_compiler",
    "export_kernel_meta",
    "op_select_format",
]
