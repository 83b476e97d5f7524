"""Rows, windows and steps in units of time."""

import re
from dataclasses import dataclass

from edgeelm.ir import Inputs
from edgeelm.report.page.charts import number
from edgeelm.wording import counted, duration


@dataclass(frozen=True)
class Timing:
    """`inputs` has the hop that the rows were cut with. `spacing` is a series' own, as in "every 15 minutes"."""

    inputs: Inputs
    spacing: str | None = None

    @property
    def per_second(self) -> float | None:
        return self.inputs.rows_per_second

    @property
    def overlap(self) -> float:
        inputs = self.inputs
        return max(0.0, 1 - inputs.hop / inputs.window) if inputs.source == "recording" and not inputs.clips else 0.0

    def independent(self, rows: int) -> int:
        """How many of so many windows share no sample."""
        return max(1, int(rows * (1 - self.overlap)))

    def of_samples(self, count: float) -> str:
        """Empty if the rate is unknown."""
        if not self.inputs.sample_rate or not count:
            return ""
        seconds = count / self.inputs.sample_rate
        return f"{number(1000 * seconds)} ms" if seconds < 1 else duration(seconds)

    def of_rows(self, count: float) -> str:
        """Return the calendar time of so many rows or windows, or nothing if it is unknown."""
        if self.inputs.row_seconds and count:
            return duration(count * self.inputs.row_seconds)
        return self.of_samples(count * (self.inputs.window if self.inputs.clips else self.inputs.hop))

    def of_steps(self, count: int) -> str:
        step = re.fullmatch(r"every (?:(\d+(?:\.\d+)?) )?([a-z ]+?)s?", self.spacing or "")
        if not step:
            return counted(count, "step")
        length = count * float(step[1] or 1)
        return f"{length:,g} {step[2]}{'s' * (length != 1)}"
