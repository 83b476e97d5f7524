"""A monitor's false alarms in words, for `evaluate` and the report alike."""

from collections.abc import Mapping
from typing import Any

from edgeelm.scoring.events import CONFIDENCE, upper_bound
from edgeelm.wording import counted, duration, how_often, percent

Figures = Mapping[str, Any]


def length_in_words(rows: int, hours: float | None, noun: str) -> str:
    """Return the calendar time that some rows stand for or, if that is unknown, their number."""
    return duration(3600 * hours) if hours else counted(rows, noun)


def healthy_running(steady: Figures, noun: str) -> str:
    """Return how much healthy running was tested, with the share of it in alarm, which a count of alarms hides."""
    length, share = length_in_words(steady["healthy_rows"], steady["healthy_hours"], noun), steady["false_alarm_rate"]
    return f"{length} of healthy running" + (f", {percent(share, 1)} of it in alarm" if share else "")


def false_alarm_rate(steady: Figures) -> str:
    """Return their rate in brackets, or nothing if it is zero or unknown."""
    if not steady["false_alarms_per_hour"]:
        return ""
    how = ", counting each hour that one stayed on" if steady["false_alarm_reminders"] else ""
    return f" ({how_often(steady['false_alarms_per_hour'])}{how})"


def false_alarm_bound(steady: Figures, noun: str) -> str:
    """The upper bound of their rate, as a clause."""
    if not steady["armed_rows"]:
        return "the rate cannot be measured, as no alarm could be raised in that time"
    bound, wait = steady["false_alarms_per_hour_bound"], int(steady["armed_rows"] / upper_bound(steady["false_alarms"]))
    most = how_often(bound) if bound else f"one in {counted(max(wait, 1), noun)}"
    return f"with {CONFIDENCE:.0%} confidence, at most {most}"
