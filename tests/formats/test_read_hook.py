"""Format plugins: several coexist, and each sees only what the others leave."""

import pytest

import opreg

READER = """
    @opreg.hookimpl
    def opreg_read(source):
        if source.suffix not in (".json", ".info") or not source.text.startswith("{word}"):
            return None
        if "crash" in source.text:
            raise KeyError("oops")
        if "flawed" in source.text:
            source.flaw("half of it is missing", 2)
        impl = {{"backend": "{word}", "file": source.name}}
        return [{{"op": source.text.split()[1], "outputs": {{"y": "int8[]"}}, "impls": [impl]}}]
"""


@pytest.fixture(autouse=True)
def _two_formats(install):
    for word in ("alpha", "omega"):
        install(word, READER.format(word=word), "formats")


def test_each_plugin_reads_its_own_files_named_or_in_a_folder(reg, write):
    first, _ = write("ops/a.json", "alpha A"), write("ops/deep/b.info", "omega B")
    others = [str(write(f"ops/{name}", "a: 1")) for name in ("ci.yaml", "notes.txt", "other.json")]
    assert reg.load(first) == ["A"]
    assert reg.load(first.parent) == ["A", "B"]
    (impl,) = reg["B"].impls
    assert (impl.backend, impl.folder / impl.options["file"]) == ("omega", first.parent / "deep" / "b.info")
    assert reg.passed_over == others


def test_flaws_and_failures_cost_one_file_only(reg, write):
    flawed, crash = write("ops/a.json", "alpha A flawed"), write("ops/b.json", "alpha B crash")
    misnamed = write("ops/c.json", "omega 1C")
    with pytest.warns(opreg.FlawWarning, match="a.json:2: half of it is missing"):
        assert reg.load(flawed.parent) == ["A"]
    assert [flaw.location.file for flaw in reg.flaws] == list(map(str, [flawed, crash, misnamed]))
    with pytest.raises(opreg.DefinitionError, match="read failed in alpha: KeyError"):
        reg.load(crash)
