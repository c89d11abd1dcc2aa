"""The library and the function that a device would call. The lists are one snapshot of MindSpore 2.x."""

from typing import NamedTuple

import opreg

_DISPATCHER = "RunCpuKernel"  # it goes by the NodeDef's `op`
_MINDSPORE_LIBRARY, _CANN_LIBRARY = "libaicpu_kernels.so", "libcpu_kernels.so"

_IN_CANN = """
    ACos Acosh Addcdiv Addcmul Asin Asinh Atanh Betainc CheckNumerics CompareAndBitpack ConjugateTranspose Cosh Cross
    CumSum Div DynamicStitch Equal Expand FloorDiv Gather GridSampler2D GridSampler2DGrad GridSampler3D
    GridSampler3DGrad Identity IsInf IsNan LinSpace Log1p LogMatrixDeterminant MaskedSelect MaskedSelectGrad
    MatrixDiagPartV3 MatrixDiagV3 Neg NonZero NotEqual OnesLike ResizeBilinear ResizeBilinearGrad RightShift Round Rsqrt
    ScatterNdMax ScatterNdMin SearchSorted Sign SparseSegmentMeanGrad Square SquaredDifference StatelessDropOutGenMask
    Sub Tan TanhGrad TensorScatterElements TopK Tril Triu UniqueConsecutive ZerosLike Zeta
"""
_DISPATCHED = """
    CacheSwapTable Dropout2D Dropout3D GetNext InitData NonMaxSuppressionV3 PadAndShift Print SubAndFilter UpdateCache
"""
_CUSTOM_BY_NAME = """
    ConcatOffset DropoutGenMask EnvironCreate EnvironDestroyAll EnvironGet EnvironSet FSEDecode GatherDGradV2
    PriorityReplayBufferCreate PriorityReplayBufferDestroy PriorityReplayBufferPush PriorityReplayBufferSample
    PriorityReplayBufferUpdate QuantDTypeCast RandomChoiceWithMask RandomShuffle Range ReservoirReplayBufferCreate
    ReservoirReplayBufferDestroy ReservoirReplayBufferPush ReservoirReplayBufferSample SliceGrad
"""
_DISPATCHING = dict.fromkeys(_IN_CANN.split(), _CANN_LIBRARY) | dict.fromkeys(_DISPATCHED.split(), _MINDSPORE_LIBRARY)


class Entry(NamedTuple):
    library: str
    symbol: str


def entry_of(request: opreg.Request) -> Entry:
    """What the implementation's facts say, as those of a CANN section do; otherwise MindSpore's choice."""
    library, symbol = _choice(request)
    facts = request.impl.facts
    return Entry(str(facts.get("kernel_so", library)), str(facts.get("function_name", symbol)))


def _choice(request: opreg.Request) -> tuple[str, str]:
    generation, name = request.options["generation"], request.options["op_name"] or request.op.name
    name = generation.symbols.get(name, name)
    if not generation.is_current:
        return _MINDSPORE_LIBRARY, name
    if custom := request.attrs.get("cust_aicpu"):
        return f"lib{custom}.so", name if name in _CUSTOM_BY_NAME.split() else _DISPATCHER
    if name == "TransData" and isinstance(groups := request.attrs.get("groups"), int) and groups > 1:
        return _CANN_LIBRARY, _DISPATCHER
    return (_DISPATCHING[name], _DISPATCHER) if name in _DISPATCHING else (_MINDSPORE_LIBRARY, name)
