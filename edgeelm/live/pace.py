"""The pace of a live source by the computer's clock: its rate, and how long it may be silent."""

from collections import deque

from edgeelm.model import Inputs

SPAN_SECONDS, SPAN_ARRIVALS = 2.0, 10  # over which a rate is measured, since samples come in bursts
STEADY = 0.05  # how far the rates of two spans may differ for them to count as the source's own
LONGEST_BURST_WAIT = 0.5  # seconds. After a longer wait the samples paused, and the measuring starts again
LEAST_SILENCE, FIRST_SILENCE = 3.0, 10.0  # seconds: for any source, and for one whose pace is not known yet
SILENT_WAITS = 5  # usual waits between samples, after which a source is silent
KEPT_WAITS = 16


class Pace:
    """A meter that is told of each arrival of samples."""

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
