import os
import sys
from textwrap import dedent

import pytest
from hypothesis import settings

import opreg

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPREG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("OPREG_PATH", raising=False)
        patch.delenv("MS_CUSTOM_AOT_WHITE_LIST", raising=False)
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty build cache."""
    monkeypatch.setenv("OPREG_CACHE_DIR", str(tmp_path / "cache"))
    return opreg.BuildCache()


@pytest.fixture
def reg():
    return opreg.Registry(packs=False)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def define(reg, write):
    """Loads YAML text, and gives its first op."""
    return lambda text: reg[reg.load(write("ops.yaml", text))[0]]


@pytest.fixture
def no_compiler(monkeypatch):
    """Call it to take the compilers away."""

    def remove():
        monkeypatch.setenv("PATH", "/nonexistent")
        monkeypatch.delenv("CC", raising=False)
        monkeypatch.delenv("CXX", raising=False)

    return remove


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Lays a plugin out as pip would, for this process and its children."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    modules = []

    def install(name, source, group="backends", module=None, target=None):
        modules.append(module := module or f"plugin_{name}")
        write(f"site/{module}.py", "import opreg\n" + dedent(source))
        write(f"site/{module}-1.dist-info/METADATA", f"Name: {module}\nVersion: 1\n")
        write(
            f"site/{module}-1.dist-info/entry_points.txt",
            f"[opreg.{group}]\n{name} = {module}{f':{target}' if target else ''}\n",
        )
        monkeypatch.syspath_prepend(site)  # it also drops the import system's listing of the folder

    yield install
    for module in modules:
        sys.modules.pop(module, None)
