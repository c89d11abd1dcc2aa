"""Feeds each reader damaged input, under caps on time and memory: FOLDER COUNT SEED [READER...]."""

import contextlib
import hashlib
import io
import json
import os
import re
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

import click
import yaml
from extremes import EXTREMES, SLOW
from mutations import damaged_bytes, damaged_data, damaged_text, expression, spec

import opreg
from fault_support import IS_FULL
from format_support import ALL_FILES, OP_DEF
from opreg.cli.build import _line, _read_batch
from opreg.reading import archive
from support import ROOT

SECONDS, BYTES = 10, 600 << 20  # of the processor for one input; of address space for all
OURS = """
template: base
types: {T: [float16, float32], I: integer}
inputs:
  x: T[*B, D]
  axes: {type: "I[?]", optional: true}
attrs:
  eps: {type: float, default: 1e-6}
  mode: {type: str, default: a, choices: [a, b]}
  to: {type: dtype, default: float32, codes: {1: float32, 7: int64}}
requires: [D > 0]
impls: [{backend: pyfunc, func: "absent.py:$op", reference: true}]
---
op: First
like: base
aliases: [Other]
doc: The first.
grad: Second
outputs: {y: "to[*reduce(x, value(axes))]"}
test:
  values: {x: [0.1, 10], axes: ["-len(x)", "len(x) - 1"]}
  where: [D < 9]
  tolerance: 10
  examples: [{inputs: ["float32[2,3]", [1]], attrs: {eps: 1}}]
---
op: Second
like: [First, base]
inputs: {<<: [&port {x: 'T[*B, D]'}, *port], more: {type: "T[...]", variadic: true}}
outputs: {y: {type: "T[*B, D]", inplace: x}, rest: {type: "T[index]", variadic: true, count: len(more)}}
impls:
  - {backend: aot, func: "absent.c:F", types: {T: [float32]}, priority: 2, formats: [{x: NC1HWC0, y: NC1HWC0}]}
  - {backend: tbe, target: ascend, pattern: broadcast}
"""
BATCH = """# ours
RmsNorm 'float32[n, 3]' float32[3] --size n=2,3 -a eps=2
'Rms*' float64[2,3] [1,2,3] --every-row --casts any
"""
SPECS = ["float32[2,3]", "float32[n,3]", "float16[1,2,4,4]", "float32[...]", "int64[1]=[0]", "float32[?,2*n]", None]

folder, count, seed = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
reg = opreg.Registry(packs=False)
reg.load(ROOT / "examples" / "rms_norm")
MANIFEST, _ = archive.unpack(str(ROOT / "tests" / "batch" / "version_1.opreg"), lambda _: folder)
FILES = {"kernels.json": b'{"float32[6]": {}}', "scale.so": b"\x7fELF"}
text = json.dumps(MANIFEST).replace('["no-such-cpu"]', "[]", 3)
MANIFEST = json.loads(re.sub(r"-[0-9a-f]{16}\.", ".", text))


class Crashed(BaseException):
    """Nothing in opreg may catch it, and turn it into an error of its own."""


def use(op, random):
    """A definition that loads must also bear being used."""
    for stage in (op.infer, op.select, op.select):
        with contextlib.suppress(opreg.OpregError):
            str(stage(*("float32[n]" if stage == op.infer else random.choice(SPECS) for _ in op.inputs)))


def load(name, content, random):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
    own = opreg.Registry(packs=False)
    found = own.check(path) if random.random() < 0.3 else None
    try:
        own.load(path)
    finally:  # the core reports a format plugin's crash as a flaw
        for mistake in [*own.flaws, *(found.mistakes if found else ())]:
            if "read failed in" in mistake.message:
                raise Crashed(mistake.message)
    for op in list(own)[:3]:
        use(op, random)
    own.convert(random.choice(["yaml", "op-info", "ini", "msopgen"]))


def rule(random):
    keys = {"inputs": {"x": "float32[*B, N]", "s": "int64[?]"}, "outputs": {"y": "float32[N]"}}
    keys["attrs"] = {"k": {"type": "int", "default": 2}, "t": {"type": "str", "default": "ab"}}
    text = expression(random)
    place = random.choice(["requires", "outputs", "outputs", "inputs"])
    keys[place] = [text] if place == "requires" else keys[place] | {"z": f"float32[{random.choice(['', '*'])}{text}]"}

    def run():
        op = opreg.Registry(packs=False).op("Op", **keys, backend="pyfunc")(print)
        for x in ("float32[2,3]", "float32[n,m,4]", "float32[?,0]", "float32[...]"):
            with contextlib.suppress(opreg.OpregError):
                str(op.infer(x, random.choice(["int64[2]=[1,-1]", "int64[2]"]), *[x] * (place == "inputs")))

    return keys, run


def spec_text(random):
    def run():
        parsed = opreg.TensorSpec.parse(text)
        return str(parsed), parsed.nbytes, parsed.device_shape

    return (text := spec(random)), run


def file_of(seeds, random):
    name = random.choice(sorted(seeds))
    text = seeds[name]
    if random.random() < 0.6 and name.endswith((".yaml", ".json")):
        documents = [json.loads(text)] if name.endswith(".json") else list(yaml.load_all(text, yaml.CSafeLoader))
        documents = damaged_data(documents, random)
        content = "\n---\n".join(json.dumps(document, indent=1) for document in documents)
    else:
        content = damaged_text(text, random) if random.random() < 0.85 else damaged_bytes(text.encode(), random)
    return content, partial(load, name, content, random)


def batch_file(random, text=None):
    text = text or damaged_text(BATCH, random)
    (path := folder / "builds.txt").write_bytes(text.encode(errors="replace"))
    return text, lambda: list(_read_batch(reg, str(path), _line.make_context("build", []).params))


def bundle(random):
    """Its checksum is right."""
    manifest, files, choice = MANIFEST, dict(FILES), random.random()
    if choice < 0.6:
        (manifest,) = damaged_data([MANIFEST], random)[:1] or [None]
    elif choice < 0.7:
        files = {name: damaged_bytes(content, random) for name, content in files.items()}
    body = archive.pack(manifest, files).partition(b"\n")[2]
    if choice >= 0.7:
        body = damaged_bytes(body, random)
    content = f"opreg bundle 1 {hashlib.sha256(body).hexdigest()}\n".encode() + body
    return manifest if choice < 0.6 else "the zip", partial(load, "lib.opreg", content, random)


def extreme(name):
    content, random = (EXTREMES | SLOW)[name](), Random(name)
    return name, batch_file(random, content)[1] if name.endswith(".txt") else partial(load, name, content, random)


def cases(reader):
    if reader == "extremes":
        return map(extreme, EXTREMES | SLOW if IS_FULL else EXTREMES)
    numbers = range(count * (4 if reader in ("rules", "specs") else 1))
    return (READERS[reader](Random(f"{seed} {reader} {number}")) for number in numbers)


def ending_in(suffix):
    return {name: text for name, text in ALL_FILES.items() if name.endswith(suffix)}


READERS = {
    "rules": rule,
    "specs": spec_text,
    "yaml": partial(file_of, {"ops.yaml": OURS}),
    "op-def": partial(file_of, {"soft_clip_op.yaml": OP_DEF}),
    "ini": partial(file_of, ending_in(".ini")),
    "json": partial(file_of, {name: text for name, text in ALL_FILES.items() if name.endswith((".json", ".config"))}),
    "batch files": batch_file,
    "bundles": bundle,
}


def too_slow(*_):
    raise Crashed(f"it took more than {SECONDS} s")


def attempt(run):
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            run()
    except (opreg.OpregError, click.ClickException) as error:
        if "read failed in" in str(error) or "MemoryError" in str(error):
            raise Crashed(str(error)) from error
        return "refused"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "taken"


os.chdir(folder)
os.environ["PATH"] = ""  # no compiler
warnings.simplefilter("ignore", opreg.FlawWarning)
load("ops.yaml", OURS, Random(0))
signal.signal(signal.SIGPROF, too_slow)
resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
counts, faults = {}, {}
for reader in sys.argv[4:] or [*READERS, "extremes"]:
    counts[reader] = Counter()
    for number, (given, run) in enumerate(cases(reader)):
        try:
            counts[reader][attempt(run)] += 1
        except (Exception, Crashed) as error:
            frames = traceback.extract_tb(error.__traceback__)[:-4:-1]
            place = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
            faults.setdefault(place, [reader, number, repr(error)[:300], ascii(given)[:2000]])
print(json.dumps({"counts": counts, "faults": faults}, indent=1))
