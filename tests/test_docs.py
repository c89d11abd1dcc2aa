"""The manual's examples work as written."""

import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from support import RMS_NORM, ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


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


def test_the_command_line_example_runs():
    script = f'opreg() {{ "{sys.executable}" -m opreg "$@"; }}\n' + blocks(ROOT / "docs" / "cli.md", "sh")[0]
    assert "y: float32[2,4]" in subprocess.check_output(["sh", "-ec", script], cwd=ROOT, text=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
