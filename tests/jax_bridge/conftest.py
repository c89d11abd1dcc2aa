import pytest

import opreg
from support import RMS_NORM, ROOT


@pytest.fixture(scope="module")
def ops():
    registry = opreg.Registry(packs=False)
    registry.load(ROOT / "tests" / "bridged_ops" / "ops.yaml")
    registry.load(RMS_NORM)
    return registry
