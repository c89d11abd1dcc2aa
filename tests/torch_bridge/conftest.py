import pytest

from support import RMS_NORM


@pytest.fixture(autouse=True)
def _fresh_compiler(tmp_path_factory, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


@pytest.fixture
def rms_norm(reg):
    reg.load(RMS_NORM)
    return reg["RmsNorm"]
