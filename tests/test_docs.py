"""The manual's examples work as written."""

import re
import subprocess
import sys
from importlib.util import find_spec
from textwrap import dedent

import pytest

import opreg
from opreg.cli import main
from opreg.plugins import hooks
from support import RMS_NORM, ROOT, needs_compiler, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HOOKS = [name for name in dir(hooks) if name.startswith("opreg_")]


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return list(map(dedent, found))


def commands(page):
    return "".join(text for text in blocks(page, "sh") if re.search("^opreg ", text, re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, write):
    for framework in re.findall(r"^(?:import|from) (torch|jax|mindspore)\b", page.read_text("utf-8"), re.MULTILINE):
        if not find_spec(framework):
            pytest.skip(f"needs {framework}")
    script = write("example.py", "\n".join(blocks(page, "python")) + "print('done')")
    assert python("import runpy, sys; runpy.run_path(sys.argv[1])", script, cwd=ROOT).endswith("done\n")


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml") if text.startswith("op:")])
def test_yaml_examples_load(reg, write, text):
    if "outputs:" not in text:
        reg.load(RMS_NORM)
    assert len(reg.load(write("op.yaml", text))) == 1


@needs_compiler
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_command_line_examples_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")  # what the commands write stays out of the clone
    script = f'opreg() {{ "{sys.executable}" -m opreg "$@"; }}\n' + commands(page)
    done = subprocess.run(["sh", "-exc", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "no op matches" not in done.stdout


@pytest.mark.parametrize(
    ("names", "written"),
    [(opreg.__all__, r"`@?(opreg\.)?{}\b"), (HOOKS, r"(`|def ){}\("), (main.list_commands(None), r"\| `{}\b")],
    ids=["public names", "hooks", "commands"],
)
def test_the_manual_lists(names, written):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in names if not re.search(written.format(name), manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reliability_page_names_real_tests():
    named = re.findall(r"`([\w/]+\.py)::(\w+)`", (ROOT / "docs" / "reliability.md").read_text("utf-8"))
    assert len(named) > 21
    assert [name for file, name in named if f"\ndef {name}(" not in (ROOT / "tests" / file).read_text("utf-8")] == []
