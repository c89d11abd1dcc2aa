"""The Ascend AI CPU backend: NodeDef messages and launch blocks, and host emulation of a kernel's launch."""

from pathlib import Path

INCLUDE_DIR = Path(__file__).parent / "include"  # has opreg_aicpu.h
