"""A zip of one JSON document and `.npy` arrays: the container of model files and check files."""

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError
from edgeelm.files import PathLike

MAX_UNPACKED_BYTES = 4 << 30
MAX_DOCUMENT_BYTES = 64 << 20  # JSON takes many times its size in memory

# What zipfile, json and NumPy raise on damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, OSError, EOFError),
    *(LookupError, ValueError, TypeError, ArithmeticError, RuntimeError, SyntaxError),
)


class NewerFormatError(EdgeElmError):
    """The file is sound, but a later release wrote it."""


class _TooLargeError(Exception):
    pass


def _refuse_above(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise _TooLargeError(f"{what} to {size:,} bytes, and the limit is {limit:,}")


def pack(arrays: Mapping[str, NDArray[Any]], documents: Mapping[str, Any]) -> bytes:
    """The same content always gives the same bytes."""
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
def opened(path: PathLike, what: str, way_out: str) -> Iterator[Archive]:
    """Open an archive. Any sign of damage inside the block becomes one error that names the file."""
    try:
        with zipfile.ZipFile(path) as members:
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
