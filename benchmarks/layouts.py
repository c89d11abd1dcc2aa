"""Layout conversion of large aligned tensors, against ndarray.copy()."""

from functools import partial

import numpy as np

from measure import best_times, print_table
from opreg import layouts

CASES = {
    "NC1HWC0": (32, 256, 56, 56),
    "NDC1HWC0": (8, 128, 8, 56, 56),
    "NHWC": (32, 256, 56, 56),
    "FRACTAL_NZ": (4096, 6144),
    "FRACTAL_Z": (2048, 1280, 3, 3),
    "FRACTAL_Z_3D": (1024, 896, 3, 3, 3),
    "HWCN": (2048, 1280, 3, 3),
}

if __name__ == "__main__":
    rows = []
    for format, shape in CASES.items():
        rows.append([format, "x".join(map(str, shape))])
        for dtype in ("int8", "float16", "float32"):
            host = np.ones(shape, dtype)
            stored = layouts.to_device(host, format)
            there, back = partial(layouts.to_device, host, format), partial(layouts.to_host, stored, format, shape)
            times = best_times({"copy": host.copy, "there": there, "back": back}, rounds=3, seconds=0.001)
            rows[-1].append(f"{times['there'] / times['copy']:.1f} / {times['back'] / times['copy']:.1f}")
    print("Each cell has the time of to_device / to_host, as multiples of ndarray.copy(). The bar is 3.\n")
    print_table(("Format", "Shape", "int8", "float16", "float32"), rows)
