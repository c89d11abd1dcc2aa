"""An op's attributes as keyword parameters of a schema."""

import json
import keyword
import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import torch

import opreg

# A dtype travels as its name: torch would read a code such as ONNX's 1 as a ScalarType of its own numbering.
_SCALARS = {"int": int, "float": float, "bool": bool, "str": str, "dtype": str}
_TYPES = {name: kind.__name__ for name, kind in _SCALARS.items()}
_TYPES |= {f"list[{name}]": f"{own}[]" for name, own in _TYPES.items()}
_NUMBERS: dict[type, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


class _Parameter(NamedTuple):
    attr: opreg.Attr
    name: str
    default: str | None  # as a schema spells it, if it can; then None stands for the default

    @property
    def is_json(self) -> bool:
        """No type of a schema holds these, and also survives torch.export."""
        return self.attr.type not in _TYPES

    def __str__(self) -> str:
        type_ = _TYPES.get(self.attr.type, "str")
        if self.attr.required:
            return f"{type_} {self.name}"
        return f"{type_}? {self.name}=None" if self.default is None else f"{type_} {self.name}={self.default}"


class Attributes:
    def __init__(self, op: opreg.Op, taken: Collection[str]) -> None:
        """`taken` has the names of the schema's other parameters."""
        self._label = op.definition.label
        self._parameters: dict[str, _Parameter] = {}
        spellings = {name for attr in op.attrs for name in (attr.name, *attr.aliases)}
        for attr in op.attrs:
            is_json = attr.type not in _TYPES
            others = {*taken, *self._parameters, *(spellings if is_json else spellings - {attr.name})}
            name = schema_name(attr.name + "_json" * is_json, others)
            self._parameters[name] = _Parameter(attr, name, None if is_json else _spelling(attr.default))
        # The names and Python types that the op and its schema both take as they are.
        same = [own.attr for name, own in self._parameters.items() if name == own.attr.name]
        self.plain = frozenset((attr.name, _SCALARS[attr.type]) for attr in same if attr.type in _SCALARS)

    @property
    def schema(self) -> list[str]:
        return ["*", *map(str, self._parameters.values())] if self._parameters else []

    def encode(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """From all of a call's checked attributes to the schema's keywords."""
        keywords = {}
        for name, parameter in self._parameters.items():
            value, attr = attrs[parameter.attr.name], parameter.attr
            if attr.required or repr(value) != repr(attr.default):
                keywords[name] = json.dumps(value) if parameter.is_json else value
        return keywords

    def decode(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """From the schema's keywords to the op's. The op's own pass through."""
        attrs = {}
        for name, value in keywords.items():
            parameter = self._parameters.get(name)
            if parameter is None:
                attrs[name] = constant(value, self._label)
            elif value is not None or parameter.attr.required or parameter.default is not None:
                attrs[parameter.attr.name] = json.loads(value) if parameter.is_json else constant(value, self._label)
        return attrs


def schema_name(name: str, taken: Collection[str]) -> str:
    """A name that both torch's schema parser and Python take."""
    name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
    while keyword.iskeyword(name) or name in ("Ellipsis", "NoneType") or name in taken:
        name += "_"
    return name


def constant(value: Any, label: str) -> Any:
    """The value with numbers in place of symbols. A compiled graph then holds for just those."""
    if isinstance(value, list | tuple):
        return [constant(item, label) for item in value]
    if isinstance(value, torch.Tensor):
        if value.requires_grad and torch.is_grad_enabled():
            raise opreg.GradientError(f"{label} takes as a constant a tensor that requires a gradient")
        return value.tolist()
    return _NUMBERS[type(value)](value) if type(value) in _NUMBERS else value


def _spelling(default: Any) -> str | None:
    if isinstance(default, str):
        return f'"{default}"' if re.fullmatch(r"[\w ]*", default, re.ASCII) else None
    if isinstance(default, tuple):
        return str(list(default)) if default and all(type(item) is int for item in default) else None
    # torch leaves out an argument that equals its default, and to it -0.0 equals 0.0.
    return None if default is None or (type(default) is float and not 0 < abs(default) < math.inf) else repr(default)
