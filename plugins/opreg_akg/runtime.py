"""From a graph to a kernel: schedule, emit, compile through the AOT backend, and bind the run-time values."""

import platform
import struct
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

import opreg
from opreg_akg import threads
from opreg_akg.codegen.emit import ENTRY, Module, emit
from opreg_akg.ir.graph import Graph, Node, describe
from opreg_akg.ir.loops import Buffer, MatMul
from opreg_akg.ir.scalar import Expr
from opreg_akg.schedule.fusion import schedule
from opreg_akg.tracing.trace import Trace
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
_LARGEST_HEAP_BLOCK = 31 << 20  # glibc learns nothing from a block above 32 MiB
_MAX_FORMS = 256  # graphs remembered per implementation


def job_for(label: str, source: bytes) -> Job:
    return Job(label, generated={"kernel.c": source.decode()}, flags=_FLAGS, alternatives=_FASTER)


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
        graph = trace.graph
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
        return _bind(compiled, trace, inputs)

    def _compile(self, source: bytes) -> Library:
        library = compile_library(job_for(self._label, source), Library)
        threads.adopt(library.require("opreg_threads", library.path))
        return library


def _form(graph: Graph, positions: dict[Node, int]) -> Hashable:
    def key(node: Node) -> Hashable:
        data = None if node.op in ("scalar", "array") else id(node.data) if node.op == "loops" else node.data
        return node.op, node.shape, node.dtype, data, *[positions[arg] for arg in node.args]

    inputs = [node and (node.shape, node.dtype) for node in graph.inputs]
    return *map(key, positions), *inputs, *[positions[node] for node in graph.outputs], *graph.overwrites.items()


def _bind(compiled: _Compiled, trace: Trace, inputs: Sequence[Any]) -> opreg.Kernel:
    (module, library, positions), graph = compiled, trace.graph

    def constant(data: Any) -> Any:
        return graph.nodes[positions[data]].data if isinstance(data, Node) else data

    def fail(status: int) -> Exception:
        return opreg.KernelError(module.failures[status - 1])

    slots = b"".join([_pack(slot, constant(slot.data)) for slot in module.slots]) or bytes(8)
    extras = [opreg.TensorSpec(buffer.dtype, [buffer.size]) for buffer in module.extras]
    outputs = trace.outputs + [inputs[at] for at in trace.updates]
    opreg.check_fits_in_memory("the kernel", [*extras, opreg.TensorSpec("uint8", [module.scratch_bytes])])
    _keep_in_heap(module.scratch_bytes + sum(spec.nbytes or 0 for spec in (*outputs, *extras)))
    tables = Tables([*inputs, opreg.TensorSpec("int64", [len(slots) // 8]), *extras, *outputs])
    constants = [np.frombuffer(slots, np.int64).copy(), *(constant(buffer.data) for buffer in module.extras)]
    steps: list[Any] = [
        ffi.cast(KERNEL, library.find(step)) if isinstance(step, str) else step for step in module.steps
    ]
    entry = steps[0] if module.steps == [ENTRY] else _in_steps(steps, module.extras, len(inputs))
    artifacts = {
        "graph.txt": describe(graph).encode(),
        "kernel.c": module.source,
        "kernel.so": library.image,
        "slots.bin": slots,
    }
    launch = Launch(inputs, outputs, graph.overwrites, tables, constants, aligned=False)
    kernel = native_kernel(Entry(entry, ffi.NULL, fail), launch, artifacts)
    if not trace.updates:
        return kernel

    def run(*arrays: Any) -> Any:
        results = kernel.run(*arrays)
        return tuple(results[: len(trace.outputs)]) if trace.outputs else None

    return opreg.Kernel(run, artifacts, updates=trace.updates)


def _keep_in_heap(size: int) -> None:
    """glibc gives freed memory back to the system, to be faulted in again by the next call at ten times the
    kernel's cost, until it has seen one block of that size freed. This shows it one, and touches no page of it.
    """
    np.empty(min(size, _LARGEST_HEAP_BLOCK), np.uint8)


def _in_steps(steps: Sequence[Any], extras: Sequence[Buffer], inputs: int) -> Callable[..., int]:
    """Native steps with matrix products between them, as one function that has the AOT signature."""
    places = {buffer: inputs + 1 + at for at, buffer in enumerate(extras)}
    temporaries = [(at, b.size, opreg.numpy_dtype(b.dtype)) for b, at in places.items() if b.kind == "temporary"]

    def entry(count: int, params: Sequence[Any], *tables: Any) -> int:
        pointers = list(params)
        for at, size, dtype in temporaries:
            pointers[at] = ffi.from_buffer(np.empty(size, dtype))

        def array(buffer: Buffer, shape: tuple[int, ...]) -> Any:
            at = places.get(buffer) or buffer.data + (inputs + 1 + len(extras) if buffer.kind == "output" else 0)
            return np.ndarray(shape, buffer.dtype, ffi.buffer(pointers[at]))

        for step in steps:
            if isinstance(step, MatMul):
                a, b = (array(buffer, shape).transpose(order) for buffer, shape, order in step.operands)
                np.matmul(a, b, out=array(step.result, step.shape))
            elif status := step(count, pointers, *tables):
                return int(status)
        return 0

    return entry


def _pack(slot: Expr, value: Any) -> bytes:
    return struct.pack("d", value) if slot.dtype.startswith("float") else struct.pack("Q", int(value) % 2**64)
