"""From a graph to a kernel: schedule, emit, compile through the AOT backend, and bind the run-time values."""

import platform
import struct
from collections.abc import Hashable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

import opreg
from opreg_akg.binding import Binding, Matrix, bind, open_library
from opreg_akg.codegen.emit import Module, emit
from opreg_akg.ir.graph import Graph, Node, describe
from opreg_akg.ir.loops import Buffer, MatMul
from opreg_akg.ir.scalar import Expr
from opreg_akg.schedule.fusion import schedule
from opreg_akg.tracing.trace import Trace
from opreg_aot.compiler import Job, compile_library
from opreg_aot.library import Library

# None of these changes a result. With contraction off, arithmetic rounds just as NumPy's does.
_FLAGS = ("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-fwrapv", "-fno-strict-aliasing", "-w")
_WIDE_VECTORS = ("-mprefer-vector-width=512",) if platform.machine() == "x86_64" else ()
_FASTER = (  # the first that the compiler takes
    ("-fopenmp", "-DVECTOR_MATHS", "-Wl,-z,defs", *_WIDE_VECTORS),
    ("-fopenmp-simd", "-DVECTOR_MATHS", "-Wl,-z,defs", *_WIDE_VECTORS),
    ("-fopenmp", "-Wl,-z,defs"),
    (),
)
_FOR_GCC = (  # clang knows neither
    "-fno-tree-sink",  # else a load moves into a `where`'s branch, and gcc 12 vectorises some with the wrong stride
    "-fno-tree-loop-distribute-patterns",  # else clearing a few accumulators becomes a memset, which is slow to start
)
_ALTERNATIVES = tuple((*flags, *own) for flags in _FASTER for own in (_FOR_GCC, ()))
_MAX_FORMS = 256  # graphs remembered per implementation


def job_for(label: str, source: bytes) -> Job:
    return Job(label, generated={"kernel.c": source.decode()}, flags=_FLAGS, alternatives=_ALTERNATIVES)


class _Compiled(NamedTuple):
    module: Module
    library: Library
    positions: dict[Node, int]  # in the graph that it was made from; a later graph of this form has its own constants


class Compiler:
    """For one implementation. Graphs that differ only in their constants skip all but the binding."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._forms: dict[Hashable, _Compiled] = {}
        self._arrays: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._library = lru_cache(_MAX_FORMS)(self._compile)

    def kernel(self, trace: Trace, inputs: Sequence[opreg.TensorSpec | None]) -> opreg.Kernel:
        compiled = self._compiled(trace.graph)
        artifacts = {"graph.txt": describe(trace.graph).encode(), "kernel.c": compiled.module.source}
        return bind(_binding(compiled, trace, len(inputs)), compiled.library, inputs, artifacts)

    def binding(self, trace: Trace, inputs: int) -> tuple[Binding, Library]:
        compiled = self._compiled(trace.graph)
        return _binding(compiled, trace, inputs), compiled.library

    def _compiled(self, graph: Graph) -> _Compiled:
        positions = {node: at for at, node in enumerate(graph.nodes)}
        for node in graph.nodes:
            if node.op == "array":  # each plan has traced its own copy, of what may be large weights
                node.data = self._arrays.setdefault(
                    (node.dtype, node.shape, sha256(node.data.view(np.uint8)).digest()), node.data
                )
        form = _form(graph, positions)
        compiled = self._forms.get(form)
        if compiled is None:
            module = emit(schedule(graph), len(graph.inputs))
            if len(self._forms) >= _MAX_FORMS:
                self._forms.clear()
            compiled = self._forms[form] = _Compiled(module, self._library(module.source), positions)
        return compiled

    def _compile(self, source: bytes) -> Library:
        return compile_library(job_for(self._label, source), open_library)


def _form(graph: Graph, positions: dict[Node, int]) -> Hashable:
    def key(node: Node) -> Hashable:
        data = None if node.op in ("scalar", "array") else id(node.data) if node.op == "loops" else node.data
        return node.op, node.shape, node.dtype, data, *[positions[arg] for arg in node.args]

    inputs = [node and (node.shape, node.dtype) for node in graph.inputs]
    return *map(key, positions), *inputs, *[positions[node] for node in graph.outputs], *graph.overwrites.items()


def _binding(compiled: _Compiled, trace: Trace, inputs: int) -> Binding:
    (module, _, positions), graph = compiled, trace.graph
    places = {buffer: inputs + 1 + at for at, buffer in enumerate(module.extras)}

    def constant(data: Any) -> Any:
        return graph.nodes[positions[data]].data if isinstance(data, Node) else data

    def matrix(buffer: Buffer, shape: Sequence[int], order: Sequence[int] | None = None) -> Matrix:
        param = places.get(buffer) or buffer.data + (inputs + 1 + len(places) if buffer.kind == "output" else 0)
        return Matrix(param, buffer.dtype, shape, order)

    def product(step: MatMul) -> list[Matrix]:
        return [*(matrix(*operand) for operand in step.operands), matrix(step.result, step.shape)]

    return Binding(
        steps=[step if isinstance(step, str) else product(step) for step in module.steps],
        slots=b"".join([_pack(slot, constant(slot.data)) for slot in module.slots]) or bytes(8),
        extras=[opreg.TensorSpec(buffer.dtype, [buffer.size]) for buffer in module.extras],
        constants=[constant(buffer.data) for buffer in module.extras],
        outputs=trace.outputs,
        overwrites=graph.overwrites,
        updates=trace.updates,
        failures=module.failures,
        scratch_bytes=module.scratch_bytes,
    )


def _pack(slot: Expr, value: Any) -> bytes:
    return struct.pack("d", value) if slot.dtype.startswith("float") else struct.pack("Q", int(value) % 2**64)
