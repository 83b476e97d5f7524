"""The model file, and the container that it shares with the check file: a zip of one JSON document and `.npy` arrays.

In a model file, the document holds the tree of parts and names a member for each array.
"""

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError
from edgeelm.files import PathLike
from edgeelm.model.part import ARRAY_TYPES, Part

P = TypeVar("P", bound=Part)

FORMAT_VERSION = 1
MODEL_MEMBER = "model.json"
MAX_UNPACKED_BYTES = 4 << 30
MAX_DOCUMENT_BYTES = 64 << 20  # JSON takes many times its size in memory

# What zipfile, json and NumPy raise on damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, OSError, EOFError),
    *(LookupError, ValueError, TypeError, ArithmeticError, RuntimeError, SyntaxError),
)


class NewerFormatError(EdgeElmError):
    """An error for when the file is sound, but a later release wrote it."""


class _TooLargeError(Exception):
    pass


def _refuse_above(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise _TooLargeError(f"{what} to {size:,} bytes, and the limit is {limit:,}")


def pack(arrays: Mapping[str, NDArray[Any]], documents: Mapping[str, Any]) -> bytes:
    """Return the bytes of an archive. The same content always gives the same bytes."""
    members = {name: json.dumps(value, indent=1, allow_nan=False).encode() for name, value in documents.items()}
    for name, array in arrays.items():
        stream = io.BytesIO()
        np.save(stream, array, allow_pickle=False)
        members[f"{name}.npy"] = stream.getvalue()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


class Archive:
    def __init__(self, members: zipfile.ZipFile) -> None:
        _refuse_above(MAX_UNPACKED_BYTES, sum(member.file_size for member in members.infolist()), "it unpacks")
        self._members = members
        self._taken = 0  # bytes of arrays handed out; a document could name one member any number of times

    def document(self, name: str) -> Any:
        _refuse_above(MAX_DOCUMENT_BYTES, self._members.getinfo(name).file_size, f"its {name} unpacks")
        return json.loads(self._read(name), parse_float=_finite, parse_constant=_finite)

    def array(self, name: str) -> NDArray[Any]:
        # np.load would allocate whatever shape the header claims before it looks at the data.
        content = self._read(f"{name}.npy")
        stream = io.BytesIO(content)
        npy.read_magic(stream)
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
        # An empty array counts too: a shape of (10**12, 0) takes no bytes, but its rows would be looped over.
        self._taken += math.prod(max(1, length) for length in shape) * dtype.itemsize
        _refuse_above(MAX_UNPACKED_BYTES, self._taken, "its arrays unpack")
        values = np.frombuffer(content, dtype, offset=stream.tell())
        return values.reshape(shape, order="F" if fortran_order else "C")

    def _read(self, name: str) -> bytes:
        member = self._members.getinfo(name)
        # zipfile holds to the stated size only for these methods, and only if it is asked for that many bytes.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is not compressed with deflate")
        with self._members.open(member) as stream:
            return stream.read(member.file_size + 1)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"it holds the number {text:.20}")
    return value


@contextmanager
def opened(path: PathLike, what: str, way_out: str, content: bytes | None = None) -> Iterator[Archive]:
    """Open an archive, or one that the file holds as `content`. Any sign of damage in the block becomes one error."""
    try:
        with zipfile.ZipFile(path if content is None else io.BytesIO(content)) as members:
            yield Archive(members)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise EdgeElmError(f"{path}: cannot read the {what}: {error.strerror}. {way_out}") from error
    except NewerFormatError as error:
        raise NewerFormatError(f"{path}: a newer edgeelm wrote this {what} ({error}). Upgrade edgeelm.") from error
    except _TooLargeError as error:
        raise EdgeElmError(f"{path}: this {what} is damaged or too large: {error}. {way_out}") from error
    except _DAMAGE as error:
        cause = " ".join(f"{'missing: ' * isinstance(error, KeyError)}{error}".split())[:200]
        raise EdgeElmError(f"{path}: this is not a {what}, or it is damaged ({cause}). {way_out}") from error


def packed(part: Part, member: str) -> bytes:
    """Return the bytes of an archive that holds a part. The name of its `member` tells the kinds of file apart."""
    arrays: dict[str, Any] = {}
    document = {"format": "edgeelm", "format_version": FORMAT_VERSION, "model": _encode(part, "model", arrays)}
    return pack(arrays, {member: document})


def unpacked(archive: Archive, member: str, expected: type[P]) -> P:
    """Return the part that `packed` stored. Call it inside the block of `opened`."""
    document = archive.document(member)
    if document["format_version"] > FORMAT_VERSION:
        raise NewerFormatError(f"format {document['format_version']}; this one reads up to {FORMAT_VERSION}")
    return _decode(document["model"], expected, archive)


def _encode(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, Part):
        fields = {name: _encode(getattr(value, name), f"{place}.{name}", arrays) for name in value.field_types()}
        return {"kind": value.kind, **fields}
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return place
    if isinstance(value, tuple | list):
        return [_encode(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, Mapping):
        return {key: _encode(item, f"{place}.{key}", arrays) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, annotation: Any, archive: Archive) -> Any:
    """Rebuild a field as its annotation says, so that no file can put a wrong type into a part."""
    if annotation in ARRAY_TYPES:
        return archive.array(value).astype(ARRAY_TYPES[annotation], casting="safe")
    if get_origin(annotation) is tuple and isinstance(value, list):
        types = get_args(annotation)
        types = types[:1] * len(value) if types[-1] is ... else types
        return tuple(_decode(item, item_type, archive) for item, item_type in zip(value, types, strict=True))
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if any(_is_plain(value, option) for option in options):
        return value.encode().decode() if isinstance(value, str) else value  # JSON can spell text that is not Unicode
    if not isinstance(value, dict):
        raise TypeError(f"{value!r:.40} is not {annotation}")
    if value["kind"] not in Part.kinds:
        raise NewerFormatError(f"it holds a part called {value['kind']!r:.40}")
    cls = Part.kinds[value["kind"]]
    if not issubclass(cls, options):
        raise TypeError(f"a {cls.kind} part stands where {annotation} belongs")
    declared = cls.field_types()
    if unknown := sorted(value.keys() - declared.keys() - {"kind"}):
        raise NewerFormatError(f"its {cls.kind} part has a field called {unknown[0]!r:.40}")
    return cls(**{name: _decode(item, declared[name], archive) for name, item in value.items() if name != "kind"})


def _is_plain(value: Any, annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return any(type(value) is type(choice) and value == choice for choice in get_args(annotation))
    if get_origin(annotation) is Mapping:
        return isinstance(value, dict)
    return type(value) is annotation or (annotation is float and type(value) is int and abs(value) < 2**53)
