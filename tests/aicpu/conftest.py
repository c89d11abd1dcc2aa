from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml


@pytest.fixture
def aicpu(define):
    """Defines an op with one `aicpu` implementation, and narrows it to its target."""

    def make(name, inputs, outputs, attrs=None, **options):
        document = {"op": name, "inputs": inputs, "attrs": attrs or {}, "outputs": outputs}
        document["impls"] = [{"backend": "aicpu", **options}]
        return define(yaml.safe_dump(document, sort_keys=False)).using(target="ascend")

    return make


@pytest.fixture(scope="session")
def real_library():
    """MindSpore's AArch64 library of AICPU kernels."""
    spec = find_spec("mindspore")
    path = spec and Path(spec.origin).parent / "lib/plugin/ascend/libmindspore_cpu_kernels.so"
    if not (path and path.is_file()):
        pytest.skip("needs the AICPU kernels in MindSpore's wheel")
    return path
