"""Asks the format plugins about a file, in the order of their names, until one answers."""

from collections.abc import Mapping

from opreg.errors import DefinitionError, PluginError, brief
from opreg.plugins.loader import Plugins
from opreg.reading.source import Document, Source


def read_foreign(plugins: Plugins, source: Source) -> list[Document] | None:
    """None if the file is no plugin's. A plugin that fails on a file costs that file only."""
    failures = []
    for plugin in plugins.of_kind("formats").values():
        try:
            answer = plugin.call("read", "", source=source)
        except PluginError as error:
            if isinstance(error.__cause__, DefinitionError):
                raise error.__cause__ from None
            failures.append(error)
        else:
            if isinstance(answer, list | tuple) and all(isinstance(item, Document | Mapping) for item in answer):
                return [item if isinstance(item, Document) else Document(item) for item in answer]
            if answer is not None:
                failures.append(PluginError(f"{plugin.name} must read a list of documents, not {brief(answer)}"))
            elif plugin.error and source.named:
                failures.append(plugin.error)
        source.flaws.clear()  # they are about a format that the file is not in
    for failure in failures:
        source.flaw(str(failure))
    return None
