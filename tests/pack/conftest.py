import pytest

import opreg


@pytest.fixture(scope="session")
def std():
    """The pack's ops by their bare names."""
    return {op.name: op for op in opreg.Registry().find(name="std::*")}


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames and not list(metafunc.definition.iter_markers("parametrize")):
        metafunc.parametrize("name", sorted(op.name for op in opreg.Registry().find(name="std::*")))
