"""Writes a bundle: the definitions as data, each built implementation with the options that need no source."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve

from opreg import cpu
from opreg.atomic import written_whole
from opreg.batch.tasks import Task
from opreg.errors import OpregError
from opreg.model.definition import Impl, OpDef
from opreg.op import Op, narrowing_of, pipeline_of
from opreg.plugins.api import Saved
from opreg.reading import archive
from opreg.reading.bundle import RUNTIMES
from opreg.stages.candidates import Candidate
from opreg.stages.pipeline import Built
from opreg.workshop import Workshop
from opreg.writing.yaml import documents_of

_HERE = Path("/")  # any one folder for all, so that no path is written


class Made(NamedTuple):
    task: Task
    level: str | None
    built: Built


def can_hold(candidate: Candidate) -> bool:
    return candidate.backend is not None and candidate.plugin.has("save")


def write_bundle(path: Path, ops: Sequence[Op], made: Sequence[Made], not_held: Sequence[str]) -> list[str]:
    """Gives all that it could not hold. The file appears whole, by one rename."""
    writer = _Writer(made, not_held)
    distinct = {op.qualified_name: op for op in ops}
    documents = [document for op in distinct.values() for document in writer.documents(op, distinct)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as stream:
            stream.write(archive.pack({"ops": documents, "not_held": writer.not_held}, writer.files))
    except (OSError, ValueError) as error:
        raise OpregError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None
    return writer.not_held


class _Writer:
    def __init__(self, made: Sequence[Made], not_held: Sequence[str]) -> None:
        self.files: dict[str, bytes] = {}
        self.not_held = list(not_held)
        self._made: dict[int, dict[str | None, list[Made]]] = {}  # by implementation, then by level
        for one in made:
            self._made.setdefault(id(one.built.choice.impl), {}).setdefault(one.level, []).append(one)

    def documents(self, op: Op, others: dict[str, Op]) -> Iterator[dict[str, Any]]:
        definition = op.definition
        impls = tuple(filter(None, (self._impl(definition, candidate) for candidate in pipeline_of(op).candidates)))
        if definition.infer:
            self.not_held.append(
                f"{definition.label}: its infer function is Python; its answers for these builds are held"
            )
        if definition.grad and not {definition.grad, f"{op.namespace}::{definition.grad}"} & others.keys():
            self.not_held.append(f"{definition.label}: its backward op {definition.grad} was not among the builds")
        documents = list(documents_of(evolve(definition, impls=impls, infer=None), _HERE))
        if "outputs" in documents[0] and (definition.infer or any(port.type.is_open for port in op.outputs)):
            documents[0]["inferred"] = {"is_all": bool(definition.infer), "outputs": self._answers(op)}
        yield from documents

    def _impl(self, op: OpDef, candidate: Candidate) -> Impl | None:
        impl = candidate.impl
        if impl.signature and not impl.options:  # it only describes a kernel
            return impl
        levels = self._made.get(id(impl), {})
        if not can_hold(candidate):
            reason = "a bundle holds no Python, and this backend saves no native kernel"
        elif not levels:
            reason = "no build made a kernel of it"
        else:
            variants = [self._variant(op, candidate, level, made) for level, made in levels.items()]
            if not (reason := next((one for one in variants if isinstance(one, str)), "")):
                return evolve(impl, options={"variants": variants}, folder=_HERE)
        place = Path(str(impl.location)).name  # the folder is this machine's
        self.not_held.append(f"{op.label} [{impl.backend}] ({place}): {reason}")
        return None

    def _variant(self, op: OpDef, candidate: Candidate, level: str | None, made: list[Made]) -> dict[str, Any] | str:
        files = {}

        def keep(name: str, content: bytes) -> str:
            stem = re.sub(r"\W", "_", Path(name).stem, flags=re.ASCII)[:80]
            files[stored := f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}{Path(name).suffix}"] = content
            return stored

        with Workshop(level).entered():
            saved = candidate.plugin.call("save", op.label, requests=[one.built.request for one in made], keep=keep)
        if not isinstance(saved, Saved):
            return str(saved or "its backend did not save it")
        self.files |= files
        needs = sorted(cpu.needs(level) if level and saved.keeps_to_level else cpu.features())
        needs += [name for name in RUNTIMES if any(f"\0{name}\0".encode() in content for content in files.values())]
        return {"level": level, "needs": needs, "options": dict(saved.options)}

    def _answers(self, op: Op) -> dict[str, list[str]]:
        tasks = {
            one.task.signature: one.task
            for impl in op.impls
            for made in self._made.get(id(impl), {}).values()
            for one in made
        }
        return {
            signature: list(
                map(str, pipeline_of(op).infer(task.arguments, narrowing_of(task.op)._replace(outputs=None)))
            )
            for signature, task in tasks.items()
        }
