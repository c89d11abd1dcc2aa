import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import opreg
from opreg.cache import limit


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
    assert [*cache.root.glob("builds/*/*"), *cache.root.glob("locks/*")] == []
    assert copier.get() == "one"


def test_threads_build_once(copier):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: copier.get(), range(32))) == {"one"}
    assert copier.builds == 1


def test_clearing_beside_builds_harms_none(copier, cache):
    def work(turn):
        if turn % 4:
            assert copier.get(turn % 3) == "one"
        else:
            cache.clear()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(400)))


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


def test_a_build_that_is_cleared_while_it_is_read_is_never_seen_in_part(copier, cache):
    copier.get()
    turns = iter([cache.clear, list])

    def load(folder):
        next(turns)()
        return [file.name for file in folder.glob("copy")]

    assert cache.get("a copy", "recipe", copier.build, load) == ["copy"]


def on_disk(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


def test_it_keeps_under_its_limit_and_keeps_what_is_used(copier, cache, monkeypatch):
    monkeypatch.setenv("OPREG_CACHE_SIZE", "1M")
    listings, builds = [], limit.builds
    monkeypatch.setattr(limit, "builds", lambda root: listings.append(root) or builds(root))
    for recipe in range(200):
        copier.get(recipe)
        copier.get("favourite")
        if recipe % 10 == 0:
            cache.write(cache.root / "index" / f"{recipe:032x}.index", bytes(20_000))
            assert on_disk(cache.root) < 10**6 + 5 * 4096  # the folders of the cache itself
    assert copier.builds == 201
    assert len(listings) < 20 and len(cache.entries()) > 30
    assert len(os.listdir(cache.root / "index")) < 8
    assert os.listdir(cache.root / "locks") == []


def test_the_variants_of_one_recipe_count_too(copier, cache, monkeypatch):
    monkeypatch.setenv("OPREG_CACHE_SIZE", "100 KiB")
    for text in map(str, range(20)):
        copier.source.write_text(text)
        assert copier.get() == text
    assert 3 < len(cache.entries()) < 7


def test_a_build_larger_than_the_limit_still_serves(copier, cache, monkeypatch):
    monkeypatch.setenv("OPREG_CACHE_SIZE", "0")
    assert (copier.get(), copier.get(), cache.entries()) == ("one", "one", [])


def test_a_limit_that_is_no_size_is_named(copier, monkeypatch):
    monkeypatch.setenv("OPREG_CACHE_SIZE", "plenty")
    with pytest.raises(opreg.CacheError, match=r"OPREG_CACHE_SIZE.*'plenty'"):
        copier.get()


@pytest.mark.parametrize("total", ["", "rubbish", "-5 9e9", "16384 1"], ids=["empty", "text", "odd", "a day old"])
def test_a_listing_removes_what_was_left_or_is_long_unused(copier, cache, write, total):
    copier.get()
    dead = "d" * 32
    left = [write(f"cache/builds/{dead}/staging1/0.o", ""), write(f"cache/locks/{dead}", "")]
    old = [write(f"cache/index/{dead}.index", ""), write(f"cache/hypothesis/constants/{dead[:16]}", "")]
    kept = [write(f"cache/index/{'e' * 32}.index", ""), write("cache/index/mine.txt", ""), cache.entries()[0].path]
    for path in old + kept[1:]:
        os.utime(path, (0, 0))
    write("cache/opreg-usage", total)
    copier.get("another")
    assert [path for path in left + old + kept if path.exists()] == kept


@pytest.fixture
def spare(tmp_path, monkeypatch):
    """Where builds go when the cache will not do."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"opreg-cache-{os.geteuid()}"


def test_a_cache_that_cannot_be_written_gives_way_or_says_so(write, spare):
    source = write("source", "one")
    copier = Copier(opreg.BuildCache(source / "under a file"), source)
    with pytest.warns(RuntimeWarning, match="Not a directory; OPREG_CACHE_DIR moves it. Using"):
        assert (copier.get(), copier.get(), copier.builds) == ("one", "one", 1)
    assert spare.stat().st_mode & 0o077 == 0
    spare.chmod(0o777)
    with pytest.raises(opreg.CacheError, match=r"OPREG_CACHE_DIR.*other users can write"):
        copier.get()


OPENINGS = {
    "anyone writes": lambda path: path.chmod(0o707),
    "a group writes": lambda path: (os.chown(path, -1, 4242), path.chmod(0o770)),
    "another owner": lambda path: os.chown(path, 4242, -1),
}


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("opening", OPENINGS)
def test_what_others_could_have_written_is_not_used(copier, cache, spare, opening, inside):
    if opening != "anyone writes" and os.geteuid():
        pytest.skip("only root can give a folder away")
    copier.get()
    cache.write(note := cache.root / "notes" / "note", b"")
    for folder in [cache.root / "builds", note.parent] if inside else [cache.root]:
        OPENINGS[opening](folder)
    with pytest.warns(RuntimeWarning, match="other user"):
        assert cache.get("a copy", "recipe", copier.build, lambda folder: folder).is_relative_to(spare)
    with pytest.raises(PermissionError):
        cache.read(note)
    with pytest.raises(opreg.CacheError, match="other user"):
        cache.write(note, b"")
    assert cache.clear() == []


def test_no_umask_opens_the_cache(copier, cache):
    before = os.umask(0)
    try:
        copier.get()
        cache.write(cache.root / "winners" / "op" / "class", b"")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in [cache.root, *cache.root.rglob("*")] if path.is_dir()} == {0o700}
