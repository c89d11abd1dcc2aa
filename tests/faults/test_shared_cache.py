"""The cache under kills, crowds, damage and disks that refuse."""

import shutil
import subprocess

import pytest

from fault_support import IS_FULL, eventually, processes_with, program
from support import needs_compiler

pytestmark = needs_compiler


def test_no_kill_spoils_the_next_run(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("OPREG_CACHE_SIZE", "200k")  # so that kills land in evictions too
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    kills = 200 if IS_FULL else 40
    counts = program("kills", tmp_path / "ops", kills)
    assert (counts["kills"], counts["failures"], counts["left after a clear"]) == (kills, 0, 0)
    assert counts["left a lock"] and counts["left half a build"]
    assert eventually(lambda: not processes_with(cache))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "ops"]


def test_16_processes_compile_once(cache, tmp_path):
    assert program("crowd", tmp_path / "ops", 16, 1, 0) == {"failures": 0, "compiles": 1, "removed": 0}


def test_clearing_beside_building_processes_harms_none(cache, tmp_path):
    counts = program("crowd", tmp_path / "ops", *((16, 16) if IS_FULL else (4, 6)), 1)
    assert counts["failures"] == 0 and counts["removed"] > 6


def test_a_damaged_file_of_the_cache_is_made_again(cache, tmp_path):
    counts = program("damage", tmp_path / "ops", 30 if IS_FULL else 2)
    assert counts["failures"] == 0 and counts["files"] == 4


def test_a_full_or_read_only_disk(tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path]).returncode:
        pytest.skip("needs a mount namespace")
    results = program("disks", tmp_path, before=unshare)
    for is_right, warning in results["full"]:
        assert is_right is True and "No space left on device; OPREG_CACHE_DIR moves it. Using" in warning
    for (error,) in results["all full"]:
        assert "No space left on device; OPREG_CACHE_DIR moves it. A temporary folder does not do either" in error
    assert [own[0] for own in results["generated"]] == results["roomy"] * 3 and results["roomy"][0][0]
    assert results["read-only, cached"] == [True]
    assert results["read-only"][0] is True and "Read-only file system" in results["read-only"][1]
    assert "Read-only file system; OPREG_CACHE_DIR moves it" in results["all read-only"][0]
