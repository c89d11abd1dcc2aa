"""The backend comes from its folder, so these tests need Julia but no installed plugin."""

import importlib
import os

import pytest

import opreg
from support import ROOT

SOURCE = ROOT / "plugins" / "opreg-julia" / "src"


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.syspath_prepend(SOURCE)
    monkeypatch.setenv("PYTHONPATH", str(SOURCE), prepend=os.pathsep)
    return importlib.import_module("opreg_julia")


@pytest.fixture
def reg(backend):
    if reason := backend.opreg_backend().unavailable:
        pytest.skip(reason)
    reg = opreg.Registry(packs=False, backends=[backend])
    reg.load(ROOT / "tests" / "julia" / "kernels.yaml")
    return reg
