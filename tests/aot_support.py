"""The kernels in aot/kernels, as ops."""

import subprocess

from opreg_aot import INCLUDE_DIR
from support import ROOT

KERNELS = ROOT / "tests" / "aot" / "kernels"
OLD_ABI = "-D_GLIBCXX_USE_CXX11_ABI=0"
ADD = {"inputs": {"a": "float32[*S]", "b": {"type": "float32[*S]", "optional": True}}, "outputs": {"y": "float32[*S]"}}
ROW_SUM = {
    "types": {"U": "floating"},
    "inputs": {"x": "float32[?, ?]"},
    "attrs": {"factor": {"type": "float", "default": 2}},
    "outputs": {"y": "U[...]"},
}
VALUES = {  # attribute -> type, value
    "flag": ("bool", True),
    "whole": ("int", -7),
    "real": ("float", 0.5),
    "text": ("str", "ab"),
    "a_text_with_a_rather_long_name": ("str", "a text of over fifteen letters"),
    "ints": ("listInt", [1, 2]),
    "reals": ("listFloat", [0.25]),
    "int_rows": ("listListInt", [[3], [4, 5]]),
    "real_rows": ("listListFloat", [[1.5, 2.5], [3.5]]),
}
ATTRIBUTES = {
    "inputs": {"x": "float32[N]"},
    "attrs": {name: {"type": type_, "default": value} for name, (type_, value) in VALUES.items()},
    "outputs": {"y": "float32[N]"},
}


def seen(first="ab", second="a text of over fifteen letters"):
    """What the Attributes kernel writes for VALUES, in 64 places."""
    numbers = [1, 0, 1, -7, 0.5, *f"{first}!{second}!".encode(), 1, 2, 0.25, 3, 4, 5, 1.5, 2.5, 3.5]
    return numbers + [0] * (64 - len(numbers))


def native(reg, file, name, keys, **options):
    """An op of that name, whose one implementation is that kernel."""
    op = reg.op(name, **keys, backend="pyfunc")(print)
    reg.remove(name, backend="pyfunc")
    reg.add_impl(name, backend="aot", func=f"{KERNELS / file}:{name}", **options)
    return op


def prebuild(source, library, *flags, compiler="c++"):
    """Builds a library as its author would, without opreg."""
    standard = ["-std=c++17"] if "++" in compiler else []
    subprocess.run(
        [compiler, *standard, "--shared", "-fPIC", f"-I{INCLUDE_DIR}", *flags, "-o", library, source], check=True
    )
    return library
