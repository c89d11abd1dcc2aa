"""From a graph to a kernel: schedule, emit, compile through the AOT backend, and bind the run-time values."""

import platform
import struct
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import opreg
from opreg_akg import threads
from opreg_akg.codegen.emit import ENTRY, OUT_OF_MEMORY, Module, emit
from opreg_akg.ir.graph import Graph, Node, describe
from opreg_akg.ir.loops import Buffer, MatMul
from opreg_akg.ir.scalar import Expr
from opreg_akg.schedule.fusion import schedule
from opreg_aot.abi import KERNEL, Tables, ffi
from opreg_aot.compiler import Job, compile_library
from opreg_aot.launcher import Entry, Launch, native_kernel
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
_MAX_FORMS = 256  # graphs remembered per implementation


def job_for(label: str, source: str) -> Job:
    return Job(label, generated={"kernel.c": source}, flags=_FLAGS, alternatives=_FASTER)


class _Compiled(NamedTuple):
    module: Module
    library: Library
    positions: dict[Node, int]  # in the graph that it was made from; a later graph of this form has its own constants


class Compiler:
    """For one implementation. Graphs that differ only in their constants skip all but the binding."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._forms: dict[Hashable, _Compiled] = {}
        self._library = lru_cache(_MAX_FORMS)(self._compile)

    def kernel(self, graph: Graph) -> opreg.Kernel:
        nodes = graph.nodes()
        positions = {node: at for at, node in enumerate(nodes)}
        form = _form(graph, positions)
        compiled = self._forms.get(form)
        if compiled is None:
            module = emit(schedule(graph), len(graph.inputs))
            if len(self._forms) >= _MAX_FORMS:
                self._forms.clear()
            compiled = self._forms[form] = _Compiled(module, self._library(module.source), positions)
        return _bind(compiled, graph, lambda node: nodes[compiled.positions[node]].data)

    def _compile(self, source: str) -> Library:
        library = compile_library(job_for(self._label, source), Library)
        threads.adopt(library.require("opreg_threads", library.path))
        return library


def _form(graph: Graph, positions: dict[Node, int]) -> Hashable:
    def key(node: Node) -> Hashable:
        data = None if node.op in ("scalar", "array") else id(node.data) if node.op == "loops" else node.data
        return node.op, node.shape, node.dtype, data, *[positions[arg] for arg in node.args]

    inputs = [node and (node.shape, node.dtype) for node in graph.inputs]
    return *map(key, positions), *inputs, *[positions[node] for node in graph.outputs], *graph.overwrites.items()


def _bind(compiled: _Compiled, graph: Graph, constant: Callable[[Node], Any]) -> opreg.Kernel:
    module, library, _ = compiled
    slots = b"".join(_pack(slot, constant(slot.data) if isinstance(slot.data, Node) else slot.data) for slot in module.slots)
    arrays = [np.frombuffer(slots or bytes(8), np.int64).copy()]
    arrays += [constant(buffer.data) if buffer.kind == "array" else None for buffer in module.extras]
    inputs = [node and opreg.TensorSpec(node.dtype, node.shape) for node in graph.inputs]
    outputs = [opreg.TensorSpec(node.dtype, node.shape) for node in graph.outputs]
    extras = [opreg.TensorSpec("int64", arrays[0].shape), *(opreg.TensorSpec(b.dtype, [b.size]) for b in module.extras)]
    tables = Tables([*inputs, *extras, *outputs])
    artifacts = {"graph.txt": describe(graph).encode(), "kernel.c": module.source.encode(), "kernel.so": library.image, "slots.bin": slots}

    def fail(status: int) -> Exception:
        return opreg.KernelError("out of memory" if status == OUT_OF_MEMORY else module.failures[status - OUT_OF_MEMORY - 1])

    def entry(name: str) -> Any:
        return ffi.cast(KERNEL, library.require(name, library.path))

    if module.steps == [ENTRY]:
        launch = Launch(inputs, outputs, graph.overwrites, tables, arrays, aligned=False)
        return native_kernel(Entry(entry(ENTRY), ffi.NULL, fail), launch, artifacts)
    steps = [entry(step) if isinstance(step, str) else step for step in module.steps]
    temporaries = [(at, b.size, opreg.numpy_dtype(b.dtype)) for at, b in enumerate(module.extras, len(inputs) + 2) if b.kind == "temporary"]
    places = {buffer: at for at, buffer in enumerate(module.extras, len(inputs) + 2)}

    def run_steps(count: int, params: Sequence[Any], *rest: Any) -> int:
        """Has the AOT signature, so the launcher serves it as it does a native kernel."""
        pointers = [None, *params]  # counted from 1
        for at, size, dtype in temporaries:
            pointers[at] = ffi.from_buffer(np.empty(size, dtype))

        def array(buffer: Buffer, shape: tuple[int, ...]) -> Any:
            at = places.get(buffer) or 1 + buffer.data + (count - len(outputs) if buffer.kind == "output" else 0)
            return np.ndarray(shape, buffer.dtype, ffi.buffer(pointers[at]))

        for step in steps:
            if isinstance(step, MatMul):
                a, b = (array(buffer, shape).transpose(order) for buffer, shape, order in step.operands)
                np.matmul(a, b, out=array(step.result, step.shape))
            elif status := step(count, pointers[1:], *rest):
                return int(status)
        return 0

    return native_kernel(Entry(run_steps, ffi.NULL, fail), Launch(inputs, outputs, graph.overwrites, tables, arrays, aligned=False), artifacts)


def _pack(slot: Expr, value: Any) -> bytes:
    return struct.pack("d", value) if slot.dtype.startswith("float") else struct.pack("Q", int(value) % 2**64)
