"""An op's inputs, attributes and narrowing, as a command line gives them."""

import ast
import math
import os
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import click

from opreg.cli.session import stacked
from opreg.errors import ArgumentError, brief
from opreg.model.spec import TensorSpec
from opreg.op import Op
from opreg.shapes.dims import Dim
from opreg.shapes.syntax import parse_size

call_options = stacked(
    click.argument("inputs", nargs=-1),
    click.option("-a", "--attr", "attrs", multiple=True, metavar="NAME=VALUE", help="Set an attribute."),
    click.option("--backend", help="Use only this backend."),
    click.option("--target", help="cpu (the default), or another that a backend has."),
    click.option("--casts", type=click.Choice(["none", "widen", "any"]), help="The casts to allow; none by default."),
    click.option("--outputs", type=click.IntRange(min=0), help="Ask for the first N outputs."),
)
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf, "-inf": -math.inf, "nan": math.nan}
MAX_SWEEP = 100_000
NARROWING = ("backend", "target", "casts", "outputs")


def size_option(function: Any) -> Any:
    about = "Do it for each of these values of a named size."
    return click.option("--size", "sizes", multiple=True, type=_sizes, metavar="NAME=N,...", help=about)(function)


def narrowed(op: Op, options: Mapping[str, Any]) -> Op:
    return op.using(**{key: options[key] for key in NARROWING})


def read_call(op: Op, inputs: Sequence[str], attrs: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    return [_input(text) for text in inputs], dict(_attribute(op, text) for text in attrs)


def in_each_size(inputs: Sequence[Any], sizes: Sequence[Any]) -> list[list[Any]]:
    """The inputs, once for each combination of the values that --size gives."""
    if math.prod(map(len, sizes)) > MAX_SWEEP:
        raise ArgumentError(f"the --size options make more than {MAX_SWEEP} combinations")
    return [[_sized(value, dict(named)) for value in inputs] for named in product(*sizes)]


def _sized(value: Any, named: dict[str, int]) -> Any:
    if not isinstance(value, TensorSpec) or value.shape is None:
        return value
    shape = [parse_size(str(size), named) if isinstance(size, Dim) else size for size in value.shape]
    return TensorSpec(value.dtype, shape, value.format, value.value)


def _sizes(text: str) -> list[tuple[str, int]]:
    name, _, numbers = text.partition("=")
    if not name.strip().isidentifier() or not all(number.strip().isdecimal() for number in numbers.split(",")):
        raise ValueError(f"expected a name and its sizes, as in n=1,64,4096, not {brief(text)}")
    return [(name.strip(), int(number)) for number in numbers.split(",")]


def _input(text: str) -> Any:
    if text.lower().endswith(".npy") or (os.path.isfile(text) and "[" not in text):
        from opreg.cli.tensors import read_npy

        return read_npy(text)
    if text.lower() in ("none", "-"):
        return None
    value = _literal(text)
    if value is not text:
        return value
    if text.startswith("-"):  # click lets these through, since they may be negative numbers
        raise click.NoSuchOption(text)
    return TensorSpec.parse(text) if "[" in text else text


def _literal(text: str) -> Any:
    """What the text means in Python, where it is a number, a list or the like; otherwise the text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _attribute(op: Op, text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"expected NAME=VALUE, not {brief(text)}", param_hint="-a")
    name = name.strip()
    attr = next((attr for attr in op.attrs if name in (attr.name, *attr.aliases)), None)
    type_ = attr.type if attr else ""
    if type_ in ("list[str]", "list[bool]", "list[dtype]"):
        words = [word.strip(" '\"") for word in value.strip("[]").split(",")]
        return name, [word for word in words if word]
    is_text = type_ in ("str", "dtype") and not (attr and attr.codes and value.removeprefix("-").isdigit())
    return name, value if is_text else _literal(value)
