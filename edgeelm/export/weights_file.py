"""The frame of a weights file, which docs/file-formats.md describes. `c/loadable.py` lays out what is inside."""

import struct
import zlib
from pathlib import Path
from typing import NamedTuple

from edgeelm.errors import EdgeElmError

WEIGHTS_SUFFIX = ".weights"  # of the one beside a loadable header; any other may have any name
MAGIC, VERSION = b"ELMW", 1
HEAD = struct.Struct("<4sII8s16s")  # the magic, the version, the length of the whole, the shape id and the model id
CHECKSUM = struct.Struct("<I")
LEAST_BYTES = HEAD.size + CHECKSUM.size


class WeightsIds(NamedTuple):
    """Which firmware can open a weights file, and which model it holds. Each is 16 hexadecimal digits."""

    shape_id: str
    model_id: str


def framed(numbers: bytes, shape_id: str, model_id: str) -> bytes:
    """Return the file that holds these numbers."""
    length = LEAST_BYTES + len(numbers)
    content = HEAD.pack(MAGIC, VERSION, length, bytes.fromhex(shape_id), model_id.encode()) + numbers
    return content + CHECKSUM.pack(zlib.crc32(content))


def ids_of(content: bytes, path: Path) -> WeightsIds:
    """Return the ids in a weights file, or raise unless it is whole. `path` names it in messages."""
    if len(content) < HEAD.size or not content.startswith(MAGIC):
        raise EdgeElmError(f"{path} is no weights file. Make one with: edgeelm export --weights FILE")
    _, version, length, shape_id, model_id = HEAD.unpack_from(content)
    end = length - CHECKSUM.size
    if end < HEAD.size or content[end:length] != CHECKSUM.pack(zlib.crc32(content[:end])):
        raise EdgeElmError(f"{path} is damaged or cut short: its checksum does not hold. Copy or export it again.")
    if version != VERSION:
        raise EdgeElmError(f"{path} has format {version}, and this edgeelm reads {VERSION}. Upgrade it.")
    return WeightsIds(shape_id.hex(), model_id.decode("ascii", errors="replace"))
