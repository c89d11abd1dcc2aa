"""An `ops.Custom` whose inference and registration come from specs."""

import uuid
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from mindspore import ops
from mindspore.common.dtype import TensorType

import opreg
from opreg_aot.record import Record
from opreg_mindspore import native
from opreg_mindspore.tensors import mindspore_dtype

Specs = Sequence[opreg.TensorSpec]


class Ports(NamedTuple):
    """What the registration info lists."""

    inputs: Sequence[tuple[str, str]]  # a name, and "required", "optional" or "dynamic"
    outputs: Sequence[tuple[str, str]]
    rows: Sequence[Sequence[str]]  # a dtype per port

    @staticmethod
    def of(inputs: Specs, outputs: Specs) -> "Ports":
        return Ports(
            [(f"x{at}", "required") for at in range(len(inputs))],
            [(f"y{at}", "required") for at in range(len(outputs))],
            [[spec.dtype for spec in (*inputs, *outputs)]],
        )


class Primitive(ops.Custom):  # type: ignore[misc]
    """Of type "aot" if it has `record`, which gives the launch for some inputs; else it calls `run` on NumPy arrays."""

    def __init__(
        self,
        label: str,
        ports: Ports,
        infer: Callable[[Specs], Specs],
        bprop: Callable[..., Any],
        run: Callable[..., Sequence[Any]] | None = None,
        record: Callable[[Specs], Record] | None = None,
    ) -> None:
        # MindSpore tells primitives, and their registrations, apart by name. This one is unique across processes too.
        key = "".join(c if c.isascii() and c.isalnum() else "_" for c in label) + "_" + uuid.uuid4().hex[:12]

        def function(*arrays: Any) -> Any:
            return opreg.bridging.as_result(run(*arrays))  # type: ignore[misc]

        function.__name__ = key
        func = native.launcher() if record else function
        ops.Custom.attr_dict.pop(func, None)  # else all that share the launcher get the first one's input names
        kind = "aot" if record else "pyfunc"
        super().__init__(func, self._out_shape, self._out_dtype, kind, bprop, _reg_info(key, ports))
        self.add_prim_attr("opreg_key", key)
        self.add_prim_attr("inputs_num", len(ports.inputs))
        self._label, self._infer, self._record = label, infer, record
        self._dtypes = ports.rows[0][: len(ports.inputs)] if ports.rows else ()

    def __infer__(self, *arguments: Any) -> dict[str, Any]:
        """Unlike Custom's own, it has dtypes and shapes together, and lets a scalar keep its shape."""
        inputs = [opreg.TensorSpec(x["dtype"].element_type(), x["shape"]) for x in arguments]
        outputs = self._infer(inputs)
        if unknown := [spec for spec in outputs if not spec.is_static]:
            raise opreg.InferError(f"{self._label} gives {unknown[0]}, but a primitive needs every size")
        if self._record:
            native.register(self.opreg_key, [*inputs, *outputs], self._record(inputs))
        shapes: Any = [list(spec.shape or ()) for spec in outputs]
        dtypes = [TensorType(mindspore_dtype(spec.dtype)) for spec in outputs]
        return {"shape": opreg.bridging.as_result(shapes), "dtype": opreg.bridging.as_result(dtypes), "value": None}

    def __deepcopy__(self, _memo: Any) -> "Primitive":
        """It has no state, so copies of a Cell can share it."""
        return self

    def _out_shape(self, *shapes: Any) -> Any:
        dtypes = chain(self._dtypes, repeat(self._dtypes[-1])) if self._dtypes else ()  # the last may be variadic
        found: Any = [spec.shape for spec in self._infer(list(map(opreg.TensorSpec, dtypes, shapes)))]
        return opreg.bridging.as_result(found)

    def _out_dtype(self, *dtypes: Any) -> Any:
        inputs = [opreg.TensorSpec(own.element_type() if isinstance(own, TensorType) else own, None) for own in dtypes]
        return opreg.bridging.as_result([mindspore_dtype(spec.dtype) for spec in self._infer(inputs)])


def _reg_info(name: str, ports: Ports) -> Any:
    info = ops.CustomRegOp(name)
    for at, port in enumerate(ports.inputs):
        info.input(at, *port)
    for at, port in enumerate(ports.outputs):
        info.output(at, *port)
    for row in ports.rows:
        info.dtype_format(*((dtype, "DefaultFormat") for dtype in row))
    return info.target("CPU").get_op_info()
