from contextlib import suppress

import pytest

import opreg
from support import RMS_NORM, ROOT


@pytest.fixture(scope="module")
def ops():
    registry = opreg.Registry(packs=False)
    registry.load(ROOT / "tests" / "bridged_ops" / "ops.yaml")
    registry.load(RMS_NORM)
    return registry


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    """MindSpore leaves reports of failed graphs in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _past_the_first_failure():
    """Under NumPy 2.4, the first of MindSpore 2.10's own ops to look at a Python argument fails. The next ones work."""
    with suppress(SystemError):
        pytest.importorskip("mindspore").Tensor([[1.0]]).permute(1, 0)
