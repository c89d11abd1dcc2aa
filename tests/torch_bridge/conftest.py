import pytest

from support import RMS_NORM


@pytest.fixture(autouse=True)
def _fresh_compiler(tmp_path_factory, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, threads that wait for one another take most of the time
    yield
    torch.set_num_threads(threads)
    torch.compiler.reset()


@pytest.fixture
def rms_norm(reg):
    reg.load(RMS_NORM)
    return reg["RmsNorm"]
