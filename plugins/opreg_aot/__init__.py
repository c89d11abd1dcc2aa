"""The AOT backend: C, C++ and CUDA sources and libraries on MindSpore's custom-operator ABI.

A backend that generates native code builds it with `compiler.compile_library`,
and runs it with `launcher.native_kernel`.
"""

from pathlib import Path

INCLUDE_DIR = Path(__file__).parent / "include"  # has custom_aot_extra.h
