"""What differs between the generations of the protocol. Nothing on the wire says which one a message is of."""

from collections.abc import Mapping

from attrs import evolve, frozen


class Unsupported(Exception):
    """The protocol cannot say this. The text is the reason for refusing."""


@frozen
class Generation:
    name: str
    dtypes: Mapping[str, int]
    op_names: Mapping[str, str]
    symbols: Mapping[str, str]  # of the ops whose function has another name
    attr_names: Mapping[str, str]
    attr_types: frozenset[str]
    int_bits: int  # of an int attribute, and of a tensor's size in bytes
    has_ext_info: bool  # in the head of the launch block
    is_current: bool  # it has `data_size`, a numeric `data_format`, and the NodeDef's length in the block

    def dtype_number(self, dtype: str) -> int:
        if dtype not in self.dtypes:
            raise Unsupported(f"the {self.name} generation has no dtype {dtype}")
        return self.dtypes[dtype]

    def dtype_name(self, number: int) -> str | None:
        return next((name for name, own in self.dtypes.items() if own == number), None)

    def holds(self, number: int) -> bool:
        return -(1 << self.int_bits - 1) <= number < 1 << self.int_bits - 1


_OLD_DTYPES = {
    "string": 0,  # as UNKNOWN
    "bool": 1,
    "int8": 2,
    "uint8": 3,
    "int16": 4,
    "uint16": 5,
    "int32": 6,
    "uint32": 7,
    "int64": 8,
    "uint64": 9,
    "float16": 10,
    "float32": 11,
    "float64": 12,
}
_NEW_DTYPES = {
    "float32": 0,
    "float16": 1,
    "int8": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 6,
    "uint16": 7,
    "uint32": 8,
    "int64": 9,
    "uint64": 10,
    "float64": 11,
    "bool": 12,
    "string": 13,
    "complex64": 16,
    "complex128": 17,
    "qint8": 18,
    "qint16": 19,
    "qint32": 20,
    "quint8": 21,
    "quint16": 22,
    "resource": 23,
    "bfloat16": 27,
    "complex32": 33,
}
FORMATS = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "HWCN": 16,
    "NDHWC": 27,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
}

OPS_WITHOUT_ATTRS = frozenset({"Print"})
OPS_WITH_FORMATS = frozenset({"TransData"})

_OLD_OP_NAMES = {"InitDataSetQueue": "InitData"}
_NEW_OP_NAMES = _OLD_OP_NAMES | {
    "ACos": "Acos",
    "AdaptiveAvgPool2DGradV1": "AdaptiveAvgPool2dGrad",
    "AdaptiveAvgPool2DV1": "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3D": "AdaptiveAvgPool3d",
    "AdaptiveAvgPool3DGrad": "AdaptiveAvgPool3dGrad",
    "AdaptiveMaxPool2DGrad": "AdaptiveMaxPool2dGrad",
    "AdaptiveMaxPool3D": "AdaptiveMaxPool3d",
    "AdaptiveMaxPool3DGrad": "AdaptiveMaxPool3dGrad",
    "Argmax": "ArgMax",
    "Argmin": "ArgMin",
    "AvgPoolGradV1": "AvgPoolGrad",
    "AvgPoolV1": "AvgPool",
    "ChannelShuffle": "ShuffleChannel",
    "Col2Im": "Col2im",
    "ConcatOffsetV1": "ConcatOffset",
    "CumProd": "Cumprod",
    "CumSum": "Cumsum",
    "Fmax": "Maximum",
    "Fmin": "Minimum",
    "Gather": "GatherV2",
    "GLU": "Glu",
    "Histogram": "HistogramD",
    "HSigmoid": "HardSigmoid",
    "HSigmoidGrad": "HardSigmoidGrad",
    "Im2Col": "Im2col",
    "KLDivLoss": "KLDiv",
    "KLDivLossGrad": "KlDivLossGrad",
    "MaxPoolGradV1": "MaxPoolGrad",
    "MaxPoolV1": "MaxPool",
    "NonZero": "Where",
    "RandpermV2": "StatelessRandperm",
    "RangeV2": "Range",
    "ReLUV3": "Relu",
    "SampleDistortedBoundingBoxV2": "SampleDistortedBoundingBoxExt2",
    "SmoothL1Loss": "SmoothL1LossV2",
    "SmoothL1LossGrad": "SmoothL1LossGradV2",
    "SparseSoftmaxCrossEntropyWithLogitsV2": "SparseSoftmaxCrossEntropyWithLogits",
    "SparseToDenseV2": "SparseToDense",
    "Stack": "Pack",
    "StridedSliceV2": "StridedSlice",
    "StridedSliceV2Grad": "StridedSliceGrad",
    "TensorScatterElements": "ScatterElements",
    "Unstack": "Unpack",
    "UpsampleNearest3D": "UpsampleNearest3d",
    "UpsampleNearest3DGrad": "UpsampleNearest3dGrad",
    "UpsampleTrilinear3D": "UpsampleTrilinear3d",
    "UpsampleTrilinear3DGrad": "UpsampleTrilinear3dGrad",
}
_OLD_ATTR_NAMES = {"queue_name": "channel_name", "shared_name": "channel_name", "Seed0": "seed", "Seed1": "seed2"}
_OLD_ATTR_TYPES = frozenset({"int", "str", "bool", "float", "list[int]"})

EARLY = Generation(
    "early",
    _OLD_DTYPES,
    _OLD_OP_NAMES,
    _OLD_OP_NAMES,
    _OLD_ATTR_NAMES,
    _OLD_ATTR_TYPES,
    32,
    has_ext_info=False,
    is_current=False,
)
MIDDLE = evolve(EARLY, name="middle", symbols=_OLD_OP_NAMES | {"TopK": "TopKV2"}, has_ext_info=True)
CURRENT = Generation(
    "current",
    _NEW_DTYPES,
    _NEW_OP_NAMES,
    _OLD_OP_NAMES | {"Stack": "Pack"},
    _OLD_ATTR_NAMES | {"format": "data_format"},
    _OLD_ATTR_TYPES | {"dtype", "list[float]", "list[str]", "list[bool]", "list[dtype]", "list[list[int]]"},
    64,
    has_ext_info=True,
    is_current=True,
)
GENERATIONS = {generation.name: generation for generation in (CURRENT, MIDDLE, EARLY)}
