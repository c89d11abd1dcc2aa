"""The same library files under MindSpore itself and under opreg."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

from aot_support import ADD, ATTRIBUTES, KERNELS, OLD_ABI, ROW_SUM, VALUES, native, prebuild
from support import floats, needs_compiler, python

pytestmark = [needs_compiler, pytest.mark.skipif(not find_spec("mindspore"), reason="needs mindspore")]

MINDSPORE = """
    import json, sys, numpy as np, mindspore as ms
    from mindspore.ops import Custom, CustomRegOp, DataType as D

    def info(name, cells, attrs):
        record = CustomRegOp(name).input(0, "x")
        for index in range(len(cells)):
            record.output(index, f"y{index}")
        for attr, (type_, value) in attrs.items():
            record.attr(attr, "required", type_, value=value)
        return record.dtype_format(D.F32_Default, *cells).target("CPU").get_op_info()

    x, rows = ms.Tensor(np.load("x.npy")), ms.Tensor(np.load("x.npy").reshape(4, 16))
    same = lambda first, *_: first
    attrs = json.loads(sys.argv[1])
    repeat = info("Repeat", [D.F32_Default, D.I64_Default], {})
    twice, length = Custom("./extra.so:Repeat", func_type="aot", reg_info=repeat)(x)
    row_sum = info("RowSum", [D.F64_Default], {"factor": ("float", 2.0)})
    results = {
        "add": Custom("./plain.so:Add", same, same, "aot")(x, x),
        "absent": Custom("./plain.so:Add", (64,), ms.float32, "aot")(x, None),
        "attributes": Custom("./extra.so:Attributes", same, same, "aot", reg_info=info("A", [D.F32_Default], attrs))(x),
        "row_sum": Custom("./extra.so:RowSum", func_type="aot", reg_info=row_sum)(rows),
        "twice": twice,
        "length": length,
    }
    np.savez("results.npz", **{name: tensor.asnumpy() for name, tensor in results.items()})
"""


@pytest.mark.parametrize("builder", ["MindSpore's command", "opreg"])
def test_one_library_gives_the_same_under_both_hosts(reg, tmp_path, builder):
    for stem, name in [("plain", "Returns7"), ("extra", "Alive")]:
        if builder == "opreg":
            built = native(reg, f"{stem}.cc", name, {"outputs": {}}).build()
            (tmp_path / f"{stem}.so").write_bytes(built.artifacts[f"{stem}.so"])
        else:
            prebuild(KERNELS / f"{stem}.cc", tmp_path / f"{stem}.so", OLD_ABI, compiler="g++")
    np.save(tmp_path / "x.npy", x := floats(64))
    python(MINDSPORE, json.dumps(VALUES), cwd=tmp_path)

    add, extra = native(reg, tmp_path / "plain.so", "Add", ADD), tmp_path / "extra.so"
    description = {"func": f"{extra}:Repeat", "func_type": "aot", "inputs": ["x"], "outputs": ["twice", "length"]}
    twice, length = reg.register_custom("Repeat", **description)(x)
    ours = {
        "add": add(x, x),
        "absent": add(x, None),
        "attributes": native(reg, extra, "Attributes", ATTRIBUTES)(x),
        "row_sum": native(reg, extra, "RowSum", ROW_SUM)(x.reshape(4, 16)),
        "twice": twice,
        "length": length,
    }
    with np.load(tmp_path / "results.npz") as theirs:
        for name, array in ours.items():
            np.testing.assert_array_equal(array, theirs[name], strict=True, err_msg=name)
