"""infer, select, build and run: the commands that take an op and its inputs."""

import ast
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from opreg.cli.session import Report, op_argument, rejection_data, reporting
from opreg.cli.terminal import byte_size
from opreg.errors import ArgumentError, brief
from opreg.model.spec import TensorSpec
from opreg.op import Op
from opreg.registry import Registry
from opreg.stages.select import Choice

_OPTIONS = (
    op_argument,
    click.argument("inputs", nargs=-1),
    click.option("-a", "--attr", "attrs", multiple=True, metavar="NAME=VALUE", help="Set an attribute."),
    click.option("--backend", help="Use only this backend."),
    click.option("--target", help="cpu (the default), or another that a backend has."),
    click.option("--casts", type=click.Choice(["none", "widen", "any"]), help="The casts to allow; none by default."),
    click.option("--outputs", type=click.IntRange(min=0), help="Ask for the first N outputs."),
)
_INPUTS_HELP = "Each input is a spec such as 'float32[8,128]', a .npy file, a number, or 'none' for an absent one."
_OUT = click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), help="Write the results into this folder."
)


def op_command(function: Callable[..., Report]) -> click.Command:
    """The function gets the narrowed op, its inputs and its attributes."""

    @functools.wraps(function)
    def command(registry: Registry, name: str, inputs: Sequence[str], attrs: Sequence[str], **options: Any) -> Report:
        op = registry[name].using(**{key: options.pop(key) for key in ("backend", "target", "casts", "outputs")})
        try:
            return function(
                op, [_input(text) for text in inputs], dict(_attribute(op, text) for text in attrs), **options
            )
        except OSError as error:
            raise ArgumentError(f"cannot write {error.filename}: {error.strerror}") from None

    decorated = functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), reporting()(command))
    return click.command(epilog=_INPUTS_HELP, context_settings={"ignore_unknown_options": True})(decorated)


def _input(text: str) -> Any:
    if text.lower().endswith(".npy") or (Path(text[:200]).is_file() and "[" not in text):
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
    words = {
        "true": True,
        "false": False,
        "none": None,
        "null": None,
        "inf": float("inf"),
        "-inf": float("-inf"),
        "nan": float("nan"),
    }
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _attribute(op: Op, text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"expected NAME=VALUE, not {brief(text)}", param_hint="-a")
    name = name.strip()
    attr = next((attr for attr in op.attrs if name in (attr.name, *attr.aliases)), None)
    type_ = attr.type if attr else ""
    if type_ in ("list[str]", "list[bool]"):
        words = [word.strip(" '\"") for word in value.strip("[]").split(",")]
        return name, [word for word in words if word]
    return name, value if type_ in ("str", "dtype") and not (attr and attr.codes and value.isdigit()) else _literal(
        value
    )


def _spec_data(name: str, spec: TensorSpec | None) -> dict[str, Any]:
    parts = (
        {"spec": str(spec), "dtype": spec.dtype, "shape": spec.shape, "format": spec.format} if spec else {"spec": None}
    )
    return {"name": name, **parts}


def _output_names(op: Op, count: int) -> list[str]:
    fixed = [port.name for port in op.outputs if not port.variadic]
    return (fixed + [f"{op.outputs[-1].name}_{number}" for number in range(count - len(fixed))])[:count]


def _choice_data(choice: Choice) -> dict[str, Any]:
    request = choice.request
    return {
        "op": request.op.qualified_name,
        "backend": choice.backend,
        "target": choice.target,
        **({"mode": "host emulation"} if choice.emulated else {}),
        **({"recorded_winner": choice.won} if choice.won else {}),
        "inputs": [_spec_data(port.name, spec) for port, spec in zip(request.input_ports, choice.inputs, strict=True)],
        "outputs": [
            _spec_data(port.name, spec) for port, spec in zip(request.output_ports, choice.outputs, strict=False)
        ],
        "conversions": list(map(str, choice.conversions)),
        "rejected": list(map(rejection_data, choice.rejected)),
    }


@op_command
def infer(op: Op, inputs: list[Any], attrs: dict[str, Any]) -> Report:
    """Work out the outputs' dtypes and shapes."""
    specs = op.infer(*inputs, **attrs)
    outputs = list(map(_spec_data, _output_names(op, len(specs)), specs))
    return Report(
        {"op": op.qualified_name, "outputs": outputs}, "\n".join(f"{y['name']}: {y['spec']}" for y in outputs)
    )


@op_command
def select(op: Op, inputs: list[Any], attrs: dict[str, Any]) -> Report:
    """Say which implementation would run, and why not the others."""
    choice = op.select(*inputs, **attrs)
    return Report(_choice_data(choice), str(choice))


@op_command
@_OUT
@click.option(
    "--emit", is_flag=True, help="Print the artifacts that are text, such as a generated kernel's graph and C."
)
def build(op: Op, inputs: list[Any], attrs: dict[str, Any], out: Path | None, emit: bool) -> Report:
    """Build the kernel, and list or write its artifacts."""
    choice, artifacts = op.select(*inputs, **attrs), op.build(*inputs, **attrs).artifacts
    lines = [str(choice)]
    for name, content in artifacts.items():
        if out:
            out.mkdir(parents=True, exist_ok=True)
            file = out / Path(name).name
            file.unlink(missing_ok=True)  # a running program may have the old one mapped
            file.write_bytes(content)
        lines.append(f"  built    {out / name if out else name} ({byte_size(len(content))})")
    data = _choice_data(choice) | {"artifacts": {name: len(content) for name, content in artifacts.items()}}
    if emit:
        texts = {name: content.decode(errors="replace") for name, content in artifacts.items() if b"\0" not in content}
        data["emitted"] = texts
        lines += [f"\n==> {name} <==\n{text.rstrip()}" for name, text in texts.items()]
    return Report(data, "\n".join(lines))


@op_command
@_OUT
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="For the random data that a spec stands for.",
)
def run(op: Op, inputs: list[Any], attrs: dict[str, Any], out: Path | None, seed: int) -> Report:
    """Run an op on .npy files, or on random data for a spec."""
    from opreg.calls.plan import as_outputs
    from opreg.calls.samples import with_random_data
    from opreg.cli.tensors import preview, write_npy

    choice = op.select(*inputs, **attrs)
    arrays = as_outputs(op(*with_random_data(inputs, seed), **attrs))
    outputs, lines = [], [f"{op.definition.label} ran on {choice.place}"]
    lines += [
        f"  not on {rejection}" for rejection in choice.rejected if rejection.code not in ("outranked", "excluded")
    ]
    for name, array in zip(_output_names(op, len(arrays)), arrays, strict=True):
        file = out and write_npy(out / f"{name}.npy", array)
        outputs.append(_spec_data(name, TensorSpec.of(array)) | {"file": file, "preview": preview(array)})
        lines.append(f"{name}: {TensorSpec.of(array)}" + (f" written to {file}" if file else f"\n{preview(array)}"))
    return Report(_choice_data(choice) | {"outputs": outputs}, "\n".join(lines))
