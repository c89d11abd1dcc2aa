"""MindSpore's own AArch64 kernels, fed our launch blocks under qemu-user."""

import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg_aicpu.block import ext_info, launch_block, output_shapes
from support import floats

QEMU, COMPILER, SYSROOT = "qemu-aarch64-static", "aarch64-linux-gnu-gcc", Path("/usr/aarch64-linux-gnu")
pytestmark = pytest.mark.skipif(
    not (shutil.which(QEMU) and shutil.which(COMPILER))
    or not all((SYSROOT / "lib" / name).exists() for name in ("libc.so", "libstdc++.so.6", "libgomp.so.1")),
    reason="needs qemu-user, and a compiler and libraries for AArch64",
)

BASE, SLOT = 2**33, 4096  # the memory's address; the block, the ext info and each tensor have a slot in it

A, B, SQUARE = floats(3, 4), floats(3, 4, seed=1), floats(3, 3, dtype="float64")
UNIT = np.abs(np.tanh(A)) * 0.9 + 0.05
WHOLE = np.arange(1, 13, dtype="int32").reshape(3, 4)
COMPLEX = (A + 1j * B).astype("complex64")
HALF, POSITIVE = A.astype("float16"), SQUARE @ SQUARE.T + np.eye(3)
CLIPPED = UNIT.clip(0.25, 0.75)

# The op, its inputs, its attributes with their types, and what NumPy makes of them.
CASES = [
    ("Mul", [A, B[0]], {}, A * B[0]),
    ("Mul", [HALF, HALF], {}, HALF * HALF),
    ("Mul", [WHOLE.astype("uint16")] * 2, {}, (WHOLE**2).astype("uint16")),
    ("Mul", [WHOLE.astype("int8"), np.array(-3, "int8")], {}, (-3 * WHOLE).astype("int8")),
    ("Div", [A, B], {}, A / B),
    ("AddN", [A, B, A], {"N": ("int", 3)}, A + B + A),
    ("Sin", [A], {}, np.sin(A)),
    ("Cos", [SQUARE], {}, np.cos(SQUARE)),
    ("Sinc", [A], {}, np.sinc(A)),
    ("Expm1", [A], {}, np.expm1(A)),
    ("Log1p", [UNIT], {}, np.log1p(UNIT)),
    ("AcosGrad", [UNIT, B], {}, -B / np.sqrt(1 - UNIT**2)),
    ("Hypot", [A, B], {}, np.hypot(A, B)),
    ("Heaviside", [A, B], {}, np.heaviside(A, B)),
    ("Gcd", [WHOLE, WHOLE[::-1]], {}, np.gcd(WHOLE, WHOLE[::-1])),
    ("Lcm", [WHOLE.astype("int64"), np.int64([6])], {}, np.lcm(WHOLE, np.int64([6]))),
    ("LogicalXor", [A > 0, B > 0], {}, (A > 0) ^ (B > 0)),
    ("IsNan", [np.float32([1, np.nan])], {}, np.array([False, True])),
    ("ComplexAbs", [COMPLEX], {}, np.abs(COMPLEX)),
    ("Conj", [COMPLEX.astype("complex128")], {}, COMPLEX.astype("complex128").conj()),
    ("Cholesky", [POSITIVE], {"upper": ("bool", True)}, np.linalg.cholesky(POSITIVE).T),
    ("MatrixSolve", [SQUARE, POSITIVE], {"adjoint": ("bool", False)}, np.linalg.solve(SQUARE, POSITIVE)),
    ("Tril", [WHOLE], {"diagonal": ("int", -1)}, np.tril(WHOLE, -1)),
    ("Logit", [UNIT], {"eps": ("float", 0.25)}, np.log(CLIPPED / (1 - CLIPPED))),
    ("Bucketize", [A], {"boundaries": ("list[float]", [-1, 0, 1])}, np.digitize(A, [-1, 0, 1]).astype("int32")),
    ("BiasAdd", [A, B[0]], {"format": ("str", "NHWC")}, A + B[0]),
    ("Argmax", [A, np.array(1, "int32")], {"dtype": ("dtype", "int32")}, A.argmax(1).astype("int32")),
    ("GatherNd", [A, np.int64([[2, 1], [0, 3]])], {}, A[[2, 0], [1, 3]]),
]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "driver"
    subprocess.run([COMPILER, "-rdynamic", Path(__file__).with_name("driver.c"), "-o", path, "-ldl"], check=True)
    return path


@pytest.fixture
def launch(driver, real_library, tmp_path):
    def run(node, inputs, dtypes):
        ext, count = ext_info(node), len(node.inputs + node.outputs)
        addresses = [BASE + SLOT * (2 + at) for at in range(count)]
        block = launch_block(node, addresses, BASE + SLOT if ext else 0, len(ext))
        slots = [block, ext, *(array.tobytes() for array in inputs), *[b""] * len(dtypes)]
        (file := tmp_path / "memory").write_bytes(b"".join(slot.ljust(SLOT, b"\xcd") for slot in slots))
        command = [QEMU, "-L", SYSROOT, driver, real_library, file, str(BASE)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=50)
        assert done.returncode == 0, done.stderr
        memory = file.read_bytes()
        shapes = output_shapes(memory[SLOT:]) if ext else [tensor.shape for tensor in node.outputs]
        return [
            np.frombuffer(memory, dtype, math.prod(shape), SLOT * at).reshape(shape)
            for at, (dtype, shape) in enumerate(zip(dtypes, shapes, strict=True), 2 + len(inputs))
        ]

    return run


def ports(arrays):
    return {f"x{at}": str(opreg.TensorSpec.of(array)) for at, array in enumerate(arrays)}


@pytest.mark.parametrize(("name", "inputs", "attrs", "expected"), CASES, ids=[case[0] for case in CASES])
def test_a_real_kernel_matches_numpy(aicpu, launch, name, inputs, attrs, expected):
    declared = {key: {"type": type_, "default": value} for key, (type_, value) in attrs.items()}
    op = aicpu(name, ports(inputs), {"y": str(opreg.TensorSpec.of(expected))}, declared)
    (y,) = launch(op.build(*inputs).node, inputs, [expected.dtype])
    np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-6, strict=True)


def test_a_real_kernel_decides_its_shapes(aicpu, launch):
    inputs = [np.int32([1, 2, 3, 4]), np.int32([1, 3])]
    outputs, attrs = {"out": "int32[...]", "idx": "int32[...]"}, {"out_idx": "dtype"}
    op = aicpu("ListDiff", ports(inputs), outputs, attrs, max_shapes={"out": ["x0"], "idx": ["x0"]})
    out, idx = launch(op.build(*inputs, out_idx="int32").node, inputs, ["int32", "int32"])
    assert (out.tolist(), idx.tolist()) == (np.setdiff1d(*inputs).tolist(), [1, 3])


def test_host_emulation_refuses_the_aarch64_library(aicpu, real_library):
    op = aicpu("Sin", {"x": "float32[*S]"}, {"y": "float32[*S]"}, func=f"{real_library}:RunCpuKernel")
    with pytest.raises(opreg.BuildError, match="needs a library that is built for this machine"):
        op(A)
