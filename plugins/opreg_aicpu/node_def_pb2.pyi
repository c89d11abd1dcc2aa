from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AttrValue(_message.Message):
    __slots__ = ["array", "b", "f", "i", "list_list_int", "s", "shape", "tensor", "type"]
    class ArrayValue(_message.Message):
        __slots__ = ["b", "f", "i", "s", "shape", "tensor", "type"]
        B_FIELD_NUMBER: _ClassVar[int]
        F_FIELD_NUMBER: _ClassVar[int]
        I_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        S_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        b: _containers.RepeatedScalarFieldContainer[bool]
        f: _containers.RepeatedScalarFieldContainer[float]
        i: _containers.RepeatedScalarFieldContainer[int]
        s: _containers.RepeatedScalarFieldContainer[bytes]
        shape: _containers.RepeatedCompositeFieldContainer[TensorShape]
        tensor: _containers.RepeatedCompositeFieldContainer[Tensor]
        type: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, s: _Optional[_Iterable[bytes]] = ..., i: _Optional[_Iterable[int]] = ..., f: _Optional[_Iterable[float]] = ..., b: _Optional[_Iterable[bool]] = ..., type: _Optional[_Iterable[int]] = ..., shape: _Optional[_Iterable[_Union[TensorShape, _Mapping]]] = ..., tensor: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ...) -> None: ...
    class ListListInt(_message.Message):
        __slots__ = ["list_list_i"]
        class ListInt(_message.Message):
            __slots__ = ["list_i"]
            LIST_I_FIELD_NUMBER: _ClassVar[int]
            list_i: _containers.RepeatedScalarFieldContainer[int]
            def __init__(self, list_i: _Optional[_Iterable[int]] = ...) -> None: ...
        LIST_LIST_I_FIELD_NUMBER: _ClassVar[int]
        list_list_i: _containers.RepeatedCompositeFieldContainer[AttrValue.ListListInt.ListInt]
        def __init__(self, list_list_i: _Optional[_Iterable[_Union[AttrValue.ListListInt.ListInt, _Mapping]]] = ...) -> None: ...
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    F_FIELD_NUMBER: _ClassVar[int]
    I_FIELD_NUMBER: _ClassVar[int]
    LIST_LIST_INT_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    S_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    array: AttrValue.ArrayValue
    b: bool
    f: float
    i: int
    list_list_int: AttrValue.ListListInt
    s: bytes
    shape: TensorShape
    tensor: Tensor
    type: int
    def __init__(self, array: _Optional[_Union[AttrValue.ArrayValue, _Mapping]] = ..., s: _Optional[bytes] = ..., i: _Optional[int] = ..., f: _Optional[float] = ..., b: bool = ..., type: _Optional[int] = ..., shape: _Optional[_Union[TensorShape, _Mapping]] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., list_list_int: _Optional[_Union[AttrValue.ListListInt, _Mapping]] = ...) -> None: ...

class DynamicIdx(_message.Message):
    __slots__ = ["idx", "num"]
    IDX_FIELD_NUMBER: _ClassVar[int]
    NUM_FIELD_NUMBER: _ClassVar[int]
    idx: int
    num: int
    def __init__(self, idx: _Optional[int] = ..., num: _Optional[int] = ...) -> None: ...

class NodeDef(_message.Message):
    __slots__ = ["attrs", "dym_inputs", "dym_outputs", "inputs", "op", "outputs"]
    class AttrsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: AttrValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[AttrValue, _Mapping]] = ...) -> None: ...
    class DymInputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: DynamicIdx
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[DynamicIdx, _Mapping]] = ...) -> None: ...
    class DymOutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: DynamicIdx
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[DynamicIdx, _Mapping]] = ...) -> None: ...
    ATTRS_FIELD_NUMBER: _ClassVar[int]
    DYM_INPUTS_FIELD_NUMBER: _ClassVar[int]
    DYM_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    attrs: _containers.MessageMap[str, AttrValue]
    dym_inputs: _containers.MessageMap[str, DynamicIdx]
    dym_outputs: _containers.MessageMap[str, DynamicIdx]
    inputs: _containers.RepeatedCompositeFieldContainer[Tensor]
    op: str
    outputs: _containers.RepeatedCompositeFieldContainer[Tensor]
    def __init__(self, op: _Optional[str] = ..., attrs: _Optional[_Mapping[str, AttrValue]] = ..., inputs: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., dym_inputs: _Optional[_Mapping[str, DynamicIdx]] = ..., dym_outputs: _Optional[_Mapping[str, DynamicIdx]] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["data_ptr", "data_size", "mem_device", "name", "tensor_shape", "tensor_type"]
    DATA_PTR_FIELD_NUMBER: _ClassVar[int]
    DATA_SIZE_FIELD_NUMBER: _ClassVar[int]
    MEM_DEVICE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TENSOR_SHAPE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_TYPE_FIELD_NUMBER: _ClassVar[int]
    data_ptr: int
    data_size: int
    mem_device: str
    name: str
    tensor_shape: TensorShape
    tensor_type: int
    def __init__(self, tensor_shape: _Optional[_Union[TensorShape, _Mapping]] = ..., tensor_type: _Optional[int] = ..., mem_device: _Optional[str] = ..., name: _Optional[str] = ..., data_ptr: _Optional[int] = ..., data_size: _Optional[int] = ...) -> None: ...

class TensorShape(_message.Message):
    __slots__ = ["data_format", "dim", "unknown_rank"]
    class Dim(_message.Message):
        __slots__ = ["size"]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        size: int
        def __init__(self, size: _Optional[int] = ...) -> None: ...
    DATA_FORMAT_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_RANK_FIELD_NUMBER: _ClassVar[int]
    data_format: int
    dim: _containers.RepeatedCompositeFieldContainer[TensorShape.Dim]
    unknown_rank: bool
    def __init__(self, dim: _Optional[_Iterable[_Union[TensorShape.Dim, _Mapping]]] = ..., unknown_rank: bool = ..., data_format: _Optional[int] = ...) -> None: ...
