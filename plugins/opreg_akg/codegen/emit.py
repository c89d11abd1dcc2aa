"""Prints a program as C. Every size, stride and constant is a slot that is filled at run time, so the text
depends only on the form of the program, and one library serves all shapes and attributes of that form.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import opreg
from opreg_akg.codegen.operators import C_TYPES, cast_code, literal_code, operator_code
from opreg_akg.ir.loops import TILE, Assign, Buffer, Convert, Fail, For, If, Let, MatMul, Program, Stage, Statement
from opreg_akg.ir.scalar import Expr, param
from opreg_akg.schedule.lanes import LANES

ENTRY = "Kernel"

_AOT_PARAMETERS = (
    "int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, void *extra"
)
_WORK_PER_THREAD = 200_000  # scalar operations; less than that takes about as long as waking a thread
_WORK_PER_THREAD_BESIDE_BLAS = 30_000_000  # its threads and OpenMP's each spin for a while, in each other's way


class Module(NamedTuple):
    """Each entry has the AOT signature. Its params are the inputs, the slots, `extras`, then the outputs."""

    source: bytes
    steps: list[str | MatMul]  # an entry's name, or a product for BLAS
    slots: list[Expr]
    extras: list[Buffer]  # the constant arrays; and if there are several steps, the temporaries
    failures: list[str]  # by status, from 1
    scratch_bytes: int  # that it allocates itself


def emit(program: Program, inputs: int) -> Module:
    return _Emitter(program, inputs).module()


@cache
def _prelude() -> str:
    return f"#define TILE {TILE}\n" + Path(__file__).with_name("prelude.h").read_text()


def _bytes(buffer: Buffer) -> int:
    """Rounded up to a cache line."""
    return -(-buffer.size * _itemsize(buffer) // 64) * 64


def _itemsize(buffer: Buffer) -> int:
    return 2 if buffer.dtype == "bfloat16" else opreg.numpy_dtype(buffer.dtype).itemsize


class _Emitter:
    def __init__(self, program: Program, inputs: int) -> None:
        self._program, self._inputs = program, inputs
        self._has_blas = any(isinstance(step, MatMul) for step in program.steps)
        self._slots: list[Expr] = []
        self._buffers: dict[Buffer, int] = {}
        self._failures = ["out of memory"]
        self._declarations: dict[str, None] = {}
        self._names: dict[Expr | Buffer, str] = {}  # within one stage
        self._heap: list[Buffer] = []
        self._head: list[str] = []

    def module(self) -> Module:
        functions: list[str] = []
        steps: list[str | MatMul] = []
        entries: dict[str, list[str]] = {}
        for is_blas, run in itertools.groupby(
            self._program.steps or [Stage([])], lambda step: isinstance(step, MatMul)
        ):
            if not is_blas:
                steps.append(name := ENTRY + (str(len(entries) + 1) if entries else ""))
                entries[name] = []
            for step in run:
                if isinstance(step, MatMul):
                    steps.append(step)
                    for buffer in (step.result, *(operand[0] for operand in step.operands)):
                        self._buffers.setdefault(buffer, len(self._buffers))
                else:
                    entries[name].append(self._call(f"stage{len(functions)}", step))
                    functions.append(self._stage(f"stage{len(functions)}", step))
        passed = ("array", "temporary") if self._has_blas else ("array",)
        extras = [buffer for buffer in self._buffers if buffer.kind in passed]
        functions += [self._entry(name, calls, extras) for name, calls in entries.items()]
        source = "\n".join([_prelude(), "// ---- This kernel", "", *self._declarations, "", *functions])
        scratch = sum(_bytes(buffer) for buffer in self._buffers if buffer.kind == "temporary" and not self._has_blas)
        return Module(source.encode(), steps, self._slots, extras, self._failures, scratch)

    def _slot(self, value: Expr | int) -> str:
        expr = value if isinstance(value, Expr) else param(value)
        self._slots.append(expr)
        return f"slots[{len(self._slots) - 1}].{'f' if expr.dtype.startswith('float') else 'i'}"

    def _call(self, name: str, stage: Stage) -> str:
        if not stage.work:
            return f"{name}(buffers, slots, 0, 1)"
        useful = min(stage.tasks, stage.work // (_WORK_PER_THREAD_BESIDE_BLAS if self._has_blas else _WORK_PER_THREAD))
        return f"share({name}, buffers, slots, {self._slot(stage.tasks)}, {self._slot(useful)})"

    def _entry(self, name: str, calls: Sequence[str], extras: Sequence[Buffer]) -> str:
        lines = [f"const Slot *slots = params[{self._inputs}];"]
        own = [buffer for buffer in self._buffers if buffer.kind == "temporary" and buffer not in extras]
        offsets = dict(zip(own, itertools.accumulate(map(_bytes, own), initial=0), strict=False))
        lines += self._allocate(own)
        places = []
        for buffer in self._buffers:
            if buffer in offsets:
                places.append(f"aligned(memory) + {self._slot(offsets[buffer])}")
            elif buffer.kind == "input":
                places.append(f"params[{buffer.data}]")
            else:
                at = len(extras) + buffer.data if buffer.kind == "output" else extras.index(buffer)
                places.append(f"params[{self._inputs + 1 + at}]")
        lines += [f"void *buffers[] = {{{', '.join(places) or 0}}};", "int status = 0;"]
        lines += [f"if (!status) status = {call};" for call in calls]
        lines += [*(["__builtin_free(memory);"] if own else []), "return status;"]
        return _function(f"int {name}({_AOT_PARAMETERS})", lines)

    def _allocate(self, buffers: Sequence[Buffer]) -> list[str]:
        if not buffers:
            return []
        return [f"char *memory = allocate({self._slot(sum(map(_bytes, buffers)))});", "if (!memory) return 1;"]

    def _stage(self, name: str, stage: Stage) -> str:
        self._names, self._heap, self._head = {}, [], []
        body = list(self._block(stage.body))
        tail = ["__builtin_free(memory);"] if self._heap else []
        heap = self._allocate(self._heap)
        for buffer, offset in zip(self._heap, itertools.accumulate(map(_bytes, self._heap), initial=0), strict=False):
            heap.append(
                f"{C_TYPES[buffer.dtype]} *{self._names[buffer]} = (void *)(aligned(memory) + {self._slot(offset)});"
            )
        signature = f"static int {name}(void **buffers, const Slot *slots, int64_t first, int64_t last)"
        return _function(signature, [*self._head, *heap, *body, *tail, "return 0;"])

    def _block(self, statements: Sequence[Statement]) -> Iterator[str]:
        for statement in statements:
            match statement:
                case Let(variable, value):
                    yield f"{C_TYPES[variable.dtype]} {self._code(variable)} = {self._code(value)};"
                case Assign(target, value):
                    yield f"{self._place(target)} = {self._code(value)};"
                case For(variable, start, stop, body, step, simd):
                    counter, test = self._code(variable), "<" if step > 0 else ">"
                    yield from ["ALL_LANES" if stop.is_literal(LANES) else "#pragma omp simd"] * simd
                    advance = f"++{counter}" if step == 1 else f"{counter} += {step}"
                    first, last = self._code(start), self._code(stop)
                    yield f"for (int64_t {counter} = {first}; {counter} {test} {last}; {advance}) {{"
                    yield from (*_indent(self._block(body)), "}")
                case If(condition, then, otherwise):
                    yield from (f"if ({self._code(condition)}) {{", *_indent(self._block(then)))
                    yield from ("} else {", *_indent(self._block(otherwise)), "}") if otherwise else ("}",)
                case Fail(message):
                    self._failures.append(message)
                    yield f"return {len(self._failures)};"
                case Convert(target, source, length):
                    places = f"&{self._place(target)}, &{self._place(source)}"
                    yield f"all_to_{target.dtype}({places}, {self._code(length)});"
                case _:
                    tile, whole, *numbers = statement
                    self._declarations[f"TRANSPOSE({8 * _itemsize(tile)})"] = None
                    buffers = f"{self._buffer(tile)}, {self._buffer(whole)}"
                    yield f"transpose{8 * _itemsize(tile)}({buffers} + {', '.join(map(self._code, numbers))});"

    def _buffer(self, buffer: Buffer) -> str:
        buffer = self._program.aliases.get(buffer, buffer)
        if buffer not in self._names:
            hint = f"{buffer.kind}{buffer.data}_" if buffer.kind in ("input", "output") else buffer.kind
            name, c_type = f"{hint}{len(self._names)}", C_TYPES[buffer.dtype]
            self._names[buffer] = name
            if buffer.kind == "stack":
                self._head.append(f"_Alignas(64) {c_type} {name}[{buffer.size}];")
            elif buffer.kind == "heap":
                self._heap.append(buffer)
            else:
                self._head.append(
                    f"{c_type} *{name} = buffers[{self._buffers.setdefault(buffer, len(self._buffers))}];"
                )
        return self._names[buffer]

    def _place(self, target: Expr) -> str:
        return (
            f"{self._buffer(target.data)}[{self._code(target.args[0])}]" if target.op == "load" else self._code(target)
        )

    def _code(self, expr: Expr) -> str:
        match expr.op:
            case "first" | "last":
                return expr.op
            case "literal":
                return literal_code(expr.data, expr.dtype)
            case "load":
                return f"({self._place(expr)} != 0)" if expr.dtype == "bool" else self._place(expr)
            case "variable":
                return self._names.setdefault(expr, f"{expr.data}{len(self._names)}")
            case "param":
                if expr not in self._names:
                    self._names[expr] = f"p{len(self._names)}"
                    self._head.append(f"const {C_TYPES[expr.dtype]} {self._names[expr]} = {self._slot(expr)};")
                return self._names[expr]
            case "cast":
                return cast_code(expr.args[0].dtype, expr.dtype, self._code(expr.args[0]))
            case "fold":
                operands = [*map(self._buffer, expr.data[1:]), self._code(expr.args[0])]
                return f"{self._fold(expr.data[0], expr.dtype)}({', '.join(operands)})"
        return operator_code(expr.op, expr.args[-1].dtype, list(map(self._code, expr.args)), self._declarations)

    def _fold(self, operator: str, dtype: str) -> str:
        """A function that reduces the lanes to one value, half onto half, along with `count` more values."""

        def take(total: str, value: str, width: int = 1) -> str:
            # On scalars, gcc makes float32's extremes a branch on the data. float64's have the same results.
            own = "float64" if width < 4 and dtype == "float32" and operator in ("maximum", "minimum") else dtype
            return f"{total} = {operator_code(operator, own, [total, value], self._declarations)};"

        def onto_lanes(width: int, value: str) -> list[str]:
            return ["#pragma omp simd"] * (width > 2) + [
                f"for (int i = 0; i < {width}; ++i) {take('lanes[i]', value, width)}"
            ]

        lines, width = ["for (; count >= 8; count -= 8, rest += 8) {", *_indent(onto_lanes(8, "rest[i]")), "}"], LANES
        while width := width // 2:
            lines += onto_lanes(width, f"lanes[i + {width}]")
        name, c_type = f"fold_{operator}_{dtype}", C_TYPES[dtype]
        lines += [f"{c_type} total = lanes[0];", f"for (int i = 0; i < count; ++i) {take('total', 'rest[i]')}"]
        signature = f"INLINE {c_type} {name}({c_type} *lanes, const {c_type} *rest, int64_t count)"
        self._declarations[_function(signature, [*lines, "return total;"])] = None
        return name


def _indent(lines: Iterable[str]) -> list[str]:
    return [line if line.startswith("#") else f"  {line}" for line in lines]


def _function(signature: str, lines: Sequence[str]) -> str:
    return "\n".join([f"{signature} {{", *_indent(lines), "}", ""])
