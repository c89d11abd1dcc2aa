"""With an index, every answer is the one without; only the work differs."""

import os
import random

import pytest

import opreg
from format_support import INI, OP_DEF, lines, loaded, record
from opreg.index import documents, store
from opreg.reading import files
from support import RMS_NORM, python

EXTENSION = "op: RmsNorm\nimpls: [{backend: vendor, priority: 1}]\n"
RULE = "op: soft_clip\ninputs: {x: 'float32[N]'}\noutputs: {y: 'float32[N]'}\n"


@pytest.fixture
def library(write, cache):
    write("lib/norm.yaml", RMS_NORM.read_text() + "---\n" + EXTENSION)
    write("lib/records.config", lines(record(imply_type="AiCPU"), "cut", record("Other")))
    write("lib/notes.txt", "")
    write("lib/clip.yaml", OP_DEF)
    return write("lib/blend.ini", INI).parent


def answers(*paths, index, **options):
    reg = loaded(*paths, index=index, **options)
    summaries = sorted(reg.summaries())
    ops = [reg[summary.label].definition for summary in summaries]
    places = [part.location for op in ops for part in (op, *op.inputs, *op.attrs, *op.impls)]
    options = [impl.option_locations for op in ops for impl in op.impls]
    return summaries, ops, places, options, reg.flaws, reg.passed_over


def index_files(cache):
    return list((cache.root / "index").iterdir())


def test_a_warm_query_parses_nothing_and_builds_only_its_op(library, monkeypatch):
    expected = answers(library, index=False)
    assert answers(library, index=True) == expected
    built, read = [], documents.read_document
    monkeypatch.setattr(files.Reading, "read", None)
    monkeypatch.setattr(
        documents, "read_document", lambda node, *rest: built.append(node.value["op"]) or read(node, *rest)
    )
    reg = loaded(library, index=True)
    assert (len(reg), len(reg.summaries(backend="aicpu")), built) == (4, 1, [])
    assert (reg.find("Oth*"), built) == ([reg["Other"]], ["Other"])
    assert answers(library, index=True) == expected


def test_the_command_imports_no_yaml_numpy_or_plugin_when_warm(library):
    code = """
        import sys
        from opreg.cli import main
        try:
            main(["show", "-f", sys.argv[1], "Blend"])
        finally:
            print({"yaml", "numpy", "pluggy", "opreg_formats"} & set(sys.modules) or "none of them")
    """
    cold, warm = python(code, library).splitlines(), python(code, library).splitlines()
    assert (warm[:-1], warm[-1]) == (cold[:-1], "none of them")


def test_paths_that_add_to_each_other(library, write):
    more = write("more/a.yaml", EXTENSION.replace("vendor", "other") + "---\n" + RULE).parent
    write("more/b.config", lines(record(imply_type="CPU")))
    for paths in ([library, more], [more, library], [library, library]):
        expected = answers(*paths, index=False)
        assert answers(*paths, index=True) == answers(*paths, index=True) == expected


def test_mistakes_come_every_time(library, write):
    clash = write("clash.yaml", RMS_NORM.read_text().replace("1e-6", "1e-3"))
    bad_extension = write("bad.yaml", EXTENSION.replace("priority: 1", "types: {U: int8}"))
    for path in (clash, bad_extension):
        errors = []
        for index in (False, True, True):
            with pytest.raises(opreg.DefinitionError) as caught:
                loaded(library, path, index=index)
            errors.append(caught.value.mistakes)
        assert errors[0] == errors[1] == errors[2]


def test_any_change_to_a_source_is_seen(library, write):
    def same_size_and_time():
        path = library / "blend.ini"
        before = path.stat()
        path.write_text(INI.replace("[0, 1]", "[0, 2]"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    seen = [answers(library, index=True)]
    for change in (
        same_size_and_time,
        lambda: write("lib/deep/new.config", lines(record("New"))),
        lambda: (library / "clip.yaml").rename(library / "moved.yaml"),
        (library / "records.config").unlink,
    ):
        change()
        seen.append(answers(library, index=True))
        assert seen[-1] == answers(library, index=False) != seen[-2]


def test_a_new_plugin_or_namespace_is_seen(library, install):
    loaded(library, index=True)
    install("notes", "opreg_read = opreg.hookimpl(lambda source: [{'op': 'Note', 'outputs': {}}])", "formats")
    reg = loaded(library, index=True)
    assert "Note" in reg
    assert opreg.Registry(packs=False, index=True).load(library / "blend.ini", namespace="v") == ["v::Blend"]


def test_a_damaged_index_costs_only_time(library, cache, monkeypatch):
    expected = answers(library, index=True)
    (file,) = index_files(cache)
    sound, chance = file.read_bytes(), random.Random(0)
    flips = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in chance.sample(range(len(sound)), 8)]
    for damaged in (b"", sound[: len(sound) // 2], chance.randbytes(99), *flips):
        file.write_bytes(damaged)
        assert answers(library, index=True) == expected
        assert file.read_bytes() != damaged
    monkeypatch.setattr(store, "VERSION", store.VERSION + 1)
    assert answers(library, index=True) == expected
    assert file.read_bytes() != sound


def test_an_unwritable_cache_costs_only_time(library, write, monkeypatch):
    monkeypatch.setenv("OPREG_CACHE_DIR", str(write("a_file", "") / "cache"))
    assert answers(library, index=True) == answers(library, index=False)
