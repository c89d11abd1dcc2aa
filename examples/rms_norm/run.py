"""One op through every stage: load, infer, select, build, run, and compare with the Python kernel."""

from pathlib import Path

import numpy as np

import opreg

registry = opreg.Registry()
registry.load(Path(__file__).with_name("rms_norm.yaml"))
rms_norm = registry["RmsNorm"]

(spec,) = rms_norm.infer("float32[batch,128]", "float32[128]")
print(f"inferred y: {spec}")

random = np.random.default_rng(0)
x, gamma = random.standard_normal((8, 128), np.float32), random.standard_normal(128, np.float32)
choice = rms_norm.select(x, gamma)
print(choice)

kernel = rms_norm.build(x, gamma, eps=1e-5)
print(f"built: {', '.join(kernel.artifacts) or 'nothing to compile'}")
y = kernel(x, gamma)

if choice.backend == "pyfunc":
    print(f"ran on pyfunc, with no compiled kernel to compare: y[0, :3] = {y[0, :3]}")
else:
    expected = rms_norm.using(backend="pyfunc")(x, gamma, eps=1e-5)
    np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-6)
    print(f"ran on {choice.backend}, and it matches pyfunc: the largest difference is {np.abs(y - expected).max():.1e}")
