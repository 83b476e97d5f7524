"""From a device's bytes to samples, with the gaps between them. How the bytes are split makes no difference."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeelm.data.chronology import Chronology, FileClock, TimeFollower
from edgeelm.data.formats.lines import STAMP
from edgeelm.data.formats.serial_lines import LineBuffer, sample_form
from edgeelm.data.options import ReadFlags
from edgeelm.data.rates import Rate
from edgeelm.data.recordings.stretches import RARE
from edgeelm.data.sources import reading
from edgeelm.data.timing import PATIENCE
from edgeelm.dataset import Mask
from edgeelm.errors import EdgeElmError
from edgeelm.live.layout import Parsed, SampleLayout
from edgeelm.model import Floats, Inputs, Model

FILE_HEAD = 2048  # samples that show the layout of a file, for which nobody has to wait
MOST_HEAD = 256  # samples that a live source is waited for, even if its windows are longer
FEWEST_HEAD = {"table": 1, "series": 12, "recording": 32}  # enough to tell a clock from a channel, where that matters
FEWEST_TO_REFUSE = 16  # lines of one form. A starting board may print a few that are no samples
MOST_MESSAGES = 200  # lines that are kept while no sample comes
MOST_FORMS = 200  # of lines with numbers, beyond which they are no banner, but rows that each hold some other text
PACE_STEPS = 1024  # of a clock, after each of which its pace is checked again
PACE_TOLERANCE = 0.25  # wide, since the first lines gave the pace only roughly


class Samples(NamedTuple):
    """Some consecutive samples."""

    values: Floats  # [samples, channels]
    context: Floats  # as in `Parsed`
    is_sample: Mask
    machines: Sequence[str]
    gaps: Mask  # whether samples are missing before each
    begins: Mask  # whether the clock went back before each, or paused so long that `predict` would start afresh
    time_of: Callable[[int], str] | None  # gives the `time` of the window that ends with a sample


class SampleReader:
    """A reader of one source's bytes. It waits for enough lines to show their layout, and loses none of them."""

    def __init__(self, model: Model, name: Path, flags: ReadFlags, hop: int, is_file: bool = False) -> None:
        self._model, self._name, self._hop, self._flags = model, name, hop, replace(flags, skip_rows=None)
        self._n_skipped = flags.skip_rows or 0
        self._head_size = FILE_HEAD if is_file else _live_head(model.inputs)
        self._layout: SampleLayout | None = None
        self.n_heard = 0  # samples so far, or lines that look like them while the layout is not known
        self.restart()

    def restart(self, may_be_cut: bool = False) -> None:
        """Start again, as after a port was opened. With `may_be_cut`, that may have been in the middle of a line."""
        self._buffer, self._may_be_cut = LineBuffer(self._flags.encoding), may_be_cut
        self._waiting: list[str | None] = []  # the lines since the last sample
        self._look_again()

    @property
    def has_clock(self) -> bool:
        """Whether the lines carry a clock, by which their rate has been checked."""
        return self._timer is not None and self._timer.clock is not None and self._timer.clock.has_unit

    @property
    def is_in_gap(self) -> bool:
        """Whether a line that is no sample has come in the place of the next one."""
        return self._timer is not None and len(self._waiting) >= self._timer.layout.line_step

    def feed(self, data: bytes, is_last: bool = False) -> Samples | None:
        """Return the samples that these bytes complete, if any. Raises if the lines do not fit the model."""
        lines = self._buffer.add(data, is_last)
        lines, self._n_skipped = lines[self._n_skipped :], max(0, self._n_skipped - len(lines))
        if lines and self._may_be_cut:
            lines, self._may_be_cut = lines[bool(sample_form(lines[0] or "")) :], False
        if self._model.inputs.source == "table":  # whose rows do not have to follow each other
            lines = [line for line in lines if line is None or line.strip()]
        if self._timer is None:
            lines = self._wait_for_layout(lines, is_last)
        return self._read(self._timer, lines) if self._timer and (lines or is_last) else None

    def settle(self) -> Samples | None:
        """Stop waiting for more lines to show the layout, as the source has fallen silent."""
        if self._timer or max(self._forms.values(), default=0) < FEWEST_TO_REFUSE:
            return None
        lines = self._wait_for_layout([], is_last=True)
        return self._read(self._timer, lines) if self._timer else None

    def _look_again(self) -> None:
        self._timer: _Timer | None = None
        self._forms: Counter[str] = Counter()  # of the waiting lines that look like samples

    def _wait_for_layout(self, lines: Sequence[str | None], is_last: bool) -> list[str | None]:
        """Keep the lines until they show a layout, and then return them all from the first sample on."""
        size = self._head_size
        for count, line in enumerate(lines, start=1):
            self._waiting.append(line)
            if form := sample_form(line or ""):
                self._forms[form] += 1
                self.n_heard += 1
            n_alike, n_others = self._forms[form], len(self._waiting) - self._forms.total()
            # The rows of a table may hold words that make them look like messages, so those get a try too.
            is_due = n_alike % size == 0 if form else n_others >= MOST_MESSAGES
            must_fit = n_alike >= max(2 * size, FEWEST_TO_REFUSE) or len(self._forms) > MOST_FORMS
            if (is_due or must_fit) and (head := self._laid_out(form, must_fit)):
                return [*head, *lines[count:]]
            if n_others >= MOST_MESSAGES:
                self._waiting = [each for each in self._waiting if sample_form(each or "")]
        return self._laid_out("", must_fit=True) if is_last else []

    def _laid_out(self, form: str, must_fit: bool) -> list[str | None]:
        """Lay out the waiting lines, and return those from the first sample on, or none if they do not fit yet.

        A long banner can hide a few samples. So the lines are tried again from just above the first of this `form`.
        """
        forms = (sample_form(line or "") for line in self._waiting)
        first = next((i for i, each in enumerate(forms) if each == form), 0) if form else 0
        for start in sorted({0, max(first - 1, 0)}):
            try:
                return self._start_from(self._waiting[start:])
            except EdgeElmError as error:
                refusal = error
        if must_fit:
            raise refusal
        return []

    def _start_from(self, head: list[str | None]) -> list[str | None]:
        with reading(self._name):
            layout = SampleLayout(head, self._model, self._name, self._flags, self._layout)
        parsed = layout.parse(head[layout.skip :])
        if not np.any(np.isfinite(parsed.values).any(axis=1) & ~np.isinf(parsed.values).any(axis=1)):
            raise EdgeElmError(f"{self._name}: its lines hold no numbers for the model. Print one sample a line.")
        self._timer = _Timer(layout, parsed, self._name, self._hop)
        self.n_heard -= self._forms.total()  # they are about to be counted as samples
        self._layout, self._waiting = layout, []
        return head[layout.skip :]

    def _read(self, timer: "_Timer", new: list[str | None]) -> Samples | None:
        lines, step = self._waiting + new, timer.layout.line_step
        parsed = timer.layout.parse(lines)
        self._waiting = lines[parsed.lines[-1] + 1 :] if len(parsed.lines) else lines
        if len(self._waiting) > FEWEST_TO_REFUSE * step:
            self._sort_out_waiting(step)
        if not len(parsed.lines):
            return None
        self.n_heard += int(parsed.is_sample.sum())
        return timer.placed(parsed, np.diff(parsed.lines, prepend=-1) > step)

    def _sort_out_waiting(self, step: int) -> None:
        """Deal with many lines that are no samples. If they look like samples, the device prints another layout now."""
        # A board that is stuck repeats its message, while samples differ.
        if len({line for line in self._waiting if sample_form(line or "")}) > 2 * FEWEST_TO_REFUSE * step:
            lines, self._waiting = self._waiting, []
            self._look_again()
            self._waiting = self._wait_for_layout(lines, is_last=False) or self._waiting
        elif len(self._waiting) > MOST_MESSAGES * step:
            self._waiting = [None] * step + self._waiting[-step:]


def _live_head(inputs: Inputs) -> int:
    """Return how many samples to wait for. No decision is due before a window is full, but a clip may be short."""
    return FEWEST_TO_REFUSE if inputs.clips else min(max(inputs.window, FEWEST_HEAD[inputs.source]), MOST_HEAD)


class _Timer:
    """A follower of the clock in the lines of one layout, if they have one."""

    def __init__(self, layout: SampleLayout, head: Parsed, name: Path, hop: int) -> None:
        self.layout, self.clock, self._name = layout, layout.clock, name
        self._inputs = inputs = layout.model.inputs
        self._follower = TimeFollower(Chronology([name]), inputs, hop)
        self._reading, self._n_samples, self._is_new = np.nan, 0, True
        self._steps = np.zeros(0)  # of the clock, since its pace was last checked
        self._patience, self._is_always_timed = 1, False
        if self.clock:
            readings = layout.readings(head.time_cells)
            self._is_always_timed = inputs.source == "recording" and np.isnan(readings).mean() < RARE
            # A computer stamps lines in bursts, and a few of them do not show how long the usual wait can be.
            is_bursty = layout.table.names[self.clock.timing.column] == STAMP and len(readings) < FILE_HEAD
            self._patience = PATIENCE if is_bursty or inputs.clips else 1
            self._require_order_and_spacing(self.clock, readings)

    def placed(self, parsed: Parsed, gaps: Mask) -> Samples:
        """Return the samples with their times. `gaps` marks those that follow a line which is no sample."""
        inputs, clock, values = self._inputs, self.clock, parsed.values
        readings = self._n_samples + np.cumsum(parsed.is_sample) - 1.0
        if clock:
            readings = self.layout.readings(parsed.time_cells)
            pauses = clock.timing.pauses(readings, self._reading, self._patience)
            if self._is_always_timed:
                values[np.isnan(readings)] = np.nan
                self._check_pace(clock, np.diff(readings, prepend=self._reading))
            gaps, self._reading = gaps | pauses, readings[-1]
        begins, times, _ = self._follower.place(self._name, clock, readings, gaps)
        if inputs.source == "table" and clock:  # a pause between rows loses no sample
            gaps = gaps & ~pauses
        if self._is_new:  # the layout may be a new one, and whatever stood above it is no loss
            gaps[0], begins[0], self._is_new = True, False, False
        time_of = self._time_of(parsed, times)
        self._n_samples += int(parsed.is_sample.sum())
        return Samples(values, parsed.context, parsed.is_sample, parsed.machines, gaps, begins, time_of)

    def _time_of(self, parsed: Parsed, times: Floats) -> Callable[[int], str] | None:
        inputs, follower, n_before = self._inputs, self._follower, self._n_samples
        if parsed.time_cells and (inputs.source == "series" or not self.clock):
            return lambda last: parsed.time_cells[last].strip()
        if inputs.source == "series":  # whose rows are then counted from 1
            return lambda last: str(n_before + last + 1)
        if inputs.clips or not follower.tells_time:
            return None
        length = (inputs.window - 1) * (self.clock.step if self.clock else 1 / (inputs.sample_rate or np.inf))
        return lambda last: follower.texts(times[last : last + 1] - length)[0]

    def _require_order_and_spacing(self, clock: FileClock, readings: Floats) -> None:
        inputs = self._inputs
        if clock.timing.step < 0:
            raise EdgeElmError(f"{self._name}: its newest sample comes first. Sort it by time, oldest first.")
        step = float(np.nanmedian(np.diff(readings)))
        if inputs.source != "series" or not inputs.file_rate or step <= 0:  # a recording's rate was checked already
            return
        rate = Rate(1 / (step * clock.tick if clock.has_unit else step), PACE_TOLERANCE, per_tick=not clock.has_unit)
        if not rate.matches(inputs.file_rate):
            raise EdgeElmError(
                f"{self._name}: its rows are {1 / rate.hz:g} apart, but in training they were "
                f"{1 / inputs.file_rate:g} apart. Send them at that step."
            )

    def _check_pace(self, clock: FileClock, steps: Floats) -> None:
        """Refuse a device whose clock shows that it has changed its rate, as after it was given other firmware."""
        if self._patience > 1 or not clock.timing.pace:
            return
        self._steps = np.concatenate([self._steps, steps[steps >= 0]])
        while len(self._steps) >= PACE_STEPS:
            some, self._steps = self._steps[:PACE_STEPS], self._steps[PACE_STEPS:]
            usual = some[some <= clock.timing.longest]
            factor = (usual if 2 * len(usual) > len(some) else some).mean() / clock.timing.step
            if abs(factor - 1) > PACE_TOLERANCE and self.layout.table.names[clock.timing.column] != STAMP:
                raise EdgeElmError(
                    f"{self._name}: its samples now come {factor:.2g} times as far apart as at first. "
                    "Set the device to the rate of training."
                )
