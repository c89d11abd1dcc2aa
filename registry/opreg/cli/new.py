"""opreg new: write a working op or plugin to start from."""

import re
import shlex
from pathlib import Path
from string import Template

import click

from opreg.cli.session import Report, reporting, writing
from opreg.errors import ArgumentError
from opreg.registry import Registry

_TEMPLATES = Path(__file__).parent / "templates"
_OUT = click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), default=".", help="Write under this folder."
)


@click.group()
def new() -> None:
    """Write a working op or backend plugin to start from."""


@new.command()
@click.argument("name")
@_OUT
@reporting
def op(_registry: Registry, name: str, out: Path) -> Report:
    """Write NAME's definition, with a Python and a C++ kernel."""
    _check_name(name, r"[A-Za-z][A-Za-z0-9_]*")
    stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    files = _write("op", out, name=name, stem=stem)
    definition = shlex.quote(str(out / f"{stem}.yaml"))
    return _report(files, f"opreg run -f {definition} {name} 'float32[2,4]'")


@new.command()
@click.argument("name")
@_OUT
@reporting
def plugin(registry: Registry, name: str, out: Path) -> Report:
    """Write a package, opreg-NAME, that adds the backend NAME."""
    _check_name(name, r"[A-Za-z]([A-Za-z0-9_-]*[A-Za-z0-9])?")
    name = re.sub("^opreg[-_]", "", name.lower())
    if any(plugin.name == name and plugin.kind == "backends" for plugin in registry.plugins()):
        raise ArgumentError(f"a backend {name!r} is installed already, and two of one name disable each other")
    folder = (out / f"opreg-{name}").absolute()
    files = _write("plugin", folder, name=name, stem=f"opreg_{name.replace('-', '_')}")
    example = shlex.quote(str(folder / "example.yaml"))
    return _report(files, f"pip install {shlex.quote(str(folder))}", f"opreg run -f {example} Scale 'float32[4]'")


def _check_name(name: str, pattern: str) -> None:
    if not re.fullmatch(pattern, name):
        raise click.BadParameter("use letters, digits and _, and start with a letter", param_hint="NAME")


def _write(kind: str, folder: Path, **values: str) -> list[Path]:
    templates = {
        folder / file.stem.replace("STEM", values["stem"]): file for file in sorted((_TEMPLATES / kind).glob("*.in"))
    }
    if taken := [str(path) for path in templates if path.exists()]:
        raise ArgumentError(f"nothing was written: {', '.join(taken)} would be overwritten")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for path, template in templates.items():
            path.write_text(Template(template.read_text("utf-8")).substitute(values), "utf-8")
    return list(templates)


def _report(files: list[Path], *next_steps: str) -> Report:
    lines = [*(f"wrote {file}" for file in files), "", "Try it:", *(f"  {step}" for step in next_steps)]
    return Report({"files": files, "next": next_steps}, "\n".join(lines))
