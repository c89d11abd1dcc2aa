"""Reads the description that `Registry.register_custom` takes, which is MindSpore's of a custom op."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import opreg
from opreg_formats.custom_outputs import Answer, infer, per_output, read_dtype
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
        impl = {**self._options(), "backend": self.backend, "target": self._target(), **self._func()}
        inputs, outputs = self._ports("inputs"), self._ports("outputs")
        is_dynamic = any(flags.get("variadic") for flags in outputs.values())
        shape = self._answer("shape", "InferShape", len(outputs), is_dynamic)
        dtype = self._answer("dtype", "InferType", len(outputs), is_dynamic)
        rows = self._rows(len(inputs) + len(outputs))

        # An output with an input's name is that input, updated in place.
        variables = {port: f"T_{port}" for port in (*inputs, *outputs)}
        types: dict[str, Any] = dict.fromkeys(variables.values(), "any")
        names = [*inputs, *outputs]
        if rows:
            impl["formats"] = [dict(zip(names, row, strict=True)) for row in rows]
            types = {variables[port]: [row[at][0] or "any" for row in rows] for at, port in enumerate(names)}
        if isinstance(dtype, list):
            for port, fixed in zip(outputs, dtype, strict=False):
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
            "infer": partial(infer, shape, dtype, len(outputs), is_dynamic),
            "impls": [impl],
        }

    def _options(self) -> Mapping[str, Any]:
        options = self.given.get("options", {})
        if isinstance(options, Mapping):
            return options
        self.broken.append(f"options must be a mapping, not {options!r}")
        return {}

    def _backend(self) -> str | None:
        func_type = self.given.get("func_type", "pyfunc")
        backend = BACKENDS.get(str(func_type).lower())
        if backend is None:
            self.broken.append(f"unknown func_type {func_type!r}{opreg.suggest(func_type, BACKENDS)}")
        return backend

    def _target(self) -> str:
        allowed = BACKEND_TARGETS.get(self.backend or "", tuple(TARGETS))
        is_cuda = self.backend == "aot" and self._file().suffix.lower() == ".cu"
        target = str(self.given.get("target", "gpu" if is_cuda else allowed[0]))
        if target.lower() not in TARGETS:
            self.broken.append(f"unknown target {target!r}{opreg.suggest(target, TARGETS.values())}")
        elif target.lower() not in allowed:
            self.broken.append(
                f"func_type {self.backend} runs on {TARGETS[allowed[0]]} only, not on the target {target}"
            )
        return target.lower()

    def _func(self) -> dict[str, Any]:
        func, form = self.given.get("func"), _SYMBOL_FORMS.get(self.backend or "")
        if self.backend == "aicpu" and (func is None or (isinstance(func, str) and ":" not in func)):
            return {"op_name": func} if func else {}  # it may be only a name that the device knows
        if func is None:
            self.broken.append("func is missing")
        elif form and (not isinstance(func, str) or func.count(":") < form.count(":") or not all(func.split(":"))):
            self.broken.append(f"with func_type {self.backend}, func must be text of the form {form}, not {func!r}")
        elif self.backend and not (callable(func) or (isinstance(func, str) and ":" in func)):
            self.broken.append(f"with func_type {self.backend}, func must be a function or file.py:name, not {func!r}")
        return {"func": func}

    def _file(self) -> Path:
        """The one that a `func` of the form file:Name names."""
        return self.folder / str(self.given.get("func")).rpartition(":")[0].strip()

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
            key_of_its_own = f"{name} {len(ports)}" if str(name) in ports else str(name)  # rows still count a repeat
            ports[key_of_its_own] = _PORT_KINDS.get(str(kind), {})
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
                name, kind, type_, *default = entry
                read[str(name)] = {"type": type_}
                if default or kind == "optional":
                    read[str(name)]["default"] = default[0] if default else None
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

    def _answer(self, what: str, companion: str, count: int, is_dynamic: bool) -> Answer:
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
                return per_output(what, fixed, count, or_more=is_dynamic)
            except ValueError as error:
                self.broken.append(f"out_{what}: {error}")
        return None

    def _library_has(self, companion: str) -> bool:
        """Whether the file or a header beside it mentions it; finding out for sure would run their code."""
        path, name = self._file(), str(self.given.get("func")).rpartition(":")[2]
        if self.backend != "aot" or not path.is_file():
            return False
        files = [path, *(path.parent.glob("*.h*") if path.suffix != ".so" else ())]
        return any(f"{name}{companion}".encode() in own.read_bytes() for own in files if own.is_file())


def _is_function(value: Any) -> bool:
    return callable(value) and not inspect.isclass(value)  # np.float32 is a class


def _cell(cell: Any) -> tuple[str, str]:
    dtype, format = cell[:2] if isinstance(cell, list | tuple) and len(cell) in (2, 3) else (cell, "")
    return dtype and read_dtype(dtype), format or "ND"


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
