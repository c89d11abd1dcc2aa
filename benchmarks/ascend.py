"""Calls under host emulation; selection and NodeDef building over the TBE and AICPU records under OPREG_CORPUS."""

import os
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import opreg
from measure import best_times, comparison, print_comparisons, print_table
from opreg_aicpu.node import describe

EXAMPLES = Path(__file__).parents[1] / "examples"
FOLDERS = ("op_info", "cann_ini", "msopgen_json")
SHAPE = (2, 16, 16, 16)
SAMPLES = {"int": 1, "float": 0.5, "bool": True, "str": "a", "dtype": "float32", "number": 1, "any": 1}


class Call(NamedTuple):
    op: opreg.Op
    inputs: list
    attrs: dict


def libraries(corpus):
    """The ops of each, in a registry of its own, since releases disagree on the ops that they share."""
    for library in sorted(path for folder in FOLDERS for path in (corpus / folder).iterdir() if path.is_dir()):
        registry = opreg.Registry(packs=False)
        try:
            with warnings.catch_warnings(action="ignore", category=opreg.FlawWarning):
                names = registry.load(library)
        except opreg.DefinitionError as error:
            print(f"left out: {error}", file=sys.stderr)
        else:
            yield [registry[name] for name in names]


def call_for(op, impl):
    """With the dtypes of the record's first row, and a value for each attribute that needs one."""
    ports = impl.signature.inputs
    dtypes = [dtypes[0] for dtypes, _ in impl.patterns[0].columns] if impl.patterns else [""] * len(ports)
    specs = ["text" if dtype == "string" else opreg.TensorSpec(dtype or "float16", SHAPE) for dtype in dtypes]
    inputs = [[spec] if port.variadic else spec for port, spec in zip(op.inputs, specs[: len(ports)], strict=False)]
    needed = {attr.name for attr in (*op.attrs, *impl.signature.attrs) if attr.required}
    attrs = {attr.name: sample(attr) for attr in op.attrs if attr.name in needed}
    return Call(op.using(target="ascend"), inputs, attrs)


def sample(attr):
    """A lone item serves for a list."""
    return attr.choices[0] if attr.choices else SAMPLES[attr.type.replace("list[", "").rstrip("]")]


def answer(stage, call):
    """The result, or our error. Any other exception stops the benchmark."""
    try:
        return getattr(call.op, stage)(*call.inputs, **call.attrs)
    except opreg.OpregError as error:
        return error


def outcome(result):
    if isinstance(result, opreg.OpregError):
        return type(result).__name__
    return f"chose {result.backend}" if isinstance(result, opreg.Choice) else "done"


def row(work, function, items):
    outcomes = Counter(outcome(function(item)) for item in items)
    seconds = best_times({work: lambda: [function(item) for item in items]}, rounds=3)[work]
    counts = ", ".join(f"{count:,} {name}" for name, count in outcomes.most_common())
    return work, f"{len(items):,}", f"{seconds:.2f}", f"{seconds / len(items) * 1e6:,.0f}", counts


def emulated_calls(shape):
    """The two examples, warm, beside their formulas in NumPy. The TBE call converts to NC1HWC0 and back."""
    registry = opreg.Registry(packs=False)
    registry.load(EXAMPLES / "tbe" / "scale_shift.yaml", EXAMPLES / "aicpu")
    tbe, aicpu = (registry[name].using(target="ascend") for name in ("ScaleShift", "Above"))
    generator = np.random.default_rng(0)
    x, scale = generator.standard_normal(shape, "float32"), generator.standard_normal(shape[1], "float32")
    for name, ours, formula in (
        ("TBE ScaleShift", lambda: tbe(x, scale, shift=0.5), lambda: x * scale[:, None, None] + 0.5),
        ("AICPU Above", lambda: aicpu(x), lambda: x[x > 0]),
    ):
        np.testing.assert_allclose(ours(), formula(), atol=1e-5)
        times = best_times({"ours": ours, "numpy": formula}, rounds=5)
        yield comparison(f"{name} in host emulation, float32{list(shape)}", times["ours"], "NumPy", times["numpy"])


def main():
    print_comparisons([line for shape in ((2, 16, 4, 4), (16, 64, 56, 56)) for line in emulated_calls(shape)])
    if "OPREG_CORPUS" not in os.environ:
        sys.exit(f"set OPREG_CORPUS to a folder that has {', '.join(FOLDERS)}")
    calls = {"tbe": [], "aicpu": []}
    for ops in libraries(Path(os.environ["OPREG_CORPUS"])):
        for op in ops:
            for impl in op.impls:
                if impl.backend in calls:
                    calls[impl.backend].append(call_for(op, impl))
    on_aicpu = [call._replace(op=call.op.using(backend="aicpu")) for call in calls["aicpu"]]
    choices = [answer("select", call) for call in on_aicpu]
    requests = [choice.request for choice in choices if isinstance(choice, opreg.Choice)]
    rows = [
        row("Select, for each TBE record", partial(answer, "select"), calls["tbe"]),
        row("Select, for each AICPU record", partial(answer, "select"), calls["aicpu"]),
        row("`op.build` on `aicpu`, with selection and text", partial(answer, "build"), on_aicpu),
        row("The NodeDef alone", describe, requests),
    ]
    print_table(("Work", "Count", "In all, s", "Each, µs", "Outcomes"), rows)


if __name__ == "__main__":
    main()
