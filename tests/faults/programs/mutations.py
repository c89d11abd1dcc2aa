"""Seeded damage to text, bytes and data, and expressions that are grammatical but senseless."""

import copy
import re

from opreg.shapes.helpers import HELPERS

NUMBERS = ["0", "1", "-1", "2", "3", "64", "128", "4097", "0.5", "1e999", "-0.0", str(2**63), "9" * 70, "9" * 1500]
SCRAPS = [
    *"[]{}(),:;=*&!|>-?@#%'\"\\ \t\n\r\0.$/~",
    *[
        "\ufeff",
        "\u2028",
        "\x85",
        "é",
        "²",
        "٣",
        "ß",
        "İ",
        "\uff21",
        "\U0001f600",
        "\\ud800",
        "\\u0000",
        "::",
        "...",
        "---\n",
    ],
    *["null", "true", "None", "nan", "inf", "<<", "*port", "!!binary", "[" * 300, "{a: " * 300, "x" * 5000, "9" * 5000],
    *NUMBERS,
]
VALUES = [
    *[
        None,
        True,
        False,
        0,
        -1,
        1,
        3,
        2**63,
        10**400,
        0.5,
        float("inf"),
        float("nan"),
        "",
        " ",
        "x",
        "\0",
        "\ud800",
        "²",
    ],
    *[
        "1",
        "a,b",
        "::",
        "../x",
        "/",
        "a:b",
        "x" * 5000,
        "float32",
        "T[N]",
        "T[...]",
        "NC1HWC0",
        "all",
        "dynamic",
        "$op",
    ],
    *[[], {}, [[]], [None], [1, 2], ["a", "a"], [{}], {"": ""}, {"a": {"b": []}}, {"type": None}],
]
_ATOMS = [
    *NUMBERS[:-1],
    *"NNBBxxkt",
    "s",
    "value(s)",
    "None",
    "True",
    "'ab'",
    "'ij->j'",
    "[]",
    "[1, 0]",
    "...",
    "_",
    "i",
]
_OPERATORS = [*"+-*/%<>", "//", "**", "==", "!=", "in", "is", "and", "or", "not in"]
_FORMS = [
    *["-{}", "(not {})", "[{}]", "[{}, {}]", "[*{}, {}]", "({},)", "{}[{}]", "{}[{}:{}]", "{}[::{}]", "{}[{}, {}:]"],
    *["({} if {} else {})", "[{} for i in {}]", "[{} for i, k in {} if {}]", "[{}] * 128", "({} < {} < {})", "{}[*{}]"],
    *["broadcast(*{})", "max(*{}, **{})", "reduce({}, axes={}, keepdims={})", "sum({} for i in range({}))"],
]


def expression(random, depth=3):
    if depth == 3 and random.random() < 0.15:  # one form, inside itself
        text, form = "{}", _form(random)
        inner = [expression(random, 0) for _ in range(form.count("{}"))]
        inner[random.randrange(len(inner))] = "{}"
        for _ in range(random.choice([3, 6, 28, 58, 150])):
            text = text.format(form.format(*inner))
        text = text.format(expression(random, 0))
        return f"{text} == {text}" if random.random() < 0.3 else text
    if depth == 0 or random.random() < 0.2:
        return random.choice(_ATOMS)
    form = _form(random)
    return form.format(*(expression(random, random.randrange(depth)) for _ in range(form.count("{}"))))


def _form(random):
    arguments = ", ".join(["{}"] * random.choice([1, 1, 2, 2, 2, 3, 6]))
    call = f"{random.choice(sorted(HELPERS))}({arguments})"
    return random.choice([f"({{}} {random.choice(_OPERATORS)} {{}})", call, random.choice(_FORMS)])


def spec(random):
    def size(depth):
        if depth == 0 or random.random() < 0.5:
            return random.choice([*NUMBERS, *"nnmm?"])
        return f"({size(depth - 1)} {random.choice(['+', '-', '*', '//', '%', '**'])} {size(depth - 1)})"

    dtype = random.choice(["float32", "float16", "int8", "uint64", "bool", "string", "complex64"])
    number = random.choice([*NUMBERS, "True", "'a=b'", "1j", "None", "'\\ud800'", "{1}", "-1e999", "nan"])
    text = random.choice(
        [
            f"{dtype}[{','.join(size(3) for _ in range(random.randrange(5)))}]",
            f"{dtype}[{size(1)},3,{size(1)},4]@{random.choice(['NC1HWC0', 'FRACTAL_Z', 'FRACTAL_NZ', 'NDHWC'])}",
            f"{dtype}[]={number}",
            f"{dtype}[2,1]=[[{number}],[1]]",
        ]
    )
    return damaged_text(text, random) if random.random() < 0.3 else text


def damaged_text(text, random):
    for _ in range(random.choice([1, 1, 2, 4])):
        words = re.findall(r"\w+|\W", text) if random.random() < 0.7 else text.splitlines(keepends=True)
        at = random.randrange(len(words) + 1)
        new = random.choice([random.choice(SCRAPS), random.choice(words or SCRAPS), ""])
        text = "".join([*words[:at], new, *words[at + random.randrange(3) :]])
    return text


def damaged_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 2, 8])):
        at = random.randrange(len(data) + 1)
        at = max(len(data) - at % 300, 0) if random.random() < 0.5 else at  # a zip has its table at the end
        new = random.choice([random.randbytes(1), b"\xff" * 4, b"\0", b"\x0c", b"\x0e"])
        data[at : at + random.choice([len(new)] * 5 + [0, 9])] = new
    return bytes(data)


def damaged_data(documents, random):
    documents = copy.deepcopy(documents)
    for _ in range(random.choice([1, 1, 2, 3])):
        if not (places := list(_places(documents))):
            break
        (holder, key), (other, other_key), choice = random.choice(places), random.choice(places), random.random()
        if choice < 0.1:
            del holder[key]
        elif choice < 0.25 and isinstance(holder, dict):
            holder[random.choice([str(other_key), damaged_text(str(key), random)])] = holder.pop(key)
        elif choice < 0.45 and isinstance(holder[key], str):
            holder[key] = damaged_text(holder[key], random)
        else:
            holder[key] = copy.deepcopy(other[other_key] if choice < 0.6 else random.choice(VALUES))
    return documents


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
