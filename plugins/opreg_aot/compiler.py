"""The compiler driver: sources in, a cached shared library out."""

import os
import platform
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from attrs import asdict, evolve, field, frozen

import opreg
from opreg_aot import INCLUDE_DIR, cuda, dependencies, shipping
from opreg_aot.running import run_compiler
from opreg_aot.toolchain import LANGUAGES, Compiler, NoCompiler, find_compiler, find_nvcc_host

T = TypeVar("T")

LIBRARY_NAME = "kernel.so"

_FLAGS = {"C": ("-O3", "-fPIC"), "C++": ("-std=c++17", "-O3", "-fPIC"), "CUDA": cuda.FLAGS}
_STRING_ABI = "-D_GLIBCXX_USE_CXX11_ABI"  # 0 is MindSpore's, so that what we build loads there too
# Given to the linker, these make the whole process flush tiny numbers to zero.
_FAST_MATH = ("-ffast-math", "-Ofast", "-funsafe-math-optimizations")
# An exported C++ symbol can be shared with an earlier build in the same process, old constants and all.
_EXPORTS = "{ local: _Z*; };"


@frozen
class Job:
    """What to build. Relative paths in `flags` start from `folder`."""

    label: str
    sources: tuple[Path, ...] = ()
    generated: Mapping[str, str] = field(factory=dict)  # file name -> text, for sources that are in no file
    flags: tuple[str, ...] = ()
    alternatives: tuple[tuple[str, ...], ...] = ((),)  # more flags: the first set that builds is used
    include_dirs: tuple[Path, ...] = ()
    library_dirs: tuple[Path, ...] = ()
    libraries: tuple[str, ...] = ()  # a name for -l, or an absolute path
    folder: Path = Path("/")
    for_gpu: bool = False  # nvcc then builds every source, and links
    cpu: str = "native"  # for -march

    def header_dirs(self) -> list[Path]:
        return list(dict.fromkeys([*self.include_dirs, *(source.parent for source in self.sources), INCLUDE_DIR]))

    def located_libraries(self) -> list[str]:
        """By path wherever that is known: the loader takes any two libraries of one name to be the same."""
        places = [[folder / f"lib{name}.so" for folder in self.library_dirs] for name in self.libraries]
        return [str(next(filter(Path.is_file, own), name)) for name, own in zip(self.libraries, places, strict=True)]

    def compilers(self) -> dict[str, Compiler]:
        """By language. Raises NoCompiler."""
        if self.for_gpu:
            return {"CUDA": find_compiler("CUDA"), "host": find_nvcc_host()}
        languages = {self.language_of(source) for source in (*self.sources, *map(Path, self.generated))}
        return {language: find_compiler(language) for language in sorted(languages)}

    def language_of(self, source: Path) -> str:
        return "CUDA" if self.for_gpu else LANGUAGES[source.suffix.lower()]


def compile_library(job: Job, load: Callable[[Path], T]) -> T:
    """`load` on the job's library, which is built only if the cache lacks it."""
    compilers, workshop = job.compilers(), opreg.Workshop.current()
    if workshop.cpu:
        # The portable level is also for machines that lack OpenMP's run-time, which comes with a compiler.
        unwanted = "-fopenmp" * (workshop.cpu == opreg.cpu.levels()[-1])
        job = evolve(job, cpu=workshop.cpu, alternatives=tuple(one for one in job.alternatives if unwanted not in one))
    if job.for_gpu:
        job = evolve(job, sources=(*job.sources, cuda.RUNTIME_SOURCE), flags=cuda.with_architectures(job.flags))
    recipe = [
        asdict(job, value_serializer=_as_json),
        job.located_libraries(),
        [compiler.identity() for compiler in compilers.values()],
        [_FLAGS, _STRING_ABI, _EXPORTS, str(INCLUDE_DIR), opreg.cpu.identity()],
        job.for_gpu and cuda.architectures(),  # which decide what -arch=native means
    ]
    return opreg.BuildCache().get(
        job.label,
        recipe,
        lambda staging: _build_anywhere(job, compilers, staging, workshop),
        lambda folder: load(folder / LIBRARY_NAME),
    )


def _as_json(_instance: object, _attribute: object, value: object) -> object:
    return str(value) if isinstance(value, Path) else value


def _build_anywhere(job: Job, compilers: Mapping[str, Compiler], staging: Path, workshop: opreg.Workshop) -> list[Path]:
    if workshop.executor is None or (files := shipping.gather(job)) is None:
        return _build_first(job, compilers, staging)
    level = workshop.cpu or opreg.cpu.level_named("native")  # the worker's own CPU is no guide
    for name, content in workshop.call(build_shipped, evolve(job, cpu=level), files).items():
        (staging / Path(name).name).write_bytes(content)
    return list(files)


def build_shipped(job: Job, files: Mapping[Path, bytes | None]) -> dict[str, bytes]:
    """What an executor's worker runs. It gives the artifacts."""
    with tempfile.TemporaryDirectory(prefix="opreg-") as scratch:
        root, staging = Path(scratch, "sources"), Path(scratch, "artifacts")
        staging.mkdir()
        try:
            _build_first(shipping.lay_out(job, files, root), job.compilers(), staging)
        except (opreg.BuildError, NoCompiler, OSError) as error:
            raise opreg.BuildError(f"on {platform.node()}: {str(error).replace(str(root), '')}") from None
        return {file.name: file.read_bytes() for file in staging.iterdir()}


def _build_first(job: Job, compilers: Mapping[str, Compiler], staging: Path) -> list[Path]:
    *hopeful, last = (evolve(job, flags=job.flags + flags) for flags in job.alternatives)
    for attempt in hopeful:
        with suppress(opreg.BuildError):
            return list(_build(attempt, compilers, staging))
    return list(_build(last, compilers, staging))


def _build(job: Job, compilers: Mapping[str, Compiler], staging: Path) -> Iterator[Path]:
    """Yields the files that decide the result."""
    include_dirs, libraries = job.header_dirs(), job.located_libraries()
    march = [f"-march={job.cpu}"] if opreg.cpu.levels() and not job.for_gpu else []
    if job.for_gpu:
        cuda.check_names([staging, *job.sources, *include_dirs, *job.library_dirs], libraries)
    for name, text in job.generated.items():
        (staging / name).write_text(text, encoding="utf-8")
    objects: list[Path] = []
    log: list[str] = []
    for number, source in enumerate([*job.sources, *(staging / name for name in job.generated)]):
        language, object_file, depfile = job.language_of(source), staging / f"{number}.o", staging / f"{number}.d"
        command = [*compilers[language].command, *_FLAGS[language], *march, *_flags_for(language, job.flags)]
        command += [f"-I{folder}" for folder in include_dirs]
        command += ["-MD", "-MF", str(depfile), "-MT", "object", "-c", str(source), "-o", str(object_file)]
        run_compiler(command, job.folder, staging, f"{source.name} does not compile", log)
        watched = dependencies.of_compile(depfile, command, job.folder)
        yield from (path for path in watched if not path.is_relative_to(staging))
        objects.append(object_file)
        depfile.unlink()

    exports = staging / "exports.map"
    exports.write_text(_EXPORTS)
    language = "CUDA" if job.for_gpu else "C++" if "C++" in compilers else "C"
    for_linker = cuda.for_linker if job.for_gpu else _for_linker
    command = [*compilers[language].command, "-shared", *map(str, objects)]
    command += [flag for flag in _flags_for(language, job.flags) if flag not in _FAST_MATH]
    command += [*for_linker("-Bsymbolic", "--trace", f"--version-script={exports}"), "-o", str(staging / LIBRARY_NAME)]
    files = [Path(library) for library in libraries if os.path.isabs(library)]
    for folder in (*job.library_dirs, *(file.parent for file in files)):
        command += [f"-L{folder}", *for_linker(f"-rpath={folder}")]
    for library in (*libraries, "m"):
        command += for_linker(library) if os.path.isabs(library) else [f"-l{library}"]
    trace = run_compiler(command, job.folder, staging, f"{job.label} does not link", log)
    yield from (path for path in dependencies.of_link(trace, command, job.folder) if not path.is_relative_to(staging))
    for scrap in (*objects, exports):
        scrap.unlink()
    (staging / "build.log").write_text("".join(log), encoding="utf-8", errors="replace")


def _for_linker(*words: str) -> list[str]:
    return [part for word in words for part in ("-Xlinker", word)]


def _flags_for(language: str, flags: tuple[str, ...]) -> list[str]:
    """One list of flags serves a mix of C and C++, so a standard goes only to its own language."""
    is_cxx = language != "C"
    chosen = [flag for flag in flags if not flag.startswith("-std=") or ("++" in flag) == is_cxx]
    return [f"{_STRING_ABI}=0", *chosen] if is_cxx and not any(_STRING_ABI in flag for flag in flags) else chosen
