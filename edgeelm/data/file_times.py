"""The times that loggers put in the names of files, such as pump_2024-03-01T10-30-00.wav."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from edgeelm.data.timing import EPOCH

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
    """Return the time of each file whose name, or whose own folder, states one.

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
