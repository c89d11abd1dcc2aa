import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import opreg


class Copier:
    """A build that copies its source."""

    def __init__(self, cache, source):
        self.cache, self.source, self.builds = cache, source, 0

    def build(self, folder):
        self.builds += 1
        (folder / "copy").write_text(self.source.read_text())
        return [self.source]

    def get(self, recipe="recipe"):
        return self.cache.get("a copy", recipe, self.build, lambda folder: (folder / "copy").read_text())


@pytest.fixture
def copier(cache, write):
    return Copier(cache, write("source", "one"))


def test_it_goes_by_content_not_by_time(copier):
    before = copier.source.stat()
    for text, builds in [("one", 1), ("one", 1), ("two", 2), ("one", 2)]:
        copier.source.write_text(text)
        os.utime(copier.source, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (copier.get(), copier.builds) == (text, builds)


def test_a_source_edited_during_the_build_is_built_again(copier):
    copy = copier.build

    def copy_then_edit(folder):
        read = copy(folder)
        time.sleep(0.02)  # past one tick of the file system's clock
        copier.source.write_text("two")
        return read

    copier.build = copy_then_edit
    assert copier.get() == "two"


@pytest.mark.parametrize("name", ["copy", "manifest.json"])
def test_a_damaged_entry_is_rebuilt(copier, cache, name):
    copier.get()
    (cache.entries()[0].path / name).write_text("{")
    assert (copier.get(), copier.builds) == ("one", 2)


def test_a_failed_build_leaves_nothing_and_no_lock(copier, cache):
    with pytest.raises(ZeroDivisionError):
        cache.get("broken", "recipe", lambda folder: 1 / 0, print)
    assert cache.entries() == []
    assert copier.get() == "one"


def test_threads_build_once(copier):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: copier.get(), range(32))) == {"one"}
    assert copier.builds == 1


def test_clearing_beside_builds_harms_none(copier, cache):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda turn: copier.get(turn % 3) if turn % 4 else cache.clear() and None, range(400))
        assert {result for result in results if result} == {"one"}


def test_prune_and_clear_touch_only_builds(copier, cache, write):
    for recipe in range(3):
        copier.get(recipe)
    mine = write("cache/builds/notes/mine.txt", "keep")
    newest, middle, oldest = cache.entries()
    os.utime(oldest.path, (0, 0))
    assert [entry.path for entry in cache.prune(max_days=1)] == [oldest.path]
    assert cache.prune(max_bytes=newest.size + 1) == [middle]
    assert (len(cache.clear()), cache.entries(), mine.read_text()) == (1, [], "keep")
    assert cache.root.stat().st_mode & 0o077 == 0


def test_a_cache_that_cannot_be_written_says_so(write):
    source = write("source", "one")
    with pytest.raises(opreg.CacheError, match="OPREG_CACHE_DIR"):
        Copier(opreg.BuildCache(source / "under a file"), source).get()
