"""Layout conversion of large aligned tensors, against ndarray.copy()."""

from functools import partial

import numpy as np

from measure import best_times, print_table
from opreg import layouts

CASES = [
    ("NC1HWC0", (32, 256, 56, 56)),
    ("NC1HWC0", (8, 256, 56, 56)),
    ("NC1HWC0", (256, 2048, 7, 7)),
    ("NC1HWC0_C04", (128, 4, 224, 224)),
    ("NDC1HWC0", (8, 128, 8, 56, 56)),
    ("NHWC", (32, 256, 56, 56)),
    ("NHWC", (160, 3, 224, 224)),
    ("FRACTAL_NZ", (4096, 6144)),
    ("FRACTAL_NZ", (2048, 2048)),
    ("FRACTAL_Z", (2048, 1280, 3, 3)),
    ("FRACTAL_Z", (1024, 1024, 3, 3)),
    ("FRACTAL_Z", (4096, 4096, 1, 1)),
    ("FRACTAL_Z_3D", (1024, 896, 3, 3, 3)),
    ("HWCN", (2048, 1280, 3, 3)),
]

if __name__ == "__main__":
    rows = []
    for format, shape in CASES:
        rows.append([format, "x".join(map(str, shape))])
        for dtype in ("int8", "float16", "float32"):
            host = np.ones(shape, dtype)
            stored = layouts.to_device(host, format)
            there, back = partial(layouts.to_device, host, format), partial(layouts.to_host, stored, format, shape)
            times = best_times({"copy": host.copy, "there": there, "back": back}, rounds=3, seconds=0.001)
            rows[-1].append(f"{times['there'] / times['copy']:.1f} / {times['back'] / times['copy']:.1f}")
    print("Each cell has the time of to_device / to_host, as multiples of ndarray.copy(). The bar is 3.\n")
    print_table(("Format", "Shape", "int8", "float16", "float32"), rows)
