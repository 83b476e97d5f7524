"""Opening what a device logged, as a recording or a series.

Lines may be cut, and a sensor may drop out. A long table of (time, name, value) is turned to have a column for each
sensor. Labels that are kept beside a file, in Audacity's label track or Edge Impulse's info.labels, become a column.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data import limits
from edgeelm.data.cells import Texts, as_text, number
from edgeelm.data.formats.containers import read_document
from edgeelm.data.formats.delimited import lines_of
from edgeelm.data.layout.roles import CLASS_NAME, LABEL_NAME, flag_for
from edgeelm.data.layout.survey import FEW, Profile, profiles_of
from edgeelm.data.libraries import pd
from edgeelm.data.options import NO_FLAGS, ReadFlags
from edgeelm.data.sources import AUDIO, open_signal, open_table, reading
from edgeelm.data.table import Table, TableBlock, column_names, is_unnamed, row_slices
from edgeelm.data.timing import EPOCH, TIME_NAME, read_times
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats
from edgeelm.wording import names_of, quoted

SENSOR_NAME = re.compile(
    r"(?i)_?(entity|sensor|name|field|measurement|topic|tag|channel|axis|variable|metric|key|signal|parameter|device)"
    r"([\W_]*(id|name|type))?"
)
VALUE_NAME = re.compile(r"(?i)_?(value|state|reading|payload)")
HELD_STEPS = 10  # of a sensor's own: how long its last value stands in for a new one
SUMMARY = {"first": "min", "last": "max", "rows": "sum", "numbers": "sum"}  # what is kept of each sensor
JOINT = "\x1f"  # between the parts of a name that several columns give


@dataclass(frozen=True)
class _Roles:
    time: int
    values: list[int]
    keys: list[int]  # the columns that name the sensor

    def names(self, block: TableBlock) -> Any:
        first, *others = (block.texts(i).cells() for i in self.keys)
        return sum((JOINT + names for names in others), first)


def by_sensor(table: Table, flagged: Collection[str] = ()) -> Table:
    """Return a long table of several sensors with a column for each, and any other table as it is.

    A `flagged` column does not name sensors.
    """
    hinted = table.has_words or any(map(SENSOR_NAME.fullmatch, table.names))
    first = next(table.read(()), None) if len(table.names) > 2 and hinted else None
    roles = _roles(profiles_of(first)) if first else None
    if not (first and roles) or any(table.names[i] in flagged for i in roles.keys):
        return table
    if not _is_long(first, roles):
        return replace(table, mixed_by=table.names[roles.keys[0]]) if _jumps_with_name(first, roles) else table
    sensors = _sensors(table, roles)
    return _pivoted(table, roles, sensors) if _overlap(sensors) else table


def _roles(profiles: Sequence[Profile]) -> _Roles | None:
    def is_clock(i: int) -> bool:
        unix = is_unnamed(profiles[i].name) and profiles[i].rising and profiles[i].low >= EPOCH[0]
        return unix or TIME_NAME.fullmatch(profiles[i].name) is not None

    # Switches put "on" and "off" among the values.
    numbers = [i for i, each in enumerate(profiles) if each.n_numbers and (not each.is_text or _is_value(each))]
    texts = [i for i, each in enumerate(profiles) if each.is_text and not (each.dates or each.unique or i in numbers)]
    codes = [i for i in numbers if profiles[i].whole and not profiles[i].seldom_repeats]
    times = [i for i, each in enumerate(profiles) if each.dates and len(each.texts) > 1] + [*filter(is_clock, numbers)]
    keys = [i for i in sorted(texts + codes) if SENSOR_NAME.fullmatch(profiles[i].name)]
    keys = keys or [i for i in texts if not LABEL_NAME.fullmatch(profiles[i].name)]
    values = [i for i in numbers if i not in times and i not in keys]
    if all(profiles[i].whole or _is_value(profiles[i]) for i in values):
        values = [i for i in values if _is_value(profiles[i])] or values
    return _Roles(max(times, key=lambda i: len(profiles[i].texts)), values, keys) if times and keys and values else None


def _is_value(profile: Profile) -> bool:
    return VALUE_NAME.fullmatch(profile.name) is not None


def _is_long(block: TableBlock, roles: _Roles) -> bool:
    """Return whether each row holds one sensor's reading.

    A column's name can show that, or most times occurring under several names.
    """
    if any(SENSOR_NAME.fullmatch(block.names[i]) for i in roles.keys):
        return True
    if len(roles.values) > 1:
        return False
    rows = pd.DataFrame({"time": read_times(block, roles.time), "name": roles.names(block)})
    return bool(rows.drop_duplicates()["time"].duplicated(keep=False).mean() > 0.5)


def _jumps_with_name(block: TableBlock, roles: _Roles) -> bool:
    if len(roles.values) > 1:
        return False
    values = pd.Series(block.values(roles.values[0]))
    return bool(values.groupby(roles.names(block)).diff().abs().median() < values.diff().abs().median() / 4)


def refuse_mixed(table: Table, dropped: Collection[str]) -> None:
    """Stop training on a column that seems to hold the values of several sensors in turn."""
    if table.mixed_by and table.mixed_by not in dropped:
        raise EdgeElmError(
            f"{table.path}: the values jump with column {quoted(table.mixed_by)}. If that column names sensors, call "
            f'it "sensor" in the header. If the values are of one sensor, use {flag_for("--drop", table.mixed_by)}.'
        )


def _sensors(table: Table, roles: _Roles) -> "pd.DataFrame":
    """Return a row of `SUMMARY` for each name, in order of appearance. Too much is refused as soon as it shows."""
    sensors = pd.DataFrame()
    for block in table.read(roles.keys):
        times, numbers = read_times(block, roles.time), ~np.isnan([block.values(i) for i in roles.values]).all(axis=0)
        rows = pd.DataFrame({"first": times, "last": times, "rows": 1, "numbers": numbers}, roles.names(block))
        found = rows.groupby(level=0, sort=False).agg(SUMMARY)
        sensors = pd.concat([sensors, found]).groupby(level=0, sort=False).agg(SUMMARY)
        if _overlap(sensors):
            way_out, size = "Save the ones that matter.", int(sensors["rows"].max()) * len(sensors) * len(roles.values)
            limits.refuse_above(limits.MAX_CHANNELS, len(sensors), table.path, "sensors in a long table", way_out)
            limits.refuse_above(limits.MAX_SERIES_VALUES, size, table.path, "values by sensor", "Save a part of it.")
    return sensors


def _overlap(sensors: "pd.DataFrame") -> bool:
    """Return whether the sensors' readings overlap in time. Names that follow each other in time are states or runs."""
    spans = sensors.sort_values("first")[["first", "last"]].to_numpy()
    return bool((spans[1:, 0] < spans[:-1, 1]).any())


def _pivoted(table: Table, roles: _Roles, sensors: "pd.DataFrame") -> Table:
    parts = np.array([name.split(JOINT) for name in sensors.index], dtype=object)
    telling = (parts != parts[0]).any(axis=0)
    titles = dict(zip(sensors.index, map(" ".join, parts[:, telling]), strict=True))
    rows = sensors["rows"][sensors["numbers"] > 0]
    if rows.empty:
        return table
    kept, busiest = list(rows.index), rows.idxmax()
    suffixes = [f" {table.names[i]}" for i in roles.values] if len(roles.values) > 1 else [""]
    names = column_names(
        [table.names[roles.time], *(titles[name] + end for name in kept for end in suffixes)], table.path
    )
    note = (
        f"{table.path}: one column for each {quoted(table.names[roles.keys[telling.argmax()]])} "
        f"({names_of(titles[name] for name in kept)}), at the times of {quoted(titles[busiest])}."
    )
    if wordy := [title for name, title in titles.items() if name not in kept]:
        note += f" Left out {names_of(wordy)}, with no numbers."
    read = partial(_blocks, table, roles, kept, busiest, names)
    return Table(table.path, names, True, read, (*table.notes, note), rate=table.rate, slow=True, flags=table.flags)


def _blocks(
    table: Table, roles: _Roles, kept: Sequence[str], busiest: str, names: Sequence[str], _: Collection[int]
) -> Iterator[TableBlock]:
    """Yield the table with a column for each sensor.

    The rows are those of the busiest sensor. Each other one gives its latest value, never a later one.
    """
    pieces: dict[str, list[Floats]] = defaultdict(list)  # rows of a time and the values
    written = []  # the busiest one's times, as the file spells them
    for whole in table.read(roles.keys):
        sensors = roles.names(whole)
        wanted = pd.Index(sensors).isin(kept)
        block, sensors = whole.take(wanted), sensors[wanted]
        if not len(block):
            continue
        rows = np.column_stack([read_times(block, roles.time), *map(block.numbers, roles.values)])
        block.refuse(np.isnan(rows[:, 0]), roles.time, "{cell} is not a time. Fix the cell.")
        clock = block.columns[roles.time]
        for name, own in pd.Series(sensors).groupby(sensors).indices.items():
            pieces[str(name)].append(rows[own])
        written.append((clock.cells() if isinstance(clock, Texts) else clock)[sensors == busiest])
    grid = np.concatenate(pieces.pop(busiest))
    order = np.argsort(grid[:, 0], kind="stable")
    grid, times = grid[order], np.concatenate(written)[order]
    values = np.hstack([grid[:, 1:] if name == busiest else _latest(pieces.pop(name), grid[:, 0]) for name in kept])
    complete = int(np.argmax(~np.isnan(values).any(axis=1)))  # the first row that follows a value of every sensor
    for part in row_slices(len(grid), len(names), complete if complete <= HELD_STEPS else 0):
        columns = [Texts.of(times[part]) if times.dtype.kind == "O" else times[part], *values[part].T]
        numbers = np.arange(part.start, part.stop) + 1
        yield TableBlock(table.path, names, numbers, columns, part.stop / len(grid), time_units=whole.time_units)


def _latest(pieces: Sequence[Floats], wanted: Floats) -> Floats:
    rows = np.concatenate(pieces)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    before = np.searchsorted(rows[:, 0], wanted, side="right") - 1
    patience = HELD_STEPS * np.median(np.diff(rows[:, 0])) if len(rows) > 1 else np.inf
    fresh = (before >= 0) & (wanted - rows[before, 0] <= patience)
    return np.where(fresh[:, None], rows[before, 1:], np.nan)


Region = tuple[int, int, str]  # its first sample, the one after its last, and its label
_REGION = re.compile(r"(\d+(?:[.,]\d+)?)[\t ](\d+(?:[.,]\d+)?)(?:[\t ]([^\t]+))?")


def track_of(path: Path) -> Path | None:
    """Return a sound file's label track, if any: a text file of the same name, with lines of start, end and label."""
    track = path.with_suffix(".txt")
    if path.suffix.lower() not in AUDIO or not track.is_file():
        return None
    with reading(track):
        regions = [_REGION.fullmatch(line) for _, line in islice(lines_of(track), 20) if line[0] != "\\"]
    # With spaces, three columns of numbers are more likely samples.
    named = (each and each[3] and ("\t" in each[0] or number(each[3]) is None) for each in regions)
    return track if regions and regions[0] and any(named) else None


def listed_label(path: Path) -> Any:
    """Return the file's entry in an info.labels beside it or a folder up: a name, a list of regions, or None."""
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


def _with_labels(table: Table) -> Table:
    """Return the table with a column "label", which is empty outside the regions, if any are listed."""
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


OUTAGE = re.compile(r"(?i)unavailable|unknown|offline|ovf|err(or)?|timeout")


def open_log(path: Path, noisy: bool = False, flags: ReadFlags = NO_FLAGS) -> Table:
    """Open a log. In a `noisy` one, any rare word among numbers is a gap, as a message or a garbled line leaves."""
    table = open_table(path, "log", flags)

    def read(as_text: Collection[int]) -> Iterator[TableBlock]:
        return (_without_outages(block, noisy) for block in table.read(as_text))

    return replace(table, read=read)


def open_recording(path: Path, flagged: Collection[str] = (), flags: ReadFlags = NO_FLAGS) -> Table:
    """Open a recording of any format as a table. `flagged` are the columns that hold labels or groups."""
    if signal := open_signal(path, flags):
        return _with_labels(signal)
    if flags.is_bare:
        return open_table(path, flags=flags)
    return _with_labels(by_sensor(open_log(path, noisy=True, flags=flags), flagged))


def _without_outages(block: TableBlock, noisy: bool) -> TableBlock:
    """Return the block with a gap wherever a logger wrote a word in place of a number."""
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
