"""Checks an implementation's options against those that its backend declares."""

from typing import Any

from opreg.errors import DefinitionError, Mistake, brief, suggest
from opreg.model.definition import FunctionRef, Impl
from opreg.model.values import as_value
from opreg.plugins.api import Backend, Option
from opreg.plugins.functions import split_function
from opreg.reading.ops import IMPL_KEYS


def resolve_options(impl: Impl, backend: Backend) -> dict[str, Any]:
    """The options as hooks get them, with defaults. Raises DefinitionError with every mistake in them."""
    if backend.options is None:
        return dict(impl.options)
    spellings = {name.lower(): name for name in backend.options}
    resolved = {name: option.default for name, option in backend.options.items()}
    given: set[str] = set()
    mistakes = []
    for key, value in impl.options.items():
        key_location, location = impl.option_locations[key]
        name = spellings.get(key.lower())
        if name is None:
            hint = suggest(key, [*backend.options, *IMPL_KEYS])
            mistakes.append(Mistake(key_location, f"the {backend.name} backend has no option {brief(key)}{hint}"))
            continue
        if name in given:
            mistakes.append(Mistake(key_location, f"{name!r} is given twice"))
        given.add(name)
        try:
            resolved[name] = _resolve(backend.options[name], value, FunctionRef(value, impl.folder, location))
        except (ValueError, OSError) as error:
            mistakes.append(Mistake(location, f"{name}: {error}"))
    for name, option in backend.options.items():
        if option.required and name not in given:
            mistakes.append(Mistake(impl.location, f"the {backend.name} backend needs `{name}`"))
    if mistakes:
        raise DefinitionError(mistakes)
    return resolved


def _resolve(option: Option, value: Any, as_function: FunctionRef) -> Any:
    if option.type == "function":
        if not callable(value):
            split_function(as_function)
        value = as_function
    elif option.type != "any":
        value = as_value(option.type, value)
    return option.resolve(value, as_function.folder) if option.resolve else value
