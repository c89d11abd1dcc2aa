"""infer, select and run: the commands that take an op and its inputs."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from opreg.cli.data import rejection_data
from opreg.cli.inputs import NARROWING, call_options, narrowed, read_call
from opreg.cli.loading import load_for_use, op_argument
from opreg.cli.session import Report, reporting
from opreg.model.spec import TensorSpec
from opreg.op import Op
from opreg.registry import Registry
from opreg.stages.select import Choice

_INPUTS_HELP = "Each input is a spec such as 'float32[8,128]', a .npy file, a number, or 'none' for an absent one."


def op_command(function: Callable[..., Report]) -> click.Command:
    """The function gets the narrowed op, its inputs and its attributes."""

    @functools.wraps(function)
    def command(registry: Registry, name: str, inputs: Sequence[str], attrs: Sequence[str], **options: Any) -> Report:
        load_for_use(registry)
        op = narrowed(registry[name], options)
        return function(op, *read_call(op, inputs, attrs), **{k: v for k, v in options.items() if k not in NARROWING})

    decorated = op_argument(call_options(reporting(command)))
    return click.command(epilog=_INPUTS_HELP, context_settings={"ignore_unknown_options": True})(decorated)


def _spec_data(name: str, spec: TensorSpec | None) -> dict[str, Any]:
    if spec is None:
        return {"name": name, "spec": None}
    return {"name": name, "spec": str(spec), "dtype": spec.dtype, "shape": spec.shape, "format": spec.format}


def _output_names(op: Op, count: int) -> list[str]:
    fixed = [port.name for port in op.outputs if not port.variadic]
    return (fixed + [f"{op.outputs[-1].name}_{number}" for number in range(count - len(fixed))])[:count]


def choice_data(choice: Choice) -> dict[str, Any]:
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
    return Report(choice_data(choice), str(choice))


@op_command
@click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), help="Write the results into this folder."
)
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
    return Report(choice_data(choice) | {"outputs": outputs}, "\n".join(lines))
