"""The JSON Schema of our YAML, for editors. Keys and words come from the reader's own tables, so none can be missed."""

from collections.abc import Iterable
from typing import Any

from opreg.model.dtypes import DTYPES, FAMILIES
from opreg.model.formats import FORMATS
from opreg.model.values import VALUE_TYPES
from opreg.reading.attributes import ATTR_KEYS
from opreg.reading.domain import TEST_KEYS
from opreg.reading.ops import IMPL_KEYS, OP_KEYS, PATTERNS
from opreg.reading.sharing import SHARING_KEYS
from opreg.reading.signature import INPUT_KEYS, MAX_PORTS, OUTPUT_KEYS, RECORD_KEYS

Schema = dict[str, Any]
_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_RANGE: Schema = {"type": "array", "items": {"type": ["number", "string"]}, "minItems": 2, "maxItems": 2}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _list_of(item: Schema) -> Schema:
    """A lone value is a list of one, and an empty value a list of none."""
    return {"anyOf": [item, {"type": "array", "items": item}, {"type": "null"}]}


def _named(value: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": value, "maxProperties": MAX_PORTS}


_KEYS: dict[str, tuple[str, Schema]] = {
    "op": ("The name, as Name or namespace::Name.", _TEXT),
    "namespace": ("The op's namespace; user by default.", _TEXT),
    "template": ("In place of `op`: a name for what later documents of this file share.", _TEXT),
    "like": ("Earlier ops or templates of this file, whose keys this document takes.", _list_of(_TEXT)),
    "doc": ("Text for people.", {"type": ["string", "null"]}),
    "aliases": ("More names.", _list_of(_TEXT)),
    "types": ("Type variables, each with its dtypes or families of them.", _named(_list_of(_ref("dtype")))),
    "inputs": ("The inputs, in order.", _named(_ref("input"))),
    "outputs": ("The outputs, in order.", _named(_ref("output"))),
    "attrs": ("Values that a call gives by keyword.", _named(_ref("attribute"))),
    "requires": ("Conditions on sizes and attributes, such as D > 0.", _list_of({"type": ["string", "integer"]})),
    "infer": ("A function for what no rule can say, as file.py:name.", _TEXT),
    "grad": ("The name of its backward op.", _TEXT),
    "test": ("What `opreg test` may draw, and examples for it.", _ref("test")),
    "values": ("The least and the greatest value of inputs and attributes.", _named(_RANGE)),
    "where": ("Conditions that drawn cases meet, besides `requires`.", _list_of(_TEXT)),
    "examples": ("Calls to test: `inputs`, and `attrs`.", _list_of({"type": "object"})),
    "tolerance": ("A factor on the dtype's tolerance.", {"type": "number", "minimum": 0}),
    "reference": ("Whether `opreg test` holds the other implementations to this one.", _FLAG),
    "codes": ("Numbers that a caller may give in place of values.", {"type": "object"}),
    "impls": ("Implementations.", _list_of(_ref("implementation"))),
    "optional": ("Whether it may be absent.", _FLAG),
    "variadic": ("Whether it is several tensors.", _FLAG),
    "inplace": ("The input that this output overwrites.", _TEXT),
    "count": ("How many tensors a variadic output has.", {"type": ["string", "integer"]}),
    "default": ("The value when a call gives none. Without it, the attribute is required.", {}),
    "required": ("Whether a call must give it, even if it has a default.", _FLAG),
    "choices": ("The values that it may have.", {}),
    "facts": ("What another format says beyond our model, kept for backends.", {"type": ["object", "null"]}),
    "backend": ("The backend that builds it. Keys other than these are that backend's options.", _TEXT),
    "formats": ("Rows: a format, a dtype or dtype@format for each port.", _list_of(_ref("row"))),
    "pattern": ("How the backend's hook works out the formats.", {"enum": list(PATTERNS)}),
    "target": ("Where it runs.", _TEXT | {"examples": ["cpu", "gpu", "ascend"]}),
    "priority": ("The higher wins; 0 by default.", {"type": "integer"}),
    "signature": ("A record's own ports and attributes.", _ref("signature")),
    "relative_to": ("The folder that paths in the options start from, if not this file's.", _TEXT),
}


def _object(keys: Iterable[str], required: list[str], type_: str = "", *, more: bool = False) -> Schema:
    table = _KEYS | {"type": ("Its type.", _ref(type_))}
    properties = {key: {"description": table[key][0], "allOf": [table[key][1]]} for key in keys}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": more}


def json_schema() -> Schema:
    """It takes the usual spelling of each word; the reader takes some more, such as other letter case."""
    formats, dtypes = "|".join([*FORMATS, r"\?"]), "|".join([*DTYPES, r"\?"])
    cell = {
        "anyOf": [
            {"enum": [*FORMATS, *DTYPES]},
            _TEXT | {"pattern": f"^(\\?|({dtypes})?@({formats}))$"},
            {"type": "array", "items": _TEXT, "minItems": 2, "maxItems": 2},
        ]
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An opreg op definition",
        **_object((*OP_KEYS, *SHARING_KEYS), []),
        "anyOf": [*({"required": ["op", key]} for key in ("outputs", "impls", "like")), {"required": ["template"]}],
        "definitions": {
            "dtype": {"enum": [*DTYPES, *FAMILIES]},
            "tensor": _TEXT | {"pattern": r"^\s*[^\s\[]+\s*\[[\s\S]*\]\s*$", "examples": ["T[*B, D]", "int64[]"]},
            "value": {"enum": list(VALUE_TYPES)},
            "input": {"anyOf": [_ref("tensor"), _object(INPUT_KEYS, ["type"], "tensor")]},
            "output": {"anyOf": [_ref("tensor"), _object(OUTPUT_KEYS, ["type"], "tensor")]},
            "attribute": {"anyOf": [_ref("value"), _object(ATTR_KEYS, ["type"], "value")]},
            "row": {"anyOf": [{"type": "object", "additionalProperties": cell}, {"type": "array", "items": cell}]},
            "signature": _object(RECORD_KEYS, []),
            "test": _object(TEST_KEYS, []),
            "implementation": _object(IMPL_KEYS, ["backend"], more=True),
        },
    }
