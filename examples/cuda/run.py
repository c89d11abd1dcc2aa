"""Builds a CUDA kernel, which needs nvcc but no GPU; and runs it if torch sees a GPU."""

from pathlib import Path

import numpy as np
import torch

import opreg

registry = opreg.Registry()
registry.load(Path(__file__).with_name("center.yaml"))
center = registry["Center"]

kernel = center.using(target="gpu").build("float32[100,70]", scale=2)
print(f"built: {', '.join(kernel.artifacts)}")

if torch.cuda.is_available():
    x = np.random.default_rng(0).standard_normal((100, 70), np.float32)
    y = center(torch.from_numpy(x).cuda(), scale=2)
    np.testing.assert_allclose(y.cpu().numpy(), center(x, scale=2), rtol=1e-4, atol=1e-5)
    print(f"ran on {torch.cuda.get_device_name()}, and it matches pyfunc")
else:
    print("not launched: that needs a GPU, and torch built for CUDA")
