import pytest

from support import bridged_ops


@pytest.fixture(scope="module")
def ops():
    return bridged_ops()
