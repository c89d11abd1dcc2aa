"""Published files, each against a plain reading of it that shares no code with the readers."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

import opreg
from format_support import loaded, names
from support import corpus

FORMATS = {"DefaultFormat": "ND", "FracZ": "FRACTAL_Z"}


def by_line(reg):
    return {impl.location.line: (op, impl) for op in reg for impl in op.impls}


def wheel_records():
    if not (spec := find_spec("mindspore")):
        pytest.skip("needs mindspore")
    return [Path(spec.origin).parent / "config" / "op_info.config"]


@pytest.mark.parametrize(
    "files", [lambda: corpus("op_info").glob("*/*.config"), wheel_records], ids=["corpus", "wheel"]
)
def test_op_info_records_load_whole(files):
    for file in files():
        reg = loaded(file)
        found, flawed = by_line(reg), {flaw.location.line for flaw in reg.flaws}
        for line, text in enumerate(file.read_text().splitlines(), 1):
            if line in flawed:
                continue
            given, (op, impl) = json.loads(text), found[line]
            slots = given["inputs"] + given["outputs"]
            columns = [zip(slot["dtype"], slot["format"], strict=True) for slot in slots if "dtype" in slot]
            table = given.get("dtype_format") or zip(*columns, strict=True)
            assert (op.name, impl.backend) == (given["op_name"], given["imply_type"].lower())
            assert names(impl.signature.ports) == [slot["name"].strip() for slot in slots]
            assert names(impl.signature.attrs) == [attr["name"] for attr in given["attr"]]
            assert set(impl.rows) == {tuple((c[0], FORMATS.get(c[1], c[1])) for c in row) for row in table}
        assert len(flawed) < len(found) / 20


def test_cann_sections_load_whole():
    reg = loaded(corpus("cann_ini"))
    impls = {impl.location[:2]: impl for op in reg for impl in op.impls}
    for file in corpus("cann_ini").rglob("*.ini"):
        line = 1
        for section in re.split(r"(?m)^(?=\[)", file.read_text()):
            if section.startswith("["):
                ports = impls[str(file), line].signature.ports
                given = re.findall(r"(?m)^\w*put\d+\.name *= *(\w+)", section)
                assert (len(ports), set(given) <= set(names(ports))) == (len(given), True)
            line += section.count("\n")


def test_msopgen_prototypes_load_whole():
    for file in corpus("msopgen_json").rglob("*.json"):
        (op,), (given,) = loaded(file), json.loads(file.read_text())
        assert names(op.inputs + op.outputs) == [slot["name"] for slot in given["input_desc"] + given["output_desc"]]
        assert names(op.attrs) == [attr["name"] for attr in given.get("attr", ())]
        assert op.impls[0].rows


def test_op_defs_load_whole():
    reg = loaded(corpus("mindspore_yaml"))
    found = {(impl.location.file, alias): impl for op in reg for impl in op.impls for alias in op.definition.aliases}
    for file in corpus("mindspore_yaml").rglob("*.yaml"):
        for name, given in yaml.load(file.read_bytes(), yaml.CSafeLoader).items():
            if "args" not in given:
                assert str(file) in reg.passed_over
                continue
            signature = found[str(file), name].signature
            assert sorted(names(signature.inputs + signature.attrs)) == sorted(given["args"])
            assert names(signature.outputs) == list(given["returns"])


@pytest.mark.parametrize("folder", ["op_info/v1.0.0", "cann_ini", "msopgen_json", "mindspore_yaml"])
def test_our_yaml_holds_everything(write, folder):
    reg = loaded(corpus(folder))
    text, losses = reg.convert("yaml")
    assert losses == []
    assert [op.definition for op in loaded(write("all.yaml", text))] == [op.definition for op in reg]


def test_records_are_written_as_they_were_published():
    file = corpus("op_info/v2.0.0/op_info.config")
    written, given = (
        sorted(json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines())
        for text in (loaded(file).convert("op-info").text, file.read_text())
    )
    assert written == given


def test_selection_answers_for_every_record():
    reg = loaded(corpus("op_info/v1.10.1"), backends=[_Backend("tbe"), _Backend("aicpu")])
    chosen = asked = 0
    for op in reg:
        for impl in (impl for impl in op.impls if impl.backend in ("tbe", "aicpu") and impl.patterns):
            cells = next(iter(impl.patterns[0]))[: len(impl.signature.inputs)]
            specs = [f"{dtype or 'float16'}[1,16,4,4]@{format or 'ND'}" for dtype, format in cells]
            attrs = {attr.name: _SAMPLES.get(attr.type, 1) for attr in op.attrs}
            asked += 1
            try:
                chosen += bool(op.using(target="ascend", backend=impl.backend).select(*specs, **attrs))
            except opreg.OpregError as error:
                assert op.name in str(error)
    assert chosen > asked / 2


_SAMPLES = {"str": "a", "list[str]": "a", "dtype": "int8"}


class _Backend:
    def __init__(self, name):
        self.opreg_backend = opreg.hookimpl(lambda: opreg.Backend(name, "ascend"))
