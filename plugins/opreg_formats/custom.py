"""Reads the description that `Registry.register_custom` takes, which is MindSpore's of a custom op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import opreg
from opreg_formats.vocabulary import BACKEND_TARGETS, BACKENDS, TARGETS

_KEYS = (
    *("func", "func_type", "target", "inputs", "outputs", "attrs", "dtype_format"),
    *("out_shape", "infer_shape", "out_dtype", "infer_dtype", "options", "doc"),
)
_PORT_KINDS: dict[str, dict[str, bool]] = {
    "required": {},
    "optional": {"optional": True},
    "dynamic": {"variadic": True},
}
_SYMBOL_FORMS = {"aot": "file:Name", "julia": "file.jl:Module:func"}


def read_custom(name: str, description: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The description as a document in opreg's own keys. Raises an ExceptionGroup of the rules that it breaks."""
    reader = _Reader({key: value for key, value in description.items() if value is not None}, folder)
    document = reader.document(name)
    if reader.broken:
        raise ExceptionGroup(f"{name} is not a valid description", [ValueError(rule) for rule in reader.broken])
    return document


class _Reader:
    def __init__(self, given: Mapping[str, Any], folder: Path) -> None:
        self.given, self.folder = given, folder
        self.broken = [f"unknown key {key!r}{opreg.suggest(key, _KEYS)}" for key in given if key not in _KEYS]
        self.backend = self._backend()

    def document(self, name: str) -> dict[str, Any]:
        impl = {**self.given.get("options", {}), "backend": self.backend, "target": self._target(), **self._func()}
        inputs, outputs = self._ports("inputs"), self._ports("outputs")
        shape, dtype = (
            self._answer("shape", "InferShape", len(outputs)),
            self._answer("dtype", "InferType", len(outputs)),
        )
        rows = self._rows(len(inputs) + len(outputs))

        # An output with an input's name is that input, updated in place.
        variables = {port: f"T_{port}" for port in (*inputs, *outputs)}
        types: dict[str, Any] = dict.fromkeys(variables.values(), "any")
        names = [*inputs, *outputs]
        if rows:
            impl["formats"] = [dict(zip(names, row, strict=True)) for row in rows]
            types = {variables[port]: [row[at][0] or "any" for row in rows] for at, port in enumerate(names)}
        if any(flags.get("variadic") for flags in outputs.values()):
            self.broken.append("a dynamic output is not taken here: name each output, or define the op in YAML")
        if isinstance(dtype, list):
            for port, fixed in zip(outputs, dtype, strict=True):
                if rows and {fixed, "any"}.isdisjoint(types[variables[port]]):
                    self.broken.append(f"out_dtype makes {port} {fixed}, which no row of dtype_format has")
                elif not rows:
                    types[variables[port]] = [fixed]
        for port in inputs.keys() & outputs.keys():
            outputs[port] = {**outputs[port], "inplace": port}
        return {
            "op": name,
            "doc": self.given.get("doc", ""),
            "types": types,
            "inputs": {port: {"type": f"{variables[port]}[...]", **flags} for port, flags in inputs.items()},
            "outputs": {port: {"type": f"{variables[port]}[...]", **flags} for port, flags in outputs.items()},
            "attrs": self._attrs(),
            "infer": partial(_infer, shape, dtype, len(outputs)),
            "impls": [impl],
        }

    def _backend(self) -> str | None:
        func_type = self.given.get("func_type", "pyfunc")
        backend = BACKENDS.get(str(func_type).lower())
        if backend is None:
            self.broken.append(f"unknown func_type {func_type!r}{opreg.suggest(func_type, BACKENDS)}")
        return backend

    def _target(self) -> str:
        allowed = BACKEND_TARGETS.get(self.backend or "", tuple(TARGETS))
        target = str(self.given.get("target", allowed[0]))
        if target.lower() not in TARGETS:
            self.broken.append(f"unknown target {target!r}{opreg.suggest(target, TARGETS.values())}")
        elif target.lower() not in allowed:
            self.broken.append(
                f"func_type {self.backend} runs on {TARGETS[allowed[0]]} only, not on the target {target}"
            )
        return target.lower()

    def _func(self) -> dict[str, Any]:
        func, form = self.given.get("func"), _SYMBOL_FORMS.get(self.backend or "")
        if func is None:
            if self.backend != "aicpu":  # an AICPU op may be only a name that the device knows
                self.broken.append("func is missing")
            return {}
        if form and (not isinstance(func, str) or func.count(":") < form.count(":") or not all(func.split(":"))):
            self.broken.append(f"with func_type {self.backend}, func must be text of the form {form}, not {func!r}")
        elif self.backend and not (
            callable(func) or (isinstance(func, str) and (":" in func or self.backend == "aicpu"))
        ):
            self.broken.append(f"with func_type {self.backend}, func must be a function or file.py:name, not {func!r}")
        return {"func": func}

    def _ports(self, key: str) -> dict[str, dict[str, Any]]:
        """Each is a name, or a name and "required", "optional" or "dynamic"."""
        entries = self.given.get(key)
        if key == "outputs" and not entries:
            self.broken.append("outputs must name at least one output")
        elif not isinstance(entries, list | tuple):
            self.broken.append(f"{key} must be a list of names, not {entries!r}")
        ports: dict[str, dict[str, Any]] = {}
        for entry in entries if isinstance(entries, list | tuple) else ():
            name, kind = entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, "required")
            if not isinstance(name, str) or not name.isidentifier():
                self.broken.append(f"{name!r} in {key} is not a name")
            elif name in ports:
                self.broken.append(f"{name!r} is in {key} twice")
            elif str(kind) not in _PORT_KINDS:
                self.broken.append(f"{name} cannot be {kind!r}{opreg.suggest(kind, _PORT_KINDS)}")
            ports[str(name) if str(name) not in ports else f"{name} {len(ports)}"] = _PORT_KINDS.get(str(kind), {})
        return ports

    def _attrs(self) -> dict[str, Any]:
        """A mapping as in YAML, where a plain value is a default; or the arguments of `CustomRegOp.attr`, as tuples."""
        attrs = self.given.get("attrs", {})
        if isinstance(attrs, Mapping):
            return {name: _attr_from_value(value) for name, value in attrs.items()}
        read: dict[str, Any] = {}
        for entry in attrs if isinstance(attrs, list | tuple) else [attrs]:
            if (
                not isinstance(entry, list | tuple)
                or len(entry) not in (3, 4)
                or entry[1] not in ("required", "optional")
            ):
                self.broken.append(f'an attribute is (name, "required" or "optional", type[, default]), not {entry!r}')
            elif str(entry[0]) in read:
                self.broken.append(f"{entry[0]!r} is in attrs twice")
            else:
                default = {"default": entry[3]} if entry[3:] else {"default": None} if entry[1] == "optional" else {}
                read[str(entry[0])] = {"type": entry[2], **default}
        return read

    def _rows(self, width: int) -> list[list[tuple[str, str]]]:
        rows = []
        given = self.given.get("dtype_format", ())
        for number, row in enumerate(given if isinstance(given, list | tuple) else [given], 1):
            if not isinstance(row, list | tuple) or len(row) != width:
                self.broken.append(
                    f"row {number} of dtype_format needs {width} cells, one per input and output: {row!r}"
                )
                continue
            try:
                rows.append([_cell(cell) for cell in row])
            except ValueError as error:
                self.broken.append(f"row {number} of dtype_format: {error}")
        return rows

    def _answer(self, what: str, companion: str, count: int) -> Callable[..., Any] | list[Any] | None:
        """The function, or the fixed value for each output; None if the library is to answer."""
        fixed, function = self.given.get(f"out_{what}"), self.given.get(f"infer_{what}")
        if fixed is not None and function is not None:
            self.broken.append(f"give exactly one of out_{what} and infer_{what}, not both")
        elif fixed is None and function is None:
            if not self._library_has(companion):
                either = f", unless the library has {companion}" if self.backend == "aot" else ""
                self.broken.append(f"out_{what} is missing: give a fixed {what} or a function{either}")
        elif function is not None and not _is_function(function):
            self.broken.append(f"infer_{what} must be a function, not {function!r}")
        elif _is_function(function or fixed):
            return function or fixed
        elif count:
            try:
                return _per_output(what, fixed, count)
            except ValueError as error:
                self.broken.append(f"out_{what}: {error}")
        return None

    def _library_has(self, companion: str) -> bool:
        """Whether the file or a header beside it mentions it; finding out for sure would run their code."""
        file, _, name = str(self.given.get("func")).rpartition(":")
        path = self.folder / file
        if self.backend != "aot" or not path.is_file():
            return False
        files = [path, *(path.parent.glob("*.h*") if path.suffix != ".so" else ())]
        return any(f"{name}{companion}".encode() in own.read_bytes() for own in files if own.is_file())


def _is_function(value: Any) -> bool:
    return callable(value) and not inspect.isclass(value)  # np.float32 is a class


def _cell(cell: Any) -> tuple[str, str]:
    dtype, format = cell[:2] if isinstance(cell, list | tuple) and len(cell) in (2, 3) else (cell, "")
    return dtype and _dtype(dtype), format or "ND"


def _dtype(value: Any) -> str:
    """There, `float` is float32; and a MindSpore dtype prints as its name."""
    name = str(value) if type(value).__module__.startswith("mindspore") else value
    return "float32" if isinstance(name, str) and name == "float" else opreg.dtype_name(name)


def _attr_from_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str):
        with suppress(ValueError):
            return opreg.value_type(value)  # a type, as in YAML
    samples, template = [value.tolist() if hasattr(value, "tolist") else value], "{}"
    while samples and all(isinstance(sample, list | tuple) for sample in samples):
        samples, template = [item for sample in samples for item in sample], f"list[{template}]"
    sample = next((sample for sample in samples if isinstance(sample, float)), samples[0] if samples else 0)
    return {"type": template.format(type(sample).__name__), "default": value}


def _per_output(what: str, value: Any, count: int) -> list[Any]:
    """One output's shape or dtype stands alone; several stand in a tuple."""
    is_list = isinstance(value, list | tuple)
    nested = is_list and (what == "dtype" or any(isinstance(item, list | tuple) for item in value))
    values = list(value) if nested else [value]
    if len(values) != count:
        raise ValueError(f"there are {count} outputs, but {value!r} gives {len(values)} {what}s")
    if what == "dtype":
        return [_dtype(dtype) for dtype in values]
    if any(shape is None for shape in values):
        raise ValueError("None is not a shape")
    try:
        return [None if shape in ([-2], (-2,)) else opreg.TensorSpec("bool", shape).shape for shape in values]
    except opreg.ArgumentError as error:
        raise ValueError(str(error)) from None


class _Shape(tuple[Any, ...]):
    """MindSpore passes a list or a tuple, by mode; functions written for either join it with their own kind."""

    def __add__(self, other: Any) -> Any:
        return _Shape((*self, *other))

    def __radd__(self, other: Any) -> Any:
        return _Shape((*other, *self))

    def __getitem__(self, key: Any) -> Any:
        return _Shape(tuple(self)[key]) if isinstance(key, slice) else super().__getitem__(key)


def _infer(shape: Any, dtype: Any, count: int, /, *inputs: opreg.TensorSpec | None, **_attrs: Any) -> Sequence[Any]:
    """MindSpore's two functions as one of ours. Theirs take a shape, or a dtype, per input."""
    if callable(shape):
        shapes = [spec and _Shape((-2,) if spec.shape is None else spec.shape) for spec in inputs]
        shape = _per_output("shape", shape(*shapes), count)
    if callable(dtype):
        dtype = _per_output("dtype", dtype(*(spec and spec.dtype for spec in inputs)), count)
    if shape is None or dtype is None:
        return shape or dtype or [None] * count
    return [opreg.TensorSpec(*pair) for pair in zip(dtype, shape, strict=True)]
