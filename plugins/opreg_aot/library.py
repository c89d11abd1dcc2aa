"""Opens a shared library, and tells what a kernel in it needs of its host."""

import ctypes
import os
import re
import struct
import threading
from collections.abc import Iterable
from pathlib import Path

import opreg

WHITE_LIST = "MS_CUSTOM_AOT_WHITE_LIST"
COMPANIONS = ("Init", "InferShape", "InferType")

# Without any of these, a library can neither throw nor build the std::string that an attribute getter takes.
_CXX_MARKS = (b"__gxx_personality", b"__cxa_throw", b"__throw_", b"_ZdlPv", b"_ZNSs", b"__cxx11")
_LIBCXX_MARKS = (b"libc++.so", b"_ZNSt3__1")

_opened: dict[Path, dict[int, tuple[bytes, ctypes.CDLL]]] = {}  # by inode
_lock = threading.Lock()


def check_white_list(file: Path) -> None:
    allowed = os.environ.get(WHITE_LIST)
    if allowed and not file.resolve().is_relative_to(Path(allowed).resolve()):
        raise opreg.BuildError(f"{file.resolve()} is not under {allowed}, the one folder that {WHITE_LIST} allows")


def check_loaded(dependencies: Iterable[Path]) -> None:
    """Asked for a library whose name it has seen, the loader gives the old one without a word."""
    mapped = [line.split(maxsplit=5)[4:] for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()]
    for file in dependencies:
        namesakes = {int(inode) for inode, *path in mapped if path and Path(path[0]).name.startswith(file.name)}
        if namesakes and file.stat().st_ino not in namesakes:
            raise opreg.BuildError(f"cannot use {file}: this process already has another {file.name} loaded")


class Library:
    """It stays loaded for the life of the process: a kernel's data needs its code until it is deleted."""

    def __init__(self, path: Path, *, lazy: bool = False) -> None:
        """With `lazy`, as in MindSpore, a missing function matters only if it is called, and then ends the process."""
        self.path = path
        try:
            self.image = path.read_bytes()
            _check_whole(self.image)
            self._handle = _open(path.resolve(), self.image, os.RTLD_LAZY if lazy else os.RTLD_NOW)
        except OSError as error:
            raise opreg.BuildError(f"cannot load {path}: {error}") from None
        self.has_cxx = any(mark in self.image for mark in _CXX_MARKS)
        self.has_libcxx = any(mark in self.image for mark in _LIBCXX_MARKS)

    def find(self, name: str) -> int | None:
        """The function's address. The loader also searches libc and libm, whose functions are no kernels."""
        address = _address(self._handle, name)
        return None if address == _address(_PROCESS, name) else address

    def find_anywhere(self, name: str) -> int | None:
        return _address(self._handle, name)

    def require(self, name: str, source: Path) -> int:
        if address := self.find(name):
            return address
        if f"_Z{len(name)}{name}".encode() in self.image:
            raise opreg.BuildError(f'{source.name} has {name} only as a C++ function; declare it extern "C"')
        words = {word.decode() for word in re.findall(rb"(?<=\0)[A-Za-z]\w+(?=\0)", self.image)}
        raise opreg.BuildError(
            f"{source.name} has no function {name}{opreg.suggest(name, sorted(filter(self.find, words)))}"
        )

    def companions(self, name: str) -> dict[str, int]:
        return {suffix: address for suffix in COMPANIONS if (address := self.find(name + suffix))}


_PROCESS = ctypes.CDLL(None)


def _address(handle: ctypes.CDLL, name: str) -> int | None:
    try:
        return ctypes.cast(handle[name], ctypes.c_void_p).value
    except AttributeError:
        return None


def _check_whole(image: bytes) -> None:
    """The loader maps a file that is cut short without a word, and the process then dies of SIGBUS."""
    if image[:5] != b"\x7fELF\x02" or len(image) < 64:
        raise OSError("it is not a 64-bit ELF shared library")
    sections_at, section_size, sections = struct.unpack_from("=Q10xHH", image, 40)
    if sections_at + section_size * sections > len(image):
        raise OSError("the file is cut short")


def _open(path: Path, image: bytes, binding: int) -> ctypes.CDLL:
    with _lock:
        versions, inode = _opened.setdefault(path, {}), path.stat().st_ino
        if inode not in versions:
            # The loader answers a name that it has seen with the old library, so a rebuilt one needs a new spelling.
            spelling = f"{path.parent}{'/.' * len(versions)}/{path.name}"
            versions[inode] = image, ctypes.CDLL(spelling, binding | os.RTLD_LOCAL)
        loaded, handle = versions[inode]
        if loaded != image:
            raise OSError("it was overwritten in place while loaded; delete it before writing a new one, or restart")
        return handle
