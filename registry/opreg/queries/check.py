"""What `opreg check` adds to reading: rows, options and backward ops. It runs no code that a definition names."""

from collections.abc import Iterator

from opreg.catalog.catalog import Catalog
from opreg.errors import DefinitionError, GradientError, Mistake, suggest
from opreg.model.definition import FunctionRef, Impl, OpDef
from opreg.plugins.functions import check_function
from opreg.plugins.loader import Plugins
from opreg.plugins.options import resolve_options
from opreg.queries.check_rows import check_repeats, check_rows


def check_op(op: OpDef, plugins: Plugins, notes: list[Mistake]) -> Iterator[Mistake]:
    """Yields mistakes. What could not be checked on this machine goes to `notes`."""
    if op.infer:
        yield from _check_function("infer", op.infer)
    yield from check_repeats(op)
    for impl in op.impls:
        yield from check_rows(op, impl, notes)
        if reason := impl.facts.get("unavailable"):
            notes.append(Mistake(impl.location, f"its {impl.backend} kernel cannot run here: {reason}"))
        elif impl.options or not impl.signature:  # a record that only describes a kernel has nothing for a backend
            yield from _check_impl(impl, plugins, notes)


def check_grad(op: OpDef, catalog: Catalog) -> Iterator[Mistake]:
    """Whether the backward op that it names is there, and fits."""
    if op.grad:
        from opreg.gradients.wiring import find_backward, wire  # its package needs NumPy

        try:
            wire(op, find_backward(op, lambda name: catalog[catalog.names.resolve(name)]))
        except GradientError as error:
            yield Mistake(op.grad_location or op.location, f"grad: {error}")


def _check_impl(impl: Impl, plugins: Plugins, notes: list[Mistake]) -> Iterator[Mistake]:
    installed = plugins.of_kind("backends")
    plugin = installed.get(impl.backend)
    if plugin is None or not plugin.load():
        why = plugin.error if plugin else f"no backend {impl.backend!r} is installed{suggest(impl.backend, installed)}"
        notes.append(Mistake(impl.location, f"its options are not checked: {why}"))
        return
    backend = plugin.description
    if impl.target not in (None, *backend.targets):
        hint = suggest(impl.target, backend.targets)
        yield Mistake(impl.location, f"the {impl.backend} backend has no target {impl.target!r}{hint}")
    try:
        resolve_options(impl, backend)
    except DefinitionError as error:
        yield from error.mistakes
    functions = {name.lower(): name for name, option in (backend.options or {}).items() if option.type == "function"}
    for key, value in impl.options.items():
        if name := functions.get(key.lower()):
            yield from _check_function(name, FunctionRef(value, impl.folder, impl.option_locations[key][1]))


def _check_function(key: str, reference: FunctionRef) -> Iterator[Mistake]:
    try:
        check_function(reference)
    except (ValueError, OSError) as error:
        yield Mistake(reference.location, f"{key}: {error}")
