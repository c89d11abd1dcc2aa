"""Lets a kernel's file import the modules beside it, and keeps them its own: many folders have a helpers.py."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType


class _FromSource(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.found: dict[str, Path] = {}

    def find_spec(self, name: str, path: object = None, _target: object = None) -> ModuleSpec | None:
        top, place = name.partition(".")[0], self.folder.joinpath(*name.split("."))
        if top in sys.stdlib_module_names or (path and top not in self.found):
            return None
        # A package that Python can find anyway may be large, and is left to it.
        packages = [place / "__init__.py"] if path or str(self.folder) not in sys.path else []
        for file in [*packages, place.with_suffix(".py")]:
            if file.is_file():
                self.found[name] = file
                return spec_from_file_location(name, file, loader=_FromSource(name, str(file)))
        return None


@contextmanager
def importing_from(folder: Path) -> Iterator[list[Path]]:
    """Gives a list that has the imported files afterwards. A module that the program itself imported is shared."""
    finder, imported = _Finder(folder), list[Path]()
    namesakes = {}
    for file in folder.glob("*.py"):
        module = sys.modules.get(file.stem)
        is_plain = module and file.stem not in sys.stdlib_module_names and not hasattr(module, "__path__")
        if is_plain and file.stem != "__main__" and Path(getattr(module, "__file__", None) or "").resolve() != file:
            namesakes[file.stem] = sys.modules.pop(file.stem)
    sys.meta_path.insert(0, finder)
    try:
        yield imported
    finally:
        sys.meta_path.remove(finder)
        imported += finder.found.values()
        for name in finder.found:
            sys.modules.pop(name, None)
        sys.modules.update(namesakes)
