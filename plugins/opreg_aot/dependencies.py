"""Which files decide a build: those that it read, and those that would be read instead if they appeared."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_INCLUDE = re.compile(rb'(?:#\s*include(?:_next)?|__has_include\s*\()\s*[<"]([^>"\n\0]+)[>"]')
_UNSEEN_INCLUDE = re.compile(rb'#\s*include(?:_next)?(?:\s+\w|\s*[<"]/)|__has_include\s*\(\s*[<"]/')
_SYSTEM = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/")


def of_compile(depfile: Path, command: Sequence[str], folder: Path) -> set[Path]:
    read = {folder / name for name in _read_depfile(depfile)}
    searched = include_dirs(command, folder)
    searched += [
        folder / name for variable in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH") for name in _split(variable)
    ]
    own = [file for file in read if not _is_system(file)]
    rivals = {path for file in own for path in _includable(file.read_bytes(), [file.parent, *searched])}
    return read | rivals | {folder / word[1:] for word in command if word.startswith("@")}


def include_dirs(command: Sequence[str], folder: Path) -> list[Path]:
    return [folder / name for name in _values(command, "-I", "-isystem", "-iquote")]


def scan(sources: Iterable[Path], texts: Iterable[str], searched: Sequence[Path]) -> dict[Path, bytes | None] | None:
    """What the sources may include from these folders, without compiling them.

    None if a macro or an absolute path names a header.
    """
    found: dict[Path, bytes | None] = {}
    pending = [*sources, *(path for text in texts for path in _includable(text.encode(), searched))]
    while pending:
        if (file := Path(os.path.normpath(pending.pop()))) not in found:
            found[file] = content = file.read_bytes() if file.is_file() else None
            if _UNSEEN_INCLUDE.search(content or b""):
                return None
            pending += _includable(content or b"", [file.parent, *searched])
    return found


def of_link(trace: str, command: Sequence[str], folder: Path) -> set[Path]:
    """`trace` is the linker's list of its inputs, a line each: `path`, `-lm (path)` or `archive(member)`."""
    named = {folder / part.strip() for line in trace.splitlines() for part in (line, *re.split("[()]", line))}
    # The system's shared libraries are looked up again at each load, and the compiler's own come with it.
    read = {
        file
        for file in named
        if file.is_file() and not (_is_system(file) and ("/gcc/" in str(file) or file.suffix != ".a"))
    }
    searched = [folder / name for name in (*_values(command, "-L"), *_split("LIBRARY_PATH"))]
    names = [f"lib{name}{suffix}" for name in _values(command, "-l") for suffix in (".so", ".a")]
    return read | {place / name for place in searched for name in names}


def _includable(source: bytes, places: Sequence[Path]) -> list[Path]:
    return [place / os.fsdecode(name) for name in _INCLUDE.findall(source) for place in places]


def _is_system(file: Path) -> bool:
    return os.path.normpath(file).startswith(_SYSTEM)


def _split(variable: str) -> list[str]:
    return [name for name in os.environ.get(variable, "").split(os.pathsep) if name]


def _values(command: Sequence[str], *options: str) -> Iterator[str]:
    """What follows these options, in the same word or the next."""
    for word, following in zip(command, [*command[1:], ""], strict=False):
        yield from (word.removeprefix(option) or following for option in options if word.startswith(option))


def _read_depfile(depfile: Path) -> list[str]:
    """It is in Make's syntax, where a space in a name is `\\ `, # is `\\#` and $ is `$$`."""
    text = os.fsdecode(depfile.read_bytes()).partition(":")[2].replace("\\\n", " ")
    return [
        re.sub(r"\\([ #\t])", r"\1", word).replace("$$", "$") for word in re.findall(r"(?:\\[ \t]|[^ \t\n])+", text)
    ]
