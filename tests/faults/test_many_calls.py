"""Threads, and memory over many shapes."""

import sys

import pytest

from fault_support import IS_FULL, program
from support import needs_compiler

pytestmark = needs_compiler


def test_8_threads_get_right_answers(tmp_path):
    calls = 1_000_000 if IS_FULL else 80_000
    assert program("calls", tmp_path / "ops", "threads", calls) == {"calls": calls, "wrong": 0}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_distinct_shapes_leave_memory_flat(tmp_path):
    grown = program("calls", tmp_path / "ops", "shapes", 100_000 if IS_FULL else 2048)
    assert list(grown) == ["infer", "pyfunc", "aot", "akg"]
    for growth in grown.values():  # the allocator keeps a few MB from before each collection
        assert growth["bytes"] < 16 << 20 and growth["objects"] < 20_000, grown
