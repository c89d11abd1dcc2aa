import codecs
import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opreg
from support import RMS_NORM, floats

TEXT = RMS_NORM.read_text()


def mistakes(reg, path):
    with pytest.raises(opreg.DefinitionError) as caught:
        reg.load(path)
    return [f"{place.line}:{place.column}: {message}" for place, message in caught.value.mistakes]


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("requires:", "require:", "12:1", "did you mean 'requires'"),
        ("float64]\ninputs", "flaot64]\ninputs", "4:16", "did you mean 'float64'"),
        ("gamma: T[D]", "gamma: U[D]", "7:10", "'U' is not a dtype or a type variable"),
        ("gamma: T[D]", "x: T[D]", "7:3", "given twice; the first is on line 6"),
        ("gamma: T[D]", "gamma: T", "7:10", "for a scalar"),
        ("gamma: T[D]", "gamma: {type: T[D]}", "7:18", "in quotes"),
        ("  gamma", "\tgamma", "7:1", "not tabs"),
        ("y: T[*B, D]", "y: T[*B, DD]", "11:12", "did you mean 'D'"),
        ("y: T[*B, D]", "y: 'T[B, D]'", "11:9", "write \\*B"),
        ("y: T[*B, D]", "y: T[*brodcast(B), D]", "11:9", "did you mean 'broadcast'"),
        ("y: T[*B, D]", "y: T[*permute(), D]", "11:9", "missing a required argument"),
        ("y: T[*B, D]", "y: {type: 'T[*B, D]', inplace: gama}", "11:34", "did you mean 'gamma'"),
        ("D > 0", "D.real > 0", "13:5", "cannot read .real"),
        ("D > 0", "__import__('os')", "13:5", "unknown function"),
        ("D > 0", "D > (lambda:0)", "13:10", "not allowed"),
        ("D > 0", "D >", "13:", "cannot read the rule"),
        ("type: float,", "type: flot,", "9:15", "did you mean 'float'"),
        ("default: 1e-6", "default: tiny", "9:31", "expected float, not 'tiny'"),
        ("default: 1e-6", "default: 1, choices: [2, 3]", "9:31", "not among its choices"),
        ("eps: {", "out: {", "9:3", "already the keyword"),
        ("{T: [float32]}", "{T: [int8]}", "21:17", "cannot be int8"),
        ("{T: [float32]}", "{}\n    formats: [{x: NHCW}]", "22:19", "unknown format"),
        ("- backend: aot", "- backnd: aot", "19:5", "did you mean 'backend'"),
        ("doc: Scale", "doc: !!python/name:os.system Scale", "2:6", "tags"),
    ],
)
def test_a_mistake_has_its_place_and_cause(reg, write, old, new, place, words):
    assert old in TEXT
    path = write("op.yaml", TEXT.replace(old, new))
    with pytest.raises(opreg.DefinitionError, match=words) as caught:
        reg.load(path)
    assert len(caught.value.mistakes) == 1
    assert str(caught.value).startswith(f"{path}:{place}")


def test_all_mistakes_come_at_once_and_nothing_is_loaded(reg, write):
    broken = (
        TEXT.replace("RmsNorm\n", "Other\n", 1).replace("doc:", "dco:").replace("D > 0", "E > 0").replace("1e-6", "x")
    )
    assert len(mistakes(reg, write("op.yaml", f"{TEXT}---\n{broken}"))) == 3
    assert len(reg) == 0


def test_yaml_1_2_scalars(define):
    op = define(
        """
        op: no
        inputs: {on: "bool[]", y: "bool[]"}
        attrs:
          off: {type: str, default: no, choices: [yes, no]}
          eps: {type: float, default: 1e-6}
          octal: {type: int, default: 010}
          big: {type: list[float], default: [.inf, 1_000]}
          flag: {type: bool, default: off}
        outputs: {n: "bool[]"}
    """.replace("list[float]", "'list[float]'")
    )
    assert (op.name, [port.name for port in op.inputs]) == ("no", ["on", "y"])
    assert [attr.default for attr in op.attrs] == ["no", 1e-6, 10, (float("inf"), 1000.0), False]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "  \n\n").encode(),
        TEXT.encode("utf-16"),
        f"---\n# norm\n{TEXT}---\n".encode(),
        TEXT.replace("float", "Float").replace("inputs", "Inputs").replace("backend: aot", "Backend: AOT").encode(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_definition(reg, write, saved):
    path = write("op.yaml", TEXT)
    clean = reg[reg.load(path)[0]].definition
    path.write_bytes(saved)
    other = opreg.Registry()
    assert other[other.load(path)[0]].definition == clean


def test_non_ascii_text_and_paths_with_spaces(reg, write):
    write("my öps/a kernel.py", "def f(x): return x + 1  # 加一")
    text = """
        op: A
        doc: 加一 é
        inputs: {x: "float32[N]"}
        outputs: {y: "float32[N]"}
        impls: [{backend: pyfunc, func: "a kernel.py:f"}]
    """
    reg.load(write("my öps/an op.yaml", text).parent)
    assert reg["A"].doc == "加一 é"
    assert (reg["A"](floats(3)) == floats(3) + 1).all()


def test_text_in_another_encoding_is_refused_with_its_place(reg, write):
    path = write("op.yaml", "")
    path.write_bytes(TEXT.replace("Scale", "Scalé").encode("latin-1"))
    assert mistakes(reg, path)[0].startswith("2:1") and "UTF-8" in mistakes(reg, path)[0]


def test_anchors_and_merge_keys(define):
    op = define("""
        op: A
        inputs: {a: &port {type: "int8[N]", doc: first}, b: {<<: *port, doc: second}}
        outputs: {}
    """)
    assert [(str(port.type), port.doc) for port in op.inputs] == [("int8[N]", "first"), ("int8[N]", "second")]


def test_parts_know_their_lines(reg):
    op = reg[reg.load(RMS_NORM)[0]]
    parts = [op, *op.inputs, *op.attrs, *op.outputs, *op.impls]
    assert [part.location[:2] for part in parts] == [(str(RMS_NORM), line) for line in (1, 6, 7, 9, 11, 15, 17, 19)]
    with pytest.raises(AttributeError):
        op.inputs[0].name = "other"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: " + "[" * 100_000, "nest"),
        ("a: " + "[" * 40 + "]" * 40, "nested more than"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)), "aliases expand"),
        ("a: &a [*a]", "no anchor"),
        ("#" * (32 * 2**20 + 1), "larger than"),
        (TEXT.replace("D > 0", "D + " * 1000 + "1"), "above the limit"),
        (TEXT.replace("D > 0", "D+" * 900 + "1"), "nests at most"),
        (TEXT.replace("D > 0", "(" * 900 + ")" * 900), "nested parentheses"),
        ("", "no op definitions"),
        ("- a list", "must be a mapping"),
    ],
    ids=range(10),
)
def test_limits(reg, write, text, words):
    assert words in mistakes(reg, write("op.yaml", text))[0]


def test_a_missing_file_gets_a_suggestion(reg, write):
    assert "norm.yaml'?" in mistakes(reg, write("norm.yaml", TEXT).with_name("nrom.yaml"))[0]


_SCRAPS = st.sampled_from(
    [*"[]{}:,*&?-#'\"\n\t .0(|!\0é", "null", "true", "[]", "{}", "...", "1e999", "<<: ", "T", "---\n"]
)


@settings(max_examples=500, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(TEXT)), st.integers(0, 12), _SCRAPS), min_size=1, max_size=3))
def test_a_damaged_file_gives_only_our_errors(write, edits):
    text = TEXT
    for at, length, scrap in edits:
        text = text[:at] + scrap + text[at + length :]
    reg, path = opreg.Registry(packs=False), write("op.yaml", text)
    findings = reg.check(path)
    assert all(mistake.location.file == str(path) for mistake in findings.mistakes)
    with contextlib.suppress(opreg.OpregError):
        reg[reg.load(path)[0]].infer("float32[n,4]", "float32[4]")
