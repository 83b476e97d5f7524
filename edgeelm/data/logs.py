"""Opening what a device logged, as a recording or a series: lines may be cut, and a sensor may drop out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeelm.data.cells import Texts, number
from edgeelm.data.flags import NO_FLAGS, ReadFlags
from edgeelm.data.formats.variables import open_numpy
from edgeelm.data.long import by_sensor
from edgeelm.data.roles import CLASS_NAME
from edgeelm.data.sources import SIGNAL_OPENERS, is_text, open_table, open_with
from edgeelm.data.survey import FEW
from edgeelm.data.table import Table, TableBlock
from edgeelm.data.tracks import with_track

OUTAGE = re.compile(r"(?i)unavailable|unknown|offline|ovf|err(or)?|timeout")
RECORDING_OPENERS = SIGNAL_OPENERS | {".npy": open_numpy, ".npz": open_numpy}


def open_log(path: Path, noisy: bool = False, flags: ReadFlags = NO_FLAGS) -> Table:
    """In a `noisy` one, any rare word among numbers is a gap, as a message or a transmission error leaves."""
    table = open_table(path, "log", flags)

    def read(as_text: Collection[int]) -> Iterator[TableBlock]:
        return (_without_outages(block, noisy) for block in table.read(as_text))

    return replace(table, read=read)


def open_recording(path: Path, flagged: Collection[str] = (), flags: ReadFlags = NO_FLAGS) -> Table:
    """`flagged` are the columns that hold labels or groups."""
    opener = None if is_text(path, "log") else RECORDING_OPENERS.get(path.suffix.lower())
    if opener:
        return with_track(open_with(opener, path, flags))
    return with_track(by_sensor(open_log(path, noisy=True, flags=flags), flagged))


def _without_outages(block: TableBlock, noisy: bool) -> TableBlock:
    """A word that a logger writes in place of a number becomes a gap."""
    columns = list(block.columns)
    for i, cells in enumerate(columns):
        if not isinstance(cells, Texts) or CLASS_NAME.fullmatch(block.names[i]):
            continue
        some = [text for text in cells.distinct[:30] if not OUTAGE.fullmatch(text)]
        if 5 * sum(number(text) is None for text in some) > len(some):
            continue
        gaps = np.array([OUTAGE.fullmatch(text) is not None for text in cells.distinct])
        words = cells.parsed[1] & ~gaps
        if noisy and len(some) > FEW and cells.counts()[words].sum() <= max(2, len(cells) // 100):
            gaps |= words
        if gaps.any():
            columns[i] = replace(
                cells, distinct=["" if gap else text for text, gap in zip(cells.distinct, gaps, strict=True)]
            )
    return replace(block, columns=columns)
