from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class File(_message.Message):
    __slots__ = ["checksum", "index", "version"]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    checksum: int
    index: bytes
    version: int
    def __init__(self, version: _Optional[int] = ..., checksum: _Optional[int] = ..., index: _Optional[bytes] = ...) -> None: ...

class Flaw(_message.Message):
    __slots__ = ["column", "file", "line", "message"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    column: int
    file: str
    line: int
    message: str
    def __init__(self, file: _Optional[str] = ..., line: _Optional[int] = ..., column: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class Index(_message.Message):
    __slots__ = ["code", "code_files", "extensions", "flaws", "ops", "passed_over", "sources", "support"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    CODE_FILES_FIELD_NUMBER: _ClassVar[int]
    EXTENSIONS_FIELD_NUMBER: _ClassVar[int]
    FLAWS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    PASSED_OVER_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    code: bytes
    code_files: _containers.RepeatedScalarFieldContainer[str]
    extensions: bytes
    flaws: _containers.RepeatedCompositeFieldContainer[Flaw]
    ops: _containers.RepeatedCompositeFieldContainer[Op]
    passed_over: _containers.RepeatedScalarFieldContainer[str]
    sources: bytes
    support: _containers.RepeatedCompositeFieldContainer[Support]
    def __init__(self, sources: _Optional[bytes] = ..., code_files: _Optional[_Iterable[str]] = ..., code: _Optional[bytes] = ..., ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., support: _Optional[_Iterable[_Union[Support, _Mapping]]] = ..., extensions: _Optional[bytes] = ..., flaws: _Optional[_Iterable[_Union[Flaw, _Mapping]]] = ..., passed_over: _Optional[_Iterable[str]] = ...) -> None: ...

class Op(_message.Message):
    __slots__ = ["aliases", "attrs", "doc", "documents", "location", "names", "namespace", "nicknames", "origins", "support", "text"]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    ATTRS_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    NICKNAMES_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    aliases: str
    attrs: _containers.RepeatedScalarFieldContainer[str]
    doc: str
    documents: bytes
    location: str
    names: str
    namespace: str
    nicknames: str
    origins: _containers.RepeatedScalarFieldContainer[str]
    support: _containers.RepeatedScalarFieldContainer[int]
    text: str
    def __init__(self, namespace: _Optional[str] = ..., names: _Optional[str] = ..., nicknames: _Optional[str] = ..., aliases: _Optional[str] = ..., doc: _Optional[str] = ..., location: _Optional[str] = ..., support: _Optional[_Iterable[int]] = ..., attrs: _Optional[_Iterable[str]] = ..., origins: _Optional[_Iterable[str]] = ..., text: _Optional[str] = ..., documents: _Optional[bytes] = ...) -> None: ...

class Support(_message.Message):
    __slots__ = ["backend", "dtype", "format", "target"]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    backend: str
    dtype: str
    format: str
    target: str
    def __init__(self, backend: _Optional[str] = ..., target: _Optional[str] = ..., dtype: _Optional[str] = ..., format: _Optional[str] = ...) -> None: ...
