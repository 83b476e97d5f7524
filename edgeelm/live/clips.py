"""Cutting clips, such as gestures or knocks, from samples as they come."""

from collections.abc import Iterator

import numpy as np

from edgeelm.model import Floats
from edgeelm.runtime.windows import Cutter, StretchPart, Windows, padded

REST_SAMPLES = 64  # over which the rest level is averaged, as in the example application in C


class ClipCutter(Cutter):
    """A cutter that takes one clip from the start of each stretch, as `predict` does.

    With a `trigger`, it starts a clip whenever a channel leaves its rest level by more than that.
    """

    def __init__(self, window: int, trigger: float | None) -> None:
        super().__init__(window, window)
        self.trigger = trigger
        self._rest: Floats | None = None
        self._extra = np.zeros((1, 0))  # what went with the latest sample of the clip

    def add(self, part: StretchPart) -> Iterator[Windows]:
        if part.stretch != self.stretch:
            yield from self.finish()
            self.stretch, self.start, self.held, self._rest = part.stretch, part.start, part.samples[:0], None
            is_collecting = self.trigger is None
        else:
            is_collecting = len(self.held) > 0
        done = 0
        while done < len(part.samples):
            if not is_collecting:
                done += self._quiet_samples(part.samples[done:])
                self.start = part.start + done
            new = part.samples[done : done + self.window - len(self.held)]
            self.held, done, is_collecting = np.concatenate([self.held, new]), done + len(new), False
            self._extra = part.extra[done - 1 : done]
            if len(self.held) == self.window:
                yield from self.finish()

    def finish(self) -> Iterator[Windows]:
        if len(self.held):
            x, self.held = padded(self.held, self.window), self.held[:0]
            yield Windows(x, self._extra, self.stretch, np.array([self.start]))

    def _quiet_samples(self, samples: Floats) -> int:
        """Return how many of the samples come before the next clip."""
        if self.trigger is None:
            return len(samples)
        for count, sample in enumerate(samples):
            rest = sample if self._rest is None else self._rest
            self._rest = rest + (sample - rest) / REST_SAMPLES
            if np.abs(sample - rest).max() > self.trigger:
                return count
        return len(samples)
