"""Labels that are kept beside a recording: Audacity's label track, and Edge Impulse's info.labels."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data.cells import Texts, as_text, number
from edgeelm.data.formats.delimited import lines_of
from edgeelm.data.formats.documents import read_document
from edgeelm.data.sources import AUDIO, reading
from edgeelm.data.table import Table, TableBlock
from edgeelm.errors import EdgeElmError
from edgeelm.wording import quoted

Region = tuple[int, int, str]  # its first sample, the one after its last, and its label
_REGION = re.compile(r"(\d+(?:[.,]\d+)?)[\t ](\d+(?:[.,]\d+)?)(?:[\t ]([^\t]+))?")


def track_of(path: Path) -> Path | None:
    """A text file of the same name as a sound file, with lines of start, end and label."""
    track = path.with_suffix(".txt")
    if path.suffix.lower() not in AUDIO or not track.is_file():
        return None
    with reading(track):
        regions = [_REGION.fullmatch(line) for _, line in islice(lines_of(track), 20) if line[0] != "\\"]
    # With spaces, three columns of numbers are more likely samples.
    named = (each and each[3] and ("\t" in each[0] or number(each[3]) is None) for each in regions)
    return track if regions and regions[0] and any(named) else None


def listed_label(path: Path) -> Any:
    """The file's entry in an info.labels beside it or a folder up: a name, a list of regions, or None."""
    if not (listing := listing_of(path)):
        return None
    with reading(listing):
        return _listing(listing, listing.stat().st_mtime_ns).get(path.absolute().relative_to(listing.parent).as_posix())


def listing_of(path: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / "info.labels" for folder in path.absolute().parents[:2])), None)


@lru_cache(maxsize=4)
def _listing(path: Path, _version: int) -> dict[str, str | list[Region]]:
    text = read_document(path).decode("utf-8-sig")
    try:
        documents = [json.loads(text)]
    except json.JSONDecodeError:  # one JSON object a line
        documents = [json.loads(line) for line in text.splitlines() if line.strip()]
    entries = [entry for document in documents for entry in document.get("files", [document]) if "path" in entry]
    return {entry["path"]: _label_of(entry, path) for entry in entries}


def _label_of(entry: dict[str, Any], path: Path) -> str | list[Region]:
    """Return a file's one label or its labelled regions, of which an unlabelled file has none."""
    label = entry.get("label") or {}
    if not isinstance(label, dict):
        return as_text(label)
    if isinstance(label.get("label"), str | int | float):
        return as_text(label["label"])
    regions = label.get("labels", [])
    are_regions = isinstance(regions, list) and all("startIndex" in each for each in regions)
    if not are_regions or label.keys() - {"type", "labels"}:
        raise EdgeElmError(
            f"{path}: {quoted(entry['path'])} has key-value labels, which are not supported. "
            "Export the data with one label a file, or remove this file and label the recordings by their folders."
        )
    return [(each["startIndex"], each["endIndex"] + 1, as_text(each["label"])) for each in regions]


def with_track(table: Table) -> Table:
    """With a column "label", which is empty outside the regions, if any are listed."""
    track = track_of(table.path)
    if track and table.rate:
        with reading(track):
            regions = list(_regions(track, table.rate.hz, table.flags.encoding))
    else:
        regions = listed_label(table.path)
    if not regions or isinstance(regions, str):
        return table
    names = (*table.names, "label")

    def read(as_text: Collection[int]) -> Iterator[TableBlock]:
        position = 0
        for block in table.read([i for i in as_text if i < len(table.names)]):
            codes = np.zeros(len(block), dtype=np.int64)
            for code, (start, stop, _) in enumerate(regions, start=1):
                codes[max(0, start - position) : max(0, stop - position)] = code
            position += len(block)
            labels = Texts(["", *(label for _, _, label in regions)], codes)
            yield replace(block, names=names, columns=[*block.columns, labels[:]])

    notes = (*table.notes, f"{table.path}: labelled by {track.name if track else 'info.labels'}.")
    return replace(table, names=names, read=read, notes=notes, units=table.units and (*table.units, ""))


def _regions(track: Path, rate: float, encoding: str | None) -> Iterator[Region]:
    for row, line in lines_of(track, encoding):
        if region := _REGION.fullmatch(line):
            start, stop = (round(float(time.replace(",", ".")) * rate) for time in region.groups()[:2])
            if region[3]:
                yield start, stop, as_text(region[3])
        elif not line.startswith("\\"):  # a range of frequencies
            raise EdgeElmError(f"{track}, row {row}: it is not a start, an end and a label. Fix the row.")
