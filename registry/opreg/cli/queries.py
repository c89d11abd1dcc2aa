"""list, show, check and plugins. None of them runs code that a definition names."""

from itertools import chain, islice
from textwrap import indent
from typing import Any

import click

from opreg.cli.session import Report, definition_paths, mistake_data, op_argument, original_traceback, reporting
from opreg.cli.terminal import table
from opreg.errors import plural
from opreg.model.definition import Attr, Impl, OpDef, Port
from opreg.plugins.api import Backend
from opreg.plugins.loader import Plugin
from opreg.registry import Registry

_MAX_SHOWN_ROWS = 200


@click.command("list")
@click.argument("pattern", required=False)
@click.option("--backend", help="Only ops that have this backend.")
@click.option("--target", help="Only ops that run on this target.")
@click.option("--dtype", help="Only ops with a row that has this dtype.")
@click.option("--format", help="Only ops with a row that has this format.")
@reporting()
def list_ops(registry: Registry, pattern: str | None, **filters: str | None) -> Report:
    """List the ops, or those whose name fits a PATTERN such as 'Conv*'."""
    ops = sorted((op.definition for op in registry.find(pattern, **filters)), key=lambda op: op.label)
    data = [_summary(op) for op in ops]
    rows = [
        (op.label, ", ".join(entry["backends"]) or "-", op.doc.partition("\n")[0])
        for op, entry in zip(ops, data, strict=True)
    ]
    nothing = "no op matches" if len(registry) else "no ops are loaded; name a file or folder with -f or OPREG_PATH"
    return Report({"ops": data}, table(("op", "backends", "doc"), rows) if ops else nothing)


def _summary(op: OpDef) -> dict[str, Any]:
    backends = list(dict.fromkeys(impl.backend for impl in op.impls))
    return {
        "name": op.name,
        "namespace": op.namespace,
        "backends": backends,
        "doc": op.doc,
        "location": str(op.location),
    }


@click.command()
@op_argument
@click.option("--as", "format", help="Print the definition in another format, such as op-info.")
@reporting()
def show(registry: Registry, name: str, format: str | None) -> Report:
    """Show an op's signature, implementations and rows."""
    if format:
        text = registry[name].render(format)
        return Report({"format": format, "text": text}, text.rstrip("\n"))
    op = registry[name].definition
    signature = op.signature
    data = _summary(op) | {
        "aliases": op.aliases,
        "types": signature.types,
        "inputs": list(map(_port_data, op.inputs)),
        "outputs": list(map(_port_data, op.outputs)),
        "attrs": list(map(_attr_data, op.attrs)),
        "requires": list(map(str, signature.requires)),
        "impls": list(map(_impl_data, op.impls)),
    }
    parts: list[Port | Attr] = [*signature.ports, *op.attrs]
    facts = [f"{variable}: {', '.join(dtypes)}" for variable, dtypes in signature.types.items()]
    facts += [f"requires {condition}" for condition in signature.requires]
    facts += [f"{port.name} overwrites {port.inplace}" for port in op.outputs if port.inplace]
    facts += [f"{attr.name} is one of: {', '.join(map(str, attr.choices))}" for attr in op.attrs if attr.choices]
    facts += [f"{part.name}: {part.doc}" for part in parts if part.doc]
    facts += [f"{attr.name} is also called {', '.join(attr.aliases)}" for attr in op.attrs if attr.aliases]
    facts += [f"also called {', '.join(op.aliases)}"] if op.aliases else []
    head = "\n".join(
        [f"{op.qualified_name}{signature}", *(f"  {fact}" for fact in facts), f"  defined at {op.location}"]
    )
    return Report(
        data, "\n\n".join(filter(None, [head, indent(op.doc, "  "), *(_impl_text(op, impl) for impl in op.impls)]))
    )


def _port_data(port: Port) -> dict[str, Any]:
    return {"name": port.name, "type": str(port.type)} | {
        key: getattr(port, key) for key in ("optional", "variadic", "inplace", "doc")
    }


def _attr_data(attr: Attr) -> dict[str, Any]:
    return {key: getattr(attr, key) for key in ("name", "type", "required", "default", "choices", "aliases", "doc")}


def _impl_data(impl: Impl) -> dict[str, Any]:
    return {key: getattr(impl, key) for key in ("backend", "target", "priority", "options", "rows")} | {
        "location": str(impl.location)
    }


def _impl_text(op: OpDef, impl: Impl) -> str:
    settings = {**impl.options, "target": impl.target, "priority": impl.priority or None, "pattern": impl.pattern}
    title = "  ".join([impl.backend, *(f"{key}: {value}" for key, value in settings.items() if value is not None)])
    rows = list(islice(chain.from_iterable(impl.patterns), _MAX_SHOWN_ROWS + 1))
    more = "\n  ... and more; --json has them all" if len(rows) > _MAX_SHOWN_ROWS else ""
    return f"{title}\n{table([port.name for port in op.signature.ports], rows[:_MAX_SHOWN_ROWS], '  ')}{more}"


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@reporting(loads=False)
def check(registry: Registry, paths: tuple[str, ...]) -> Report:
    """Report every mistake in the definitions under PATHS."""
    everything = [*definition_paths(click.get_current_context()), *paths]
    if not everything:
        raise click.UsageError("Name a file or folder to check.")
    ops, mistakes, notes = registry.check(*everything)
    data = {"ops": ops, "mistakes": list(map(mistake_data, mistakes)), "notes": list(map(mistake_data, notes))}
    lines = [*map(str, mistakes), *(f"{note.location}: note: {note.message}" for note in notes)]
    lines.append(f"{plural(len(ops), 'op')} checked, {plural(len(mistakes), 'mistake')}")
    return Report(data, "\n".join(lines), failed=bool(mistakes))


@click.command()
@reporting(loads=False)
def plugins(registry: Registry) -> Report:
    """List the installed plugins, and the error of any that fails to load."""
    found = list(map(_plugin_data, registry.plugins()))
    rows = [(entry["name"], entry["kind"], entry["status"], entry["source"], entry["detail"]) for entry in found]
    failures = [f"{entry['name']}:\n{indent(entry['traceback'], '  ')}" for entry in found if entry["traceback"]]
    return Report({"plugins": found}, "\n\n".join([table(("plugin", "kind", "status", "module", ""), rows), *failures]))


def _plugin_data(plugin: Plugin) -> dict[str, Any]:
    data: dict[str, Any] = {
        "name": plugin.name,
        "kind": plugin.kind,
        "source": plugin.source,
        "hooks": plugin.hook_names,
    }
    data |= {"status": "ok", "detail": "", "error": None, "traceback": ""}
    backend = plugin.description
    if plugin.error:
        data |= {
            "status": "failed",
            "detail": str(plugin.error),
            "error": str(plugin.error),
            "traceback": original_traceback(plugin.error),
        }
    elif isinstance(backend, Backend):
        about = f"{backend.doc or 'a backend'} on {', '.join(backend.targets)}; rank {backend.rank}"
        data |= {"targets": backend.targets, "rank": backend.rank, "detail": backend.unavailable or about}
        data |= {"status": "unavailable" if backend.unavailable else "ok"}
        data |= {"options": {name: option.doc for name, option in (backend.options or {}).items()}}
    return data
