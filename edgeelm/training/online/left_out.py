"""The rows that learning left out, in words."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from edgeelm import progress
from edgeelm.errors import warn
from edgeelm.wording import counted, quoted

REASONS = {
    "outlier": "lies far beyond all earlier rows. If such rows go on, they are learned",
    "stuck": "has stopped changing, as it never did in training. Check the sensor",
}


class LeftOut(NamedTuple):
    """Rows with one cause. `name` is the value to blame in the `first`, which counts from 0."""

    cause: Literal["outlier", "stuck", "stopped"]
    first: int
    n_rows: int
    name: str

    def after(self, n_earlier: int) -> "LeftOut":
        return self._replace(first=n_earlier + self.first)


def warn_of_left_out(found: Iterable[LeftOut], place: str = "") -> None:
    """One warning a cause, which names its first row."""
    every = list(found)
    if n_stopped := sum(each.n_rows for each in every if each.cause == "stopped"):
        progress.note(
            f"{place}{counted(n_stopped, 'window')} left out, as the machine had stopped. If it really runs so much "
            "more quietly now, use --afresh."
        )
    for cause, reason in REASONS.items():
        if parts := [each for each in every if each.cause == cause]:
            rows, first = counted(sum(each.n_rows for each in parts), "example"), parts[0]
            warn(f"{place}{rows} left out. In example {first.first + 1:,}, {quoted(first.name)} {reason}.")
