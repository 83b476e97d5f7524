"""`edgeelm run` as an object: a source's bytes go in, and decisions and events come out."""

import time
from collections import deque
from collections.abc import Generator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm.data.options import flags_of
from edgeelm.data.recordings.rows import group_key
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.live.samples import SampleReader, Samples
from edgeelm.live.sources import Arrival, Source
from edgeelm.live.stream import Decision, Stream, unusable
from edgeelm.model import Inputs
from edgeelm.runtime.steady import SENSOR_FAULT, STATUS
from edgeelm.wording import names_of

Line = dict[str, Any]  # a decision, or an event

TICK_SECONDS = 0.1  # the longest wait for the source, and so how soon a stop or a silence is noticed
START_SECONDS = 3.0  # that a source may take to begin. Opening a port restarts many boards
SAVE_SECONDS, LEARNING_SAVE_SECONDS = 60.0, 5.0  # between saves: an SD card wears, but learning is slow to repeat
RATE_TOLERANCE = 0.1  # twice what `predict` allows a measured rate, as bursts blur a measurement of two seconds
REPLAY_FACTOR = 5  # times the rate of training, above which a pipe is taken to replay a recording
STARVED_WINDOWS = 8  # that could have been cut since the last decision, after which gaps count as a sensor fault
CONTEXT_SECONDS, MOST_WAITING = 60, 1 << 17  # of samples that wait for the first slow readings: about 10 MB of them
SPAN_SECONDS, SPAN_ARRIVALS = 2.0, 10  # over which a rate is measured, since samples come in bursts
STEADY = 0.05  # how far the rates of two spans may differ for them to count as the source's own
LONGEST_BURST_WAIT = 0.5  # seconds. After a longer wait the samples paused, and the measuring starts again
LEAST_SILENCE, FIRST_SILENCE = 3.0, 10.0  # seconds: for any source, and for one whose pace is not known yet
SILENT_WAITS = 5  # usual waits between samples, after which a source is silent
KEPT_WAITS = 16


class Service:
    """A stream that is fed from a source, for as long as that lasts.

    `state` is the file that keeps the stream across restarts. `silence` overrides the seconds without a sample that
    count as a sensor fault. With `any_rate`, the computer's clock is not used to refuse a source.
    """

    def __init__(
        self, stream: Stream, state: Path | None = None, silence: float | None = None, any_rate: bool = False
    ) -> None:
        self.stream, self._state, self._any_rate = stream, state, any_rate
        self._inputs = inputs = stream.model.inputs
        self._flags = flags_of(stream.model)  # as given now, and not as a restored model remembers them
        if state and state.exists() and state.stat().st_size:
            stream.restore(state).gap()
        stream.require_ready()
        self.pace = Pace(inputs, silence)
        self.recent = np.zeros((0, len(inputs.columns)))  # the latest window's samples
        self._is_stopped = self._is_silent = self._has_told_of_gap = False
        self._decided_at: int | None = stream.n_samples  # the count of samples then, or None once that is a fault
        self._saved: tuple[float, int, object] = 0.0, 0, None  # when, at which count of samples, and at which levels
        self._waiting: list[Samples] = []
        self._awaits_context = bool(inputs.context) and not inputs.clips

    def stop(self) -> None:
        """End `lines` after the samples at hand. It is safe to call from a signal handler."""
        self._is_stopped = True

    def lines(self, source: Source) -> Generator[list[Line], None, None]:
        """Yield the decisions and events of each moment, which may be none. The state is saved as it ends."""
        model, self._source = self.stream.model, source
        if self._flags.rpm_from and not source.is_file:
            raise UsageError("This model takes its speed from a file's name. Give it with --rpm N or --rpm COLUMN.")
        flags = replace(self._flags, skip_rows=None) if source.is_port else self._flags
        name = Path("standard input" if source.name == "-" else source.name)
        self._reader = SampleReader(model, name, flags, self.stream.hop, source.is_file)
        self._heard_at, self._was_lost = time.monotonic() + START_SECONDS, False
        self._is_first_block = True
        self._save()  # so that a folder which cannot be written to shows now, and not after hours of learning
        try:
            while not self._is_stopped:
                arrival = source.take(TICK_SECONDS)
                lines = self._take(arrival) if arrival else []
                lines += self._watch_silence(arrival.time if arrival and arrival.data else time.monotonic())
                lines += self._save_if_due()
                if lines and source.is_port:
                    received = datetime.now(UTC).isoformat(timespec="milliseconds")
                    lines = [line | {"received": received} for line in lines]
                yield lines
        finally:
            self._save()

    def _take(self, arrival: Arrival) -> list[Line]:
        reader, name, is_end = self._reader, self._source.name, arrival.kind == "end"
        if arrival.kind == "lost":
            self._was_lost, lines = True, self._push(reader.settle(), at_once=True)
            return [*lines, *self._end_stretch(), self._fault("port lost", f"{name} was lost. Waiting for it.")]
        lines = []
        if arrival.kind == "opened":
            reader.restart(may_be_cut=bool(arrival.data))
            self.pace.restart()
            self._is_first_block = True
            if self._was_lost:
                lines.append(_event("port back", f"{name} is open again."))
        n_before = reader.n_heard
        samples = reader.feed(arrival.data, is_end)
        if reader.n_heard > n_before and arrival.data:
            lines += self._hear(arrival, reader.n_heard - n_before)
        lines += self._push(samples, at_once=is_end)
        if is_end or (self._inputs.clips and reader.is_in_gap):
            lines += self._end_stretch()
        if is_end:
            self.stop()
            if self._decided_at == 0:
                context = " and a reading of its context" if self._inputs.context else ""
                warn(f"The input ended with no decision. Send at least one whole {self._inputs.noun}{context}.")
        return lines

    def _hear(self, arrival: Arrival, n_samples: int) -> list[Line]:
        """Note that samples came, and refuse them if they keep coming at the wrong rate."""
        if arrival.was_late:
            self.pace.restart()
        rate, trained = self.pace.add(arrival.time, n_samples), self._inputs.sample_rate
        is_checked = self._inputs.source == "recording" and not (self._any_rate or self._reader.has_clock)
        if rate and trained and is_checked and abs(rate / trained - 1) > RATE_TOLERANCE:
            is_replay = self._source.is_file or (not self._source.is_port and rate > REPLAY_FACTOR * trained)
            if not is_replay:
                raise EdgeElmError(
                    f"{self._source.name}: samples come at {rate:.4g} Hz, but the model was trained at {trained:g} Hz. "
                    "Set the device to that rate, and check that --baud can carry it. To replay a recording at another "
                    "pace, add --any-rate."
                )
        was_silent, self._is_silent, self._heard_at = self._is_silent, False, arrival.time
        return [_event("samples back", "Samples are coming again.")] if was_silent else []

    def _push(self, samples: Samples | None, at_once: bool = False) -> list[Line]:
        """Give samples to the stream. The first ones wait for their slow readings and take those, as in `predict`."""
        self._waiting += [samples] if samples else []
        if self._awaits_context and samples:
            for i, readings in enumerate(samples.context.T):
                if np.isnan(self.stream.context[i]) and np.isfinite(readings).any():
                    self.stream.context[i] = readings[np.isfinite(readings)][0]
            most = min(MOST_WAITING, CONTEXT_SECONDS * (self._inputs.sample_rate or np.inf))
            self._awaits_context = bool(np.isnan(self.stream.context).any()) and self._reader.n_heard < most
        if self._awaits_context and not at_once:
            return []
        blocks, self._waiting = self._waiting, []
        return [line for block in blocks for line in self._push_block(block)]

    def _push_block(self, samples: Samples) -> list[Line]:
        """Give samples to the stream, one unbroken run of one machine after another."""
        stream, values, is_sample, machines = self.stream, samples.values, samples.is_sample, samples.machines
        gaps, lines = samples.gaps | (unusable(stream.model, values) & is_sample), list[Line]()
        self.recent = np.concatenate([self.recent, values[is_sample]])[-self._inputs.window :]
        starts = (gaps | samples.begins | ~is_sample)[1:]
        if machines:
            starts |= np.array([earlier != later for earlier, later in pairwise(machines)], dtype=bool)
        for first, stop in pairwise([0, *(np.flatnonzero(starts) + 1).tolist(), len(values)]):
            is_gap, begins = gaps[first], samples.begins[first]
            if machines and machines[first] not in ("", stream.machine):
                was_named = bool(stream.machine)
                lines += self._end_stretch()
                stream.switch(machines[first])
                # The rows of a table's machines may take turns. A recording starts afresh, and loses no sample.
                is_gap, begins = (is_gap, False) if self._inputs.source == "table" else (False, was_named)
            if is_gap:
                lines += self._end_stretch()
                lines += self._tell_of_gap() if first or not self._is_first_block else []
            # A device that restarts must not clear an alarm, so the monitor of a port never starts afresh.
            if begins and not self._source.is_port:
                stream.reset()
            if not is_sample[first]:
                stream.push([], samples.context[first])
            lines += self._push_run(samples, first if is_sample[first] else first + 1, stop)
            lines += self._watch_decisions()
        self._is_first_block = False
        return lines

    def _push_run(self, samples: Samples, first: int, stop: int) -> list[Line]:
        stream, lines = self.stream, list[Line]()
        to_last_sample = first - stream.n_samples + self._inputs.window - 1  # from a window's start
        context = samples.context[first:stop] if self._inputs.context else None
        for decision in self._placed(stream.push(samples.values[first:stop], context)):
            if samples.time_of:
                decision["time"] = samples.time_of(decision["start"] + to_last_sample)
            lines.append(decision)
            if decision.get("needs") == 0:
                lines.append(_event("ready", "The detector has learned enough, and is watching now."))
        return lines

    def _placed(self, decisions: list[Decision]) -> list[Line]:
        """Note that these decisions were made, and add where their samples came from."""
        if decisions:
            self._decided_at, self._has_told_of_gap = decisions[-1]["start"] + self._inputs.window, False
        where = {"file": self._source.name} if self._inputs.source == "recording" else {}
        if self._inputs.group_column and self.stream.machine:
            where[group_key(self._inputs.group_column)] = self.stream.machine
        return [decision | where for decision in decisions]

    def _end_stretch(self) -> list[Line]:
        return self._placed(self.stream.gap())

    def _tell_of_gap(self) -> list[Line]:
        """Return the event of a gap, unless one was told of since the last decision. Between clips, gaps are usual."""
        self.pace.restart()
        if self._has_told_of_gap or self._inputs.clips:
            return []
        self._has_told_of_gap = True
        return [_event("gap", "A line was garbled, or samples were lost.") | {"start": self.stream.n_samples}]

    def _watch_decisions(self) -> list[Line]:
        """Report a sensor fault if samples come, but gaps leave no room for a window."""
        most = STARVED_WINDOWS * max(self._inputs.window, self.stream.hop)
        if self._decided_at is None or self.stream.n_samples - self._decided_at <= most or self._inputs.clips:
            return []
        self._decided_at = None
        if lacking := [each.name for each in compress(self._inputs.context, np.isnan(self.stream.context))]:
            return [self._fault("no context", f"No reading of {names_of(lacking)} has come. Have the device send one.")]
        return [
            self._fault("too many gaps", "Too many values are missing for a decision. Check the sensor and --baud.")
        ]

    def _watch_silence(self, now: float) -> list[Line]:
        limit = self.pace.silence
        if self._is_silent or self._is_stopped or self._source.is_file or not limit or now - self._heard_at < limit:
            return []
        self._is_silent, self.pace.rate, lines = True, None, self._push(self._reader.settle(), at_once=True)
        if self._inputs.source == "recording":
            lines += self._end_stretch()
        advice = "Check the sensor, its cable and --baud." if self._source.is_port else "Check the program that sends."
        return [*lines, self._fault("silence", f"No sample has come for {limit:.3g} s. {advice}")]

    def _fault(self, name: str, message: str) -> Line:
        """Return an event with the keys that a decision has in a sensor fault, which never clears an alarm."""
        level = self.stream.level
        line = _event(name, message) | {"decision": 1 if level == "alarm" else None, "status": STATUS[SENSOR_FAULT]}
        return line | {"level": level} if level else line

    def _save_if_due(self) -> list[Line]:
        """Save at once when the level changes or learning ends, and otherwise now and then."""
        when, n_samples, levels = self._saved
        wait = LEARNING_SAVE_SECONDS if self.stream.model.is_blank else SAVE_SECONDS
        is_stale = self.stream.n_samples != n_samples and time.monotonic() - when >= wait
        try:
            if is_stale or self.stream.levels != levels:
                self._save()
        except EdgeElmError as error:  # a full disk is no reason to stop watching
            return [_event("state not saved", str(error))]
        return []

    def _save(self) -> None:
        self._saved = time.monotonic(), self.stream.n_samples, self.stream.levels
        if self._state:
            self.stream.save(self._state, samples=False)


class Pace:
    """A meter of a source's pace by the computer's clock: its rate, and how long it may be silent."""

    def __init__(self, inputs: Inputs, silence: float | None) -> None:
        rate = inputs.file_rate if inputs.source == "series" else inputs.sample_rate
        self._expected = 1 / rate if rate else None  # seconds between samples
        self._is_regular = inputs.source == "recording" and self._expected is not None
        # Clips and snapshots come when they come.
        self._silence = 0.0 if silence is None and (inputs.clips or inputs.row_seconds) else silence
        self._waits: deque[float] = deque(maxlen=KEPT_WAITS)
        self._last: float | None = None
        self.rate: float | None = None  # over the last span
        self.restart()

    def restart(self) -> None:
        """Start measuring again, since samples were lost or held up."""
        self._start: float | None = None
        self._n_samples = self._n_arrivals = 0
        self._previous: float | None = None

    @property
    def silence(self) -> float:
        """The seconds without a sample after which the sensor counts as faulty. 0 means never."""
        if self._silence is not None:
            return self._silence
        usual = self._expected if self._is_regular or not self._waits else max(self._waits)
        return FIRST_SILENCE if usual is None else max(LEAST_SILENCE, SILENT_WAITS * usual)

    def add(self, time: float, n_samples: int) -> float | None:
        """Count samples that came at this time. Return the rate, each time that two spans in a row agree on it."""
        if self._last is not None:
            self._waits.append(time - self._last)
            if self._is_regular and time - self._last > max(LONGEST_BURST_WAIT, SILENT_WAITS * (self._expected or 0)):
                self.restart()
        self._last = time
        if self._start is None:
            self._start = time
            return None
        self._n_samples, self._n_arrivals = self._n_samples + n_samples, self._n_arrivals + 1
        if time - self._start < SPAN_SECONDS or self._n_arrivals < SPAN_ARRIVALS:
            return None
        previous, rate = self._previous, self._n_samples / (time - self._start)
        self._start, self._n_samples, self._n_arrivals = time, 0, 0
        self.rate = self._previous = rate
        return rate if previous and abs(rate / previous - 1) <= STEADY else None


def _event(name: str, message: str) -> Line:
    return {"event": name, "message": message}
