"""Inputs that are small, but stand for much: by their nesting, their sharing, or their numbers."""

import hashlib
import io
import json
import zipfile

from format_support import INI, record

MANY = 3000
UNARY = 'op: A\ninputs: {x: "float32[N]"}\noutputs: {y: "float32[N]"}\n'


def each(template, count=MANY, between=", "):
    return between.join(template.replace("#", str(number)).replace("^", str(number - 1)) for number in range(count))


def requiring(rule):
    return f"{UNARY}requires: [{json.dumps(rule)}]"


def nested(depth):
    return "[" * depth + "]" * depth


def bundle(manifest, zeros=0, method=zipfile.ZIP_DEFLATED, name="zeros.bin"):
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w", method, compresslevel=1) as archive:
        if name != "manifest.json":
            archive.writestr("manifest.json", manifest)
        with archive.open(name, "w") as member:
            for _ in range(zeros >> 20):
                member.write(bytes(1 << 20))
    return f"opreg bundle 1 {hashlib.sha256(body.getvalue()).hexdigest()}\n".encode() + body.getvalue()


def bundled(**keys):
    op = {"op": "A", "outputs": {"y": "float32[...]"}, **keys}
    return json.dumps({"ops": [op], "not_held": []})


def op_with(**ports):
    return "op: A\n" + "".join(f"{key}: {{{text}}}\n" for key, text in {"outputs": "", **ports}.items())


def documents(template, count=MANY):
    return each(f"---\n{template}\n", count, "")


def deeply(document, depth):
    return document.replace('"NESTED"', nested(depth))


TOWER = "[[[[[[1] * 128] * 128] * 128] * 128] * 128] * 128"
LOOPS = "all(all({} for k in range(128)) for i in range(128))"
DEEP = {"a": "NESTED"}
TEXT = "x" * 10**6
EXTREMES = {
    "lists of lists.yaml": lambda: requiring(f"{TOWER} == {TOWER}"),
    "powers.yaml": lambda: requiring("9 ** 9 ** 9 ** 9 > (N + 1) ** 64 ** 64"),
    "deep and.yaml": lambda: requiring("(N and " * 59 + "N" + ")" * 59),
    "deep if.yaml": lambda: requiring("(1 if " * 59 + "N" + " else 1)" * 59),
    "deep index.yaml": lambda: requiring("x[:" * 29 + "0" + "]" * 29),
    "deep not in.yaml": lambda: requiring("(N not in " * 59 + "x" + ")" * 59),
    "deep minus.yaml": lambda: requiring("-" * 1990 + "N"),
    "deep inversion.yaml": lambda: requiring("~" * 900 + "N"),
    "deep lambda.yaml": lambda: requiring("lambda:" * 280 + "N"),
    "long sum.yaml": lambda: requiring("{" + "N+" * 990 + "N}"),
    "aliased text.yaml": lambda: UNARY + f"facts: {{a: &a {TEXT}, b: [{each('*a')}]}}",
    "text through like.yaml": lambda: f"{UNARY}doc: {TEXT}\n" + documents("op: B#\nlike: A"),
    "own name.yaml": lambda: f"template: t\nimpls: [{{func: {'$op' * 10**5}}}]\n---\nop: {TEXT}\nlike: t",
    "unknown likes.yaml": lambda: documents("template: name#\nlike: other#"),
    "unknown names.yaml": lambda: op_with(attrs=each("name#: int", 100)) + f"requires: [{each('other#')}]",
    "unknown ranges.yaml": lambda: op_with(attrs=each("name#: int", 100), test=f"values: {{{each('other#: 0')}}}"),
    "many ports.yaml": lambda: op_with(inputs=each("x#: 'float32[N, M#]'")),
    "many types.yaml": lambda: (
        op_with(types=each("T#: real", 60), inputs=each("x#: 'T#[...]'", 60))
        + "impls: [{backend: pyfunc, func: 'absent.py:f'}]"
    ),
    "nesting.yaml": lambda: UNARY + "facts: " + nested(10**5),
    "nesting.json": lambda: nested(10**5),
    "nesting in a record.json": lambda: deeply(json.dumps(record(extra=DEEP)), 900),
    "unclosed records.json": lambda: '{"op_name": "A", "inputs": [\n' * MANY,
    "a far index.ini": lambda: INI + "input999999999999.name=z\n",
    "long lists.ini": lambda: f"[A]\ninput0.dtype={each('int8', 10**5, ',')}\ninput0.format={each('F#', 10**5, ',')}",
    "many ports.ini": lambda: "[A]\n" + each("input#.name=x#\ninput#.dtype=float16,float\n", between=""),
    "another compression.opreg": lambda: bundle(bundled(), 1 << 20, zipfile.ZIP_BZIP2),
    "some nesting.opreg": lambda: bundle(deeply(bundled(facts=DEEP), 400)),
    "more nesting.opreg": lambda: bundle(deeply(bundled(facts=DEEP), 900)),
    "nesting.opreg": lambda: bundle(deeply(bundled(facts=DEEP), 10**5)),
    "sizes.txt": lambda: "RmsNorm float32[2,3] float32[3] " + each("--size n#=1,2,3,4", 40, " "),
    "a long word.txt": lambda: f"RmsNorm {TEXT}",
    "stars.txt": lambda: "*a" * 500 + " " + nested(10**4),
}
SLOW = {  # these take a second or more to reach their limit
    "loops in loops.yaml": lambda: requiring(LOOPS.format("range(128) == range(128)")),
    "powers in loops.yaml": lambda: requiring(LOOPS.format("(N + i) ** 64 > k")),
    "aliases.yaml": lambda: UNARY + "facts:\n  a-1: &a-1 [1, 1]\n" + each("  a#: &a# [*a^, *a^, *a^]", 30, "\n"),
    "doubling like.yaml": lambda: "template: t-1\n" + documents("template: t#\nlike: [t^, t^]\nrequires: [1]"),
    "many outputs.yaml": lambda: op_with(
        inputs="x: 'float32[N]'", outputs="y: {type: 'float32[(N + index) ** 64]', variadic: true, count: 4096}"
    ),
    "many sections.ini": lambda: "[A]\noutput0.name=y\n" * MANY,
    "zeros.opreg": lambda: bundle(bundled(), 600 << 20),
    "a manifest of zeros.opreg": lambda: bundle("", 600 << 20, name="manifest.json"),
}
