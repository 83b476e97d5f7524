"""Time in a machine's data: which files form one history, in what order, and when each of their rows was taken.

A history is a run of rows through which a monitor keeps its evidence. Files form one if they are named by their time,
or if their clocks follow on. `Chronology` sorts files into histories, and `TimeFollower` then goes through their rows.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeelm import progress
from edgeelm.arrays import grouped
from edgeelm.data.dates import has_zone
from edgeelm.data.names import match, position_of
from edgeelm.data.rates import SECONDS
from edgeelm.data.table import Table, TableBlock
from edgeelm.data.timing import EPOCH, PATIENCE, TIME_NAME, Clock, best, holds_dates, read_times
from edgeelm.dataset import Dataset, Mask
from edgeelm.model import Floats, Inputs
from edgeelm.wording import duration

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
FOLDERS_SEARCHED = 4  # as in 2024/03/01/10/30.wav

_YEAR, _SHORT_YEAR = r"(?P<year>19[7-9]\d|20\d\d)", r"(?P<year>\d\d)"
_MONTH, _DAY = rf"(?P<month>\d\d?|(?:{'|'.join(MONTHS)})[a-z]*)", r"(?P<day>\d\d?)"
_SEP = r"(?:[-_./ 年月]|(?<=[a-z])|(?=[a-z]))"
_PACKED_MONTH, _PACKED_DAY = r"(?P<month>\d\d)", r"(?P<day>\d\d)"
_TIME = (
    r"日?(?:[-_./ T]{1,3}|[ _]at[ _])?(?P<hour>\d\d|\d(?=[-_.:h]\d\d))"
    r"(?:[-_.:/h时]?(?P<minute>\d\d)(?:[-_.:m分]?(?P<second>\d\d)(?:[-_.,]?(?P<fraction>\d{3}|\d{6}))?)?)?"
    r"(?:[hms](?![a-z]))?(?:[ _]?(?P<half>[ap]m)(?![a-z]))?(?:Z|(?P<zone>\+\d\d)[-:]?(?P<zone_minutes>\d\d))?"
)
_DATES = (
    f"{_YEAR}{_SEP}{_MONTH}{_SEP}{_DAY}",
    f"{_YEAR}{_PACKED_MONTH}{_PACKED_DAY}",
    f"{_DAY}{_SEP}{_MONTH}{_SEP}{_YEAR}",
    f"{_MONTH}{_SEP}{_DAY},?{_SEP}{_YEAR}",
    f"{_PACKED_DAY}{_PACKED_MONTH}{_YEAR}",
    f"{_PACKED_MONTH}{_PACKED_DAY}{_YEAR}",
)
# Six digits could be any number, so a date with a short year counts only before a time of day.
_SHORT_DATES = (
    f"{_SHORT_YEAR}[-_.]?{_PACKED_MONTH}[-_.]?{_PACKED_DAY}",
    f"{_PACKED_DAY}[-_.]?{_PACKED_MONTH}[-_.]?{_SHORT_YEAR}",
    f"{_PACKED_MONTH}[-_.]?{_PACKED_DAY}[-_.]?{_SHORT_YEAR}",
)
_LAYOUTS = (
    *(f"{date}(?:{_TIME})?" for date in _DATES),
    *(rf"{date}(?=[-_ T]\d\d[-_.:]?\d\d){_TIME}" for date in _SHORT_DATES),
    r"(?P<unix>\d{10})(?:\.?(?P<fraction>\d{3}|\d{6}|\d{9}))?",
)
SPELLINGS = [re.compile(rf"(?i)(?<!\d){layout}(?!\d)") for layout in _LAYOUTS]
SERIAL_NUMBER = re.compile(r"(?<![^\W_])\d{3,}(?![^\W_])")


class FileTime(NamedTuple):
    """The time in a file's path, and what is left of the path without it."""

    seconds: float  # since 1970
    folder: str
    name: str


def times_in_names(files: Sequence[Path]) -> dict[Path, FileTime]:
    """Return the time of each file whose name or own folder states one, as pump_2024-03-01T10-30-00.wav does.

    All names are read in one spelling: the one that fits most of them. Where the day and the month could be swapped,
    it is the one that puts the files nearest together.
    """
    paths = {file: file.absolute() for file in files}
    readings = [_read_all(paths, spelling) for spelling in SPELLINGS]

    def merit(times: Mapping[Path, FileTime]) -> tuple[int, int, float]:
        seconds = [time.seconds for time in times.values()]
        return len(times), len(set(seconds)), min(seconds, default=0) - max(seconds, default=0)

    return _without_serial_numbers(max(readings, key=merit))


def _read_all(paths: Mapping[Path, Path], spelling: re.Pattern[str]) -> dict[Path, FileTime]:
    times, in_folders = {}, {}
    for file, path in paths.items():
        parts = path.parts[-1 - FOLDERS_SEARCHED :]
        text = "/".join(parts)
        for found in reversed(list(spelling.finditer(text))):
            seconds = _seconds(found.groupdict())
            if seconds is None:
                continue
            folder, _, name = f"{text[: found.start()]}*{text[found.end() :]}".rpartition("/")
            time = FileTime(seconds, "/".join([*path.parts[: -len(parts)], folder]), name)
            if found.end() > len(text) - len(path.name):
                times[file] = time
            else:
                in_folders[file] = time
            break
    # A date on a folder that holds all of the files is that of the campaign, and not of any one file.
    if len({time.seconds for time in in_folders.values()}) > 1:
        times |= in_folders
    return times


def _seconds(fields: Mapping[str, str | None]) -> float | None:
    """Return the time that the fields of a spelling state, or None if there is no such time."""

    def number(name: str) -> int:
        return int(fields.get(name) or 0)

    fraction = float(f"0.{fields['fraction'] or 0}")
    if fields.get("unix"):
        return number("unix") + fraction if EPOCH[0] <= number("unix") < EPOCH[1] else None
    year, hour, month_text = number("year"), number("hour"), (fields["month"] or "").lower()
    month = int(month_text) if month_text.isdecimal() else MONTHS.index(month_text[:3]) + 1
    if year < 100:
        year += 2000
    if half := fields["half"]:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    try:
        moment = datetime(year, month, number("day"), hour, number("minute"), number("second"), tzinfo=UTC)
    except ValueError:
        return None
    return moment.timestamp() + fraction - 3600 * number("zone") - 60 * number("zone_minutes")


def _without_serial_numbers(times: dict[Path, FileTime]) -> dict[Path, FileTime]:
    """Take a running number out of the names. One that recurs, such as a machine's, stays."""
    if len({time.name for time in times.values()}) < len(times):
        return times
    return {file: time._replace(name=SERIAL_NUMBER.sub("*", time.name)) for file, time in times.items()}


LONG_PAUSE = 3600.0  # seconds. After a longer pause within a file, the machine may be in any state
FILE_CHANGE = 60.0  # seconds that a logger may lose between closing one file and opening the next
REGULAR = 0.1  # the share by which the waits of one schedule may differ
SNAPSHOTS = 1.5  # times the length of a file. Files that come further apart leave time between them
DAY = 86_400.0
FIRST_DATE = 1e8  # seconds since 1970. A clock below it counts from a start or from midnight, and tells no date
UNIT_TOLERANCE = 0.1  # A measured rate is rounded, so a tick this near to a unit of time is that unit


@dataclass(frozen=True)
class FileClock:
    """The column that tells the time in one file."""

    timing: Clock
    tick: float  # seconds in one unit of the column. Without a known rate, a row is taken to last a second
    has_unit: bool
    zoned: bool = False  # whether its dates state a time zone, and were converted to UTC

    @classmethod
    def of(cls, timing: Clock, inputs: Inputs | None) -> "FileClock":
        """Return the clock of a column. The rate of `inputs` counts if the column has none, or was overruled."""
        rate = timing.rate.hz if timing.rate else None
        if inputs and inputs.sample_rate and (inputs.file_rate or not rate):
            rate = inputs.sample_rate
        tick = 1 / ((rate or 1) * abs(timing.step))
        units = [size for size in SECONDS.values() if abs(tick / size - 1) < UNIT_TOLERANCE]
        return cls(timing, units[0] if units else tick, rate is not None)

    @classmethod
    def find(cls, block: TableBlock, inputs: Inputs | None = None) -> "FileClock | None":
        """Return the clock that training used, or else the best column of dates or times that is no input."""
        trained = position_of(inputs.time_column, block.names) if inputs else None
        if trained is None:
            taken = match([column.name for column in inputs.columns], block.names) if inputs else []
            spare = [i for i in range(len(block.names)) if i not in taken]
            columns = [i for i in spare if TIME_NAME.fullmatch(block.names[i]) or holds_dates(block, i)]
        else:
            columns = [trained]
        timing = best(filter(None, (Clock.of(block, column) for column in columns)))
        return replace(cls.of(timing, inputs), zoned=_is_zoned(block, timing.column)) if timing else None

    @classmethod
    def of_recording(cls, table: Table, timing: Clock | None, inputs: Inputs) -> "FileClock | None":
        """Return the clock of a recording whose layout has been found already."""
        if timing is None:
            return None
        clock = cls.of(timing, inputs)
        may_be_dates = clock.tick == 1 and table.has_words
        return replace(clock, zoned=may_be_dates and _is_zoned(next(table.read(())), timing.column))

    @property
    def step(self) -> float:
        """The seconds from one row of the file to the next."""
        return abs(self.timing.step) * self.tick


def _is_zoned(block: TableBlock, column: int) -> bool:
    return holds_dates(block, column) and has_zone(block.texts(column).text(0))


class Period(NamedTuple):
    """The first and the last time on a file's clock, and its step, in seconds."""

    first: float
    last: float
    step: float


def _period_of(table: Table, inputs: Inputs | None) -> Period | None:
    """Read a file to its end for the times that it covers. A file with no clock is left after its first block."""
    clock, ends = None, []
    for block in table.read(()):
        clock = clock or FileClock.find(block, inputs)
        if clock is None:
            return None
        times = read_times(block, clock.timing.column) * clock.tick
        known = times[np.isfinite(times)]
        ends += [*known[:1], *known[-1:]]
    return Period(ends[0], ends[-1], clock.step) if clock and ends else None


class Chronology:
    """A set of files, sorted into histories. Each is in order of time, and stands where its first file was given.

    Without an `opener`, only the names of the files are used. With one, their clocks are read too.
    """

    def __init__(
        self, files: Sequence[Path], opener: Callable[[Path], Table] | None = None, inputs: Inputs | None = None
    ) -> None:
        self.named = times_in_names(files)
        self.starts = {file: time.seconds for file, time in self.named.items()}
        histories = _histories_by_name(self.named) + [[file] for file in files if file not in self.named]
        if opener and len(histories) > 1:
            periods = {file: found for file in files if (found := _period_of(opener(file), inputs))}
            self.starts = {file: found.first for file, found in periods.items()} | self.starts
            histories = _joined_by_clock(_joined_by_schedule(histories, periods), periods)
        place = {file: position for position, file in enumerate(files)}
        self.histories = sorted(histories, key=lambda history: min(place[file] for file in history))
        self.files = [file for history in self.histories for file in history]
        self.numbers = {file: number for number, history in enumerate(self.histories) for file in history}
        self.spacings = [_usual_spacing([self.starts.get(file, 0) for file in each]) for each in self.histories]

    def announce(self) -> None:
        joined = [history for history in self.histories if len(history) > 1]
        if not joined:
            return
        histories = "one history" if len(joined) == 1 else f"{len(joined):,} histories"
        longest = max(joined, key=len)
        spacing, first = duration(self.spacings[self.numbers[longest[0]]]), self.starts[longest[0]]
        since = f" from {time_texts(np.array([np.floor(first)]))[0]}" if first >= FIRST_DATE else ""
        progress.note(f"{sum(map(len, joined)):,} files are read as {histories}, with a file every {spacing}{since}.")

    def dated(self, dataset: Dataset) -> Dataset:
        """Add the time that a row stands for to training data that was read from `self.files`."""
        if dataset.task == "anomaly" and dataset.inputs.group_column:
            dataset = _machine_by_machine(dataset)
        assert dataset.files is not None
        inputs, numbers = dataset.inputs, np.array([self.numbers[file] for file in self.files])
        spacings = np.array(self.spacings)[numbers]
        rows = np.bincount(dataset.files, dataset.weight, len(self.files))
        scheduled = (spacings > 0) & (rows > 0)
        if rows[scheduled].sum() > rows.sum() / 2:
            seconds = float(spacings[scheduled].sum() / rows[scheduled].sum())
            if not inputs.rows_per_second or seconds * inputs.rows_per_second > SNAPSHOTS:
                inputs = replace(inputs, row_seconds=seconds)
        return replace(dataset, inputs=inputs, paths=tuple(self.files))


def _machine_by_machine(dataset: Dataset) -> Dataset:
    """Put each group's rows together, in case several machines took turns to write to one log."""
    if dataset.groups is None or (np.diff(dataset.groups) >= 0).all():
        return dataset
    order = np.argsort(dataset.groups, kind="stable")
    by_row = {name: getattr(dataset, name) for name in ("x", "y", "groups", "files", "starts", "weight")}
    return replace(dataset, **{name: values[order] for name, values in by_row.items() if values is not None})


def _usual_spacing(starts: Sequence[float]) -> float:
    return float(np.quantile(np.diff(starts), 0.5, method="lower")) if len(starts) > 1 else 0.0


def _histories_by_name(named: Mapping[Path, FileTime]) -> list[list[Path]]:
    """Group the files whose names differ only in their time.

    Folders that follow each other, such as healthy/ and worn/, hold one machine's history. Folders that were filled
    side by side, or far apart in time, hold different machines.
    """
    histories = []
    in_order = sorted(named, key=lambda file: named[file].seconds)
    for files in grouped(in_order, lambda file: named[file].name).values():
        by_folder = list(grouped(files, lambda file: named[file].folder).values())
        turns = [list(turn) for _, turn in groupby(files, lambda file: named[file].folder)]
        n_turns = Counter(named[turn[0]].folder for turn in turns)
        side_by_side = any(n_turns[named[each[0]].folder] > max(1, len(each) / 2) for each in by_folder)
        spacing = max(_usual_spacing([named[file].seconds for file in each]) for each in by_folder)
        waits = [named[turns[i + 1][0]].seconds - named[turns[i][-1]].seconds for i in range(len(turns) - 1)]
        if side_by_side or not all(0 < wait <= PATIENCE * spacing for wait in waits):
            histories += by_folder
        else:
            histories.append(files)
    return histories


def _joined_by_schedule(histories: list[list[Path]], periods: Mapping[Path, Period]) -> list[list[Path]]:
    """Join numbered files whose dated clocks show them to be short snapshots, taken at regular times."""
    lone = [files[0] for files in histories if len(files) == 1 and files[0] in periods]
    dated = sorted((file for file in lone if periods[file].first >= FIRST_DATE), key=periods.__getitem__)
    scheduled = []
    for files in grouped(dated, lambda file: (file.parent, re.sub(r"\d+(?=\D*$)", "", file.stem))).values():
        starts = [periods[file].first for file in files]
        spacing, longest = _usual_spacing(starts), max(periods[file].last - periods[file].first for file in files)
        n_regular = np.isclose(np.diff(starts), spacing, rtol=REGULAR).sum()
        if n_regular > len(files) / 2 and PATIENCE * longest < spacing:
            scheduled.append(files)
    taken = {file for files in scheduled for file in files}
    return scheduled + [files for files in histories if files[0] not in taken]


def _joined_by_clock(histories: list[list[Path]], periods: Mapping[Path, Period]) -> list[list[Path]]:
    """Append each history to one whose clock stops where its own starts: of several, the one named most like it."""
    clocked = [files for files in histories if files[0] in periods and files[-1] in periods]
    joined = [files for files in histories if files[0] not in periods or files[-1] not in periods]
    open_ended: list[list[Path]] = []
    for files in sorted(clocked, key=lambda files: periods[files[0]]):
        start, _, step = periods[files[0]]
        earliest = start - max(FILE_CHANGE, PATIENCE * step)
        open_ended = [other for other in open_ended if periods[other[-1]].last >= earliest]
        before = [other for other in open_ended if periods[other[-1]].first < periods[other[-1]].last <= start]
        if before:
            likeness = [SequenceMatcher(None, str(other[-1]), str(files[0])).ratio() for other in before]
            before[int(np.argmax(likeness))].extend(files)
        else:
            joined.append(files)
            open_ended.append(files)
    return joined


class TimeFollower:
    """A cursor that places one machine's rows or windows in time, a block at a time, through a chronology's files.

    `hop` is the number of samples from one row or window to the next.
    """

    def __init__(self, chronology: Chronology, inputs: Inputs, hop: int) -> None:
        self._chronology, self._inputs, self._hop = chronology, inputs, hop
        # These describe the last row that was placed.
        self._file: Path | None = None
        self._reading = self._time = np.nan  # in its own file: as `place` was given it, and in seconds
        self._date = np.nan
        self._long_wait = np.nan  # the file's last that was longer than a pause may be
        self._offset = 0.0  # what turns the file's own time into a date
        self._step, self._zoned = 1.0, False
        self.tells_time = bool(chronology.named)  # whether any file has told the time so far

    def place(self, file: Path, clock: FileClock | None, readings: Floats, pauses: Mask) -> tuple[Mask, Floats, Floats]:
        """Return the `begins`, `times` and `seconds` of the next rows of `file`, as `Rows` holds them.

        `readings` are those of the clock at each row's first sample or, with no clock, that sample's position in the
        file. `pauses` marks the rows before which samples are missing.
        """
        chronology, rate = self._chronology, self._inputs.sample_rate
        number, is_new = chronology.numbers[file], file != self._file
        if clock:
            own, sample_step, has_unit = readings * clock.tick, clock.step, clock.has_unit
        else:
            own, sample_step, has_unit = readings / (rate or 1), 1 / (rate or 1), rate is not None
        step = self._hop * sample_step
        if is_new:
            self._step, self._zoned = (step, clock.zoned) if clock else (1.0, False)
            self.tells_time = self.tells_time or bool(clock and has_unit)
            self._offset = self._offset_to_date(file, own[0] if clock and has_unit else 0.0)
        waits = np.diff(own, prepend=self._time)
        long_pause = max(LONG_PAUSE, PATIENCE * step)
        if is_new:
            waits[0], self._long_wait = step, np.nan
        outages = self._outages(waits, long_pause)
        begins = pauses & (outages | (waits < -PATIENCE * sample_step))
        seconds = np.where((waits >= 0) & ~outages, waits, step)
        times = self._offset + own
        if not has_unit:
            times, seconds = np.full(len(own), self._offset), np.zeros(len(own))
        if is_new:
            begins[0] = self._file is None or chronology.numbers[self._file] != number
            # Time in which no file came when one was due was not watched, so it does not count as running.
            wait = min(times[0] - self._date, max(long_pause, 2 * chronology.spacings[number])) if self._file else 0
            seconds[0] = wait if wait > 0 and not begins[0] else step * has_unit
        self._file, self._reading, self._time, self._date = file, readings[-1], own[-1], times[-1]
        if not (has_unit or (file in chronology.named and chronology.spacings[number])):
            seconds = np.full(len(own), np.nan)
        if not (file in chronology.named or (clock and has_unit)):
            times = np.full(len(own), np.nan)
        return begins, times, seconds

    def place_rows(self, file: Path, clock: FileClock | None, readings: Floats) -> tuple[Mask, Floats, Floats]:
        """Do as `place` for a table, in which only a clock shows pauses. With none, `readings` are only counted."""
        before = self._reading if file == self._file else np.nan
        if clock:
            return self.place(file, clock, readings, clock.timing.pauses(readings, before))
        positions = np.nan_to_num(before + 1) + np.arange(len(readings))
        return self.place(file, None, positions, np.zeros(len(readings), dtype=bool))

    def _outages(self, waits: Floats, long_pause: float) -> Mask:
        """Mark the waits that are too long for a pause. One as long as the last such is the logger's schedule."""
        outages = waits > long_pause
        if outages.any():
            long_waits = np.r_[self._long_wait, waits[outages]]
            self._long_wait = long_waits[-1]
            outages[outages] = ~np.isclose(long_waits[1:], long_waits[:-1], rtol=REGULAR)
        return outages

    def texts(self, times: Floats) -> list[str]:
        """Write the times of the rows that were placed last."""
        return time_texts(times, self._step, self._zoned)

    def _offset_to_date(self, file: Path, first: float) -> float:
        """Return what to add to a file's own times, of which `first` is the first, to use the date in its name."""
        named = self._chronology.named.get(file)
        if named is None or first >= FIRST_DATE:
            return 0.0
        is_time_of_day = named.seconds % DAY == 0 and first < DAY
        return named.seconds if is_time_of_day else named.seconds - np.nan_to_num(first)


def time_texts(times: Floats, step: float = 1.0, zoned: bool = False) -> list[str]:
    """Write dates as in ISO 8601 and other times as seconds. Rows `step` seconds apart may need milliseconds."""
    known = np.isfinite(times)
    if not (times[known] >= FIRST_DATE).any():
        return [f"{round(time, 6):.15g}" if is_known else "" for time, is_known in zip(times, known, strict=True)]
    milliseconds = np.rint(np.where(known, times, 0) * 1000).astype(np.int64)
    has_fractions = (milliseconds % 1000).any() or round(step, 3) % 1 != 0
    texts = np.datetime_as_string(milliseconds.astype("M8[ms]"), "ms" if has_fractions else "s").tolist()
    zone = "Z" if zoned else ""
    return [text.replace("T", " ") + zone if is_known else "" for text, is_known in zip(texts, known, strict=True)]
