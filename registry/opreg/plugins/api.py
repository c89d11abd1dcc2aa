"""The values that pass between opreg and its plugins."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Self

from attrs import field, frozen

from opreg.errors import KernelError
from opreg.model.definition import Impl, OpDef, Port
from opreg.model.ports import by_port, overwritten
from opreg.model.spec import signature_text

API_VERSION = 1


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(name.lower() for name in ([names] if isinstance(names, str) else names))


@frozen
class Option:
    """A key that a backend takes in an implementation."""

    type: str  # an attribute type; "function" for `file.py:name` or a callable; or "any"
    doc: str = ""
    required: bool = False
    default: Any = None
    # Gets the value and the definition's folder. Returns what the hooks see, or raises ValueError.
    resolve: Callable[[Any, Path], Any] | None = None


@frozen
class Backend:
    """What a backend says of itself."""

    name: str
    targets: tuple[str, ...] = field(default=("cpu",), converter=_names)
    rank: int = 10  # the higher is preferred: pyfunc has 0, aot 30
    options: Mapping[str, Option] | None = None  # None: any keys, unchecked
    api_version: int = API_VERSION
    unavailable: str | None = None  # why it cannot run on this machine
    doc: str = ""
    emulated: bool = False  # its kernels run on the host, in place of the target's device
    is_reference: bool = False  # `opreg test` holds other backends to this one, unless an op marks its own
    compiles_per_shape: bool = False  # so `opreg test` draws fewer shapes
    drops_outputs: bool = False  # its requests leave out the optional outputs that the caller does not want
    # Gets the caller's inputs, then a row's inputs and outputs. Of rows that cost the same, the highest wins.
    score_row: Callable[..., tuple[int, ...]] | None = None
    # Runs a Python file, and gives the definitions that it declares. Only `opreg convert --run` calls it.
    read_code: Callable[[Path], list[dict[str, Any]]] | None = None
    # Gives one of its binary artifacts as text, or raises ValueError. `opreg decode` calls it.
    decode: Callable[[bytes], str] | None = None


@frozen
class Pack:
    """A file or folder of definitions that a package installs."""

    namespace: str
    path: Path = field(converter=Path)


@frozen
class Request:
    """What a backend's hook is asked about."""

    op: OpDef
    impl: Impl
    options: Mapping[str, Any]
    inputs: tuple[Any, ...]  # a TensorSpec per tensor, or None for an absent one
    outputs: tuple[Any, ...]  # a TensorSpec per tensor; before the build hook, None where the dtype is not known yet
    attrs: Mapping[str, Any]
    target: str
    input_ports: tuple[Port, ...]  # a port per tensor: a variadic port is repeated
    output_ports: tuple[Port, ...]
    memo: dict[str, Any]  # the backend's own, for this implementation, until its op is loaded again

    @property
    def is_static(self) -> bool:
        """Whether the inputs' sizes, and the values that the rule reads, are known. `op.build` may leave some open."""
        read = self.op.signature.value_inputs
        return all(
            spec is None or (spec.is_static and (spec.value is not None or port.name not in read))
            for spec, port in zip(self.inputs, self.input_ports, strict=True)
        )

    @property
    def signature(self) -> str:
        """The inputs' specs and the attributes, as text."""
        return signature_text(self.inputs, self.attrs)

    @property
    def overwritten(self) -> dict[int, int]:
        """For each in-place output, the position of the input that it overwrites."""
        return overwritten(self.input_ports, self.output_ports)

    def bind(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A user's function as one of the tensors alone, called as the manual says of pyfunc."""
        keywords, ports = dict(self.attrs), self.op.outputs
        last = ports[-1] if ports else None
        takes_count = last and (last.variadic or last.optional) and "count" not in keywords
        if takes_count and "count" in inspect.signature(function).parameters:
            keywords["count"] = sum(port.variadic or not ports[-1].variadic for port in self.output_ports)
        bound = partial(function, **keywords) if keywords else function
        if last and not last.variadic and 0 < len(self.outputs) < len(ports):
            bound = partial(_first_results, bound, len(self.outputs))
        if sum(port.variadic for port in self.op.inputs) < 2:
            return bound
        # A flat run of tensors would not tell several variadic ports apart, so each is passed as a list.
        return lambda *xs: bound(*by_port(self.op.inputs, self.input_ports, xs, list))


def _first_results(function: Callable[..., Any], count: int, *inputs: Any) -> Any:
    results = function(*inputs)
    if not isinstance(results, tuple | list) or not results:
        return results
    return results[0] if count == 1 else results[:count]


@frozen
class Refusal:
    """A reason from `opreg_check_supported` with a code of its own. Plain text has the code "unsupported"."""

    code: str
    reason: str


@frozen
class Saved:
    """An implementation as a bundle holds it."""

    options: Mapping[str, Any]  # plain data, in which a file has the name that `keep` gave
    keeps_to_level: bool = True  # if its code may need more than the CPU level asked for, only a like CPU runs it


@frozen
class Kernel:
    """A built implementation. `run` takes an array per input, and returns one array or a tuple of them."""

    run: Callable[..., Any]
    artifacts: Mapping[str, bytes] = field(factory=dict)
    # Takes the inputs, then dense arrays to write the outputs into. With it, `out=` needs no copy.
    fill: Callable[..., Any] | None = None
    # A promise that `run` allocates its outputs from `request.outputs`, which spares checking them.
    exact: bool = False
    # Positions of inputs that `run` writes into, besides those that in-place outputs overwrite. They come row-major.
    updates: tuple[int, ...] = ()
    # For a kernel on a device: takes the addresses of the inputs (0 for an absent one) and outputs, and a stream.
    launch: Callable[[Sequence[int], int], None] | None = None
    # What `opreg_aot.record` needs to let a framework launch the kernel with no Python in between.
    native: Any = field(default=None, eq=False, repr=False)
    # Why `run` only raises, for a kernel that is built for its artifacts alone. Tests and benchmarks then skip it.
    cannot_run: str | None = None

    @classmethod
    def unrunnable(cls, reason: str, artifacts: Mapping[str, bytes], **fields: Any) -> Self:
        """One that is built for its artifacts alone. A call raises KernelError with the reason."""

        def run(*_inputs: Any) -> NoReturn:
            raise KernelError(reason)

        return cls(run, artifacts, cannot_run=reason, **fields)

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return self.run(*inputs, **keywords)
