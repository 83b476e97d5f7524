"""A zip of one JSON document and `.npy` arrays: the container of model files and check files."""

import io
import json
import lzma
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

# What zipfile, json and NumPy raise on damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, tokenize.TokenError, OSError, EOFError),
    *(LookupError, ValueError, TypeError, ArithmeticError, RuntimeError, SyntaxError),
)


class NewerFormatError(EdgeElmError):
    """The file is sound, but a later release wrote it."""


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
        self._members = members

    def document(self, name: str) -> Any:
        return json.loads(self._members.read(name))

    def array(self, name: str) -> NDArray[Any]:
        # np.load would allocate whatever shape the header claims before it looks at the data.
        stream = io.BytesIO(self._members.read(f"{name}.npy"))
        npy.read_magic(stream)
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
        values = np.frombuffer(stream.getvalue(), dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if fortran_order else "C")


@contextmanager
def opened(path: PathLike, what: str, way_out: str) -> Iterator[Archive]:
    """Open an archive. Any sign of damage inside the block becomes one error that names the file."""
    try:
        with zipfile.ZipFile(path) as members:
            size = sum(member.file_size for member in members.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to {size:,} bytes and the limit is {MAX_UNPACKED_BYTES:,}")
            yield Archive(members)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise EdgeElmError(f"{path}: cannot read the {what}: {error.strerror}. {way_out}") from error
    except NewerFormatError as error:
        raise NewerFormatError(f"{path}: a newer edgeelm wrote this {what} ({error}). Upgrade edgeelm.") from error
    except _DAMAGE as error:
        raise EdgeElmError(f"{path}: this is not a {what}, or it is damaged ({error}). {way_out}") from error
