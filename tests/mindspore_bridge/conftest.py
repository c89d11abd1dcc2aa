from contextlib import suppress

import pytest

from support import bridged_ops


@pytest.fixture(scope="module")
def ops():
    return bridged_ops()


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    """MindSpore leaves reports of failed graphs in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _past_the_first_failure():
    """Under NumPy 2.4, the first of MindSpore 2.10's own ops to look at a Python argument fails. The next ones work."""
    with suppress(SystemError):
        pytest.importorskip("mindspore").Tensor([[1.0]]).permute(1, 0)
