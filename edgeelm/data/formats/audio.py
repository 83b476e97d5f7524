"""Sound files, through libsndfile. Integer samples are scaled to ±1, so that the bit depth does not change a level."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data import limits
from edgeelm.data.options import ReadFlags
from edgeelm.data.rates import Rate
from edgeelm.data.table import Table, TableBlock, column_names
from edgeelm.errors import warn

BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_24": 24, "PCM_32": 32}  # µ-law and the other codecs decode to 16
FLOATS = ("FLOAT", "DOUBLE", "VORBIS", "OPUS", "MPEG_LAYER_III")
CHUNK = re.compile(rb"(?s)\0?[\w ]{4}(.{4})")  # the name and size with which a part of a WAV file begins
MOST_CHUNKS = 100  # before the samples; real files have a handful
PADDING_BYTES = 4096  # a sector, to the end of which some recorders fill a file with zeros


def open_audio(path: Path, _flags: ReadFlags) -> Table:
    with _opened(path) as (sound, unfinished):
        n_channels, n_samples, rate, subtype = sound.channels, sound.frames, sound.samplerate, sound.subtype
        if unfinished:
            warn(
                f"{path}: its header was never finished, as after a power loss. All of its samples were read. "
                "Check that the recording is whole."
            )
        elif re.search(r"(?m)^ *(data|SSND) : \d+ \(should be", sound.extra_info):
            warn(
                f"{path}: it ends before its header says it should. The samples that it has were read. "
                "If it was cut short in copying, copy it again."
            )
    limits.refuse_above(limits.MAX_CHANNELS, n_channels, path, "channels", "Save the ones that matter.")
    names = column_names([""] * n_channels, path)

    def read(_: Collection[int]) -> Iterator[TableBlock]:
        with _opened(path) as (sound, _unfinished):
            row = 0
            while len(samples := sound.read(max(1, limits.BLOCK_VALUES // n_channels), always_2d=True)):
                rows = np.arange(row, row := row + len(samples)) + 1
                yield TableBlock(path, names, rows, list(samples.T), min(1, row / n_samples))

    full_scale = None if subtype in FLOATS else 2.0 ** (BITS.get(subtype, 16) - 1)
    return Table(path, names, False, read, rate=Rate(float(rate)), full_scale=full_scale, n_channels=n_channels)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, bool]]:
    import soundfile

    with _Finished(path) as stream, soundfile.SoundFile(stream) as sound:
        yield sound, stream.size_at is not None and sound.frames > 0


class _Finished(io.FileIO):
    """A recorder writes a WAV file's size last. If samples follow the stated end, the size is shown as "to the end"."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.size_at = self._stale_size(path.stat().st_size)
        self.seek(0)

    def _stale_size(self, file_size: int) -> int | None:
        """Return the place of the data chunk's size, if what lies beyond it is no other chunk, tag or padding."""
        if self.read(12)[:4] != b"RIFF":
            return None
        for _ in range(MOST_CHUNKS):
            header = self.read(8)
            size, size_at = int.from_bytes(header[4:], "little"), self.tell() - 4
            end = self.seek(size + size % 2, io.SEEK_CUR)
            if header[:4] == b"data":
                break
        else:
            return None
        self.seek(end - size % 2)  # not every writer pads a chunk to an even size
        rest = self.read(PADDING_BYTES)
        following = CHUNK.match(rest)
        is_chunk = following is not None and end + int.from_bytes(following[1], "little") <= file_size
        is_padding = len(rest) < PADDING_BYTES and not rest[size % 2 :].strip(b"\0")
        return None if is_chunk or is_padding or rest.startswith((b"ID3", b"TAG")) else size_at

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        if self.size_at is not None:
            for i in range(max(0, self.size_at - start), min(count, self.size_at + 4 - start)):
                buffer[i : i + 1] = b"\xff"
        return count
