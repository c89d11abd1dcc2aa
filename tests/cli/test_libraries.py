"""The commands for op libraries: list, show, check, convert, diff, docs and schema."""

import csv
import json

import pytest

from format_support import INI, attr, lines, record
from support import RMS_NORM, opreg_cli


@pytest.fixture
def library(write):
    write("lib/README.md", "Ops.")
    write(
        "lib/ops.config",
        lines(record(imply_type="AiCPU", rows=[[["int8", "DefaultFormat"]] * 3]), "cut", record("Conv")),
    )
    return write("lib/blend.ini", INI).parent


def test_flaws_and_other_files_are_told_beside_the_answer(library):
    for _cold_and_warm in range(2):
        result = opreg_cli("list", "-f", library, "--attr", "axes", "--text", "blend", "--origin", ".ini")
        assert result.stdout.splitlines()[1].split() == ["Blend", "tbe,", "aicpu"]
        assert "ops.config:2: flaw: this line is left out: not valid JSON" in result.stderr
        assert "1 file passed over" in result.stderr
    data = json.loads(opreg_cli("list", "-f", library, "--json").stdout)
    assert (data["flaws"][0]["line"], len(data["passed_over"])) == (2, 1)
    assert opreg_cli("check", library, status=1).stdout.endswith("2 ops checked, 1 mistake; 1 file passed over\n")


def test_the_matrix(library):
    def matrix(*options):
        return opreg_cli("list", "Bl*", "-f", library, "--matrix", *options).stdout

    assert list(map(str.split, matrix().splitlines()))[1:] == [["Blend", "tbe", *".xx"], ["Blend", "aicpu", *"x.."]]
    assert matrix("--csv", "--format", "NC1HWC0") == "op,backend,float16\nBlend,tbe,1\n"
    assert json.loads(matrix("--json", "--backend", "aicpu"))["matrix"] == [
        {"op": "Blend", "backend": "aicpu", "dtypes": ["int8"]}
    ]


def test_show_and_suggestions(library):
    text = opreg_cli("show", "-f", library, "Blend").stdout
    for words in ("axes: list[int] = (0, 1)", "blend.ini:1", "ops.config:1", "a: reshape_type=NC", "float16@NC1HWC0"):
        assert words in text
    assert "did you mean 'Blend'" in opreg_cli("show", "-f", library, "Blnd", status=1).stderr
    assert "did you mean 'Blend'" in opreg_cli("list", "-f", library, "Blnd").stdout
    assert "Did you mean" in opreg_cli("shwo", status=2).stderr


def test_text_stays_text(write):
    path = write("a.yaml", 'op: A\ndoc: "=cmd(\\"a,b\\")\\e[2J"\nattrs: {k: {type: float, default: .inf}}\noutputs: {}')
    assert list(csv.reader(opreg_cli("list", "-f", path, "--csv").stdout.splitlines()))[1][2] == '\'=cmd("a,b")\\x1b[2J'
    assert "\x1b" not in opreg_cli("show", "-f", path, "A").stdout + opreg_cli("convert", path, "--to", "yaml").stdout
    json.loads(opreg_cli("show", "-f", path, "A", "--json").stdout, parse_constant=pytest.fail)


def test_convert(library, tmp_path):
    out = tmp_path / "out" / "blend.ini"
    result = opreg_cli("convert", library, "Blend", "-o", out)
    assert "lost: Blend [aicpu]: an implementation is removed" in result.stderr
    assert opreg_cli("diff", library / "blend.ini", out).stdout == "no changes\n"
    assert (
        json.loads(opreg_cli("convert", "-f", library, "--to", "op-info", "--backend", "aicpu").stdout)["op_name"]
        == "Blend"
    )
    opreg_cli("convert", RMS_NORM, "--to", "msopgen", "--strict", "-o", tmp_path / "no.json", status=1)
    assert not (tmp_path / "no.json").exists()
    assert "one of the files" in opreg_cli("convert", out, "-o", out, status=1).stderr
    assert "cannot write" in opreg_cli("convert", out, "-o", out / "a.ini", status=1).stderr
    assert "'Blend'" in opreg_cli("convert", out, "Blnd", "--to", "ini", status=1).stderr
    opreg_cli("convert", out, status=2)


def test_converted_text_is_the_same_on_the_screen_as_in_a_file(write):
    path = write("a.yaml", 'op: A\ndoc: "a\\u202eb\\x85"\noutputs: {}')
    assert (
        opreg_cli("diff", path, write("b.yaml", opreg_cli("convert", path, "--to", "yaml").stdout)).stdout
        == "no changes\n"
    )


def test_diff_gates_a_release(write):
    old = write("old.config", lines(record(attr=[attr("k", "int", "1")])))
    grown = write("grown.config", old.read_text() + lines(record("New")))
    broken = write("broken.config", lines(record(attr=[attr("k", "int", "2")])))
    assert "+ New: the op is added" in opreg_cli("diff", old, grown).stdout
    assert "BREAKING ~ Blend [tbe]: the attribute k changes" in opreg_cli("diff", old, broken, status=1).stdout
    data = json.loads(opreg_cli("diff", grown, broken, "--json", status=1).stdout)
    assert (data["added"], data["removed"], data["changed"], data["breaking"]) == ([], ["New"], ["Blend"], 2)
    assert "did you mean 'tbe'" in opreg_cli("diff", old, broken, "--backend", "tbee", status=1).stderr
    both = write("both.config", broken.read_text() + lines(record(imply_type="AiCPU")))
    assert "Blend [tbe]" not in opreg_cli("diff", old, both, "--backend", "aicpu").stdout


def test_docs_schema_and_clearing_the_index(library, tmp_path, cache):
    assert "wrote 2 ops" in opreg_cli("docs", "-f", library, "-o", tmp_path / "site").stdout
    assert "Blend" in (tmp_path / "site" / "index.html").read_text()
    assert "impls" in json.loads(opreg_cli("schema").stdout)["properties"]
    assert "index" not in opreg_cli("cache", "prune").stdout
    assert "2 index files" in opreg_cli("cache", "clear").stdout


def test_a_command_on_one_op_only_counts_the_flaws(library):
    assert (
        opreg_cli("show", "-f", library, "Conv").stderr == "the loaded files have 1 flaw, which `opreg check` lists\n"
    )
    assert "flaw:" not in opreg_cli("select", "-f", library, "Conv", status=1).stderr
    assert json.loads(opreg_cli("show", "-f", library, "Conv", "--json").stdout)["flaws"][0]["line"] == 2


def test_convert_overwrites_no_file_of_a_folder_that_it_reads(library):
    before = (library / "ops.config").read_text()
    assert "one of the files" in opreg_cli("convert", library, "Blend", "-o", library / "ops.config", status=1).stderr
    assert (library / "ops.config").read_text() == before


def test_convert_has_timings(library):
    data = json.loads(opreg_cli("convert", library, "--to", "yaml", "--json", "--timings").stdout)
    assert "load" in [row["stage"] for row in data["timings"]]
    assert len(data["flaws"]) == 1
