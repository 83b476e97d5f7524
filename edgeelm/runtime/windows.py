"""Cutting a stream of samples into windows."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.model.part import Floats, Ints

MOST_VALUES = 500_000  # in the windows that are given out together, since whoever takes them makes a copy

# Samples, the number of each one's stretch or NaN for none, and the values that go with each.
SampleBlock = tuple[Floats, Floats, Floats]


class Windows(NamedTuple):
    x: Floats  # [windows, window × channels], sample by sample; it may be a read-only view
    extra: Floats  # what went with each window's last sample
    stretch: float
    starts: Ints


class StretchPart(NamedTuple):
    """The part of one stretch that lies in one piece."""

    stretch: float
    start: int
    samples: Floats
    extra: Floats


def parts(pieces: Iterable[SampleBlock]) -> Iterator[StretchPart]:
    """Yield the parts of each stretch. `pieces` are consecutive in one recording."""
    position = 0
    for samples, stretches, extra in pieces:
        marks = np.fmax(stretches, -1)
        for first, stop in pairwise([0, *(np.flatnonzero(marks[1:] != marks[:-1]) + 1).tolist(), len(samples)]):
            if marks[first] >= 0:
                yield StretchPart(marks[first], position + first, samples[first:stop], extra[first:stop])
        position += len(samples)


class Cutter:
    """A cutter that takes one part of a recording after another. No window leaves its stretch."""

    def __init__(self, window: int, hop: int) -> None:
        self.window, self.hop = window, hop
        self.stretch, self.start = -1.0, 0  # of the next window
        self.held = np.empty((0, 0))  # the samples from `start` on

    def add(self, part: StretchPart) -> Iterator[Windows]:
        """Yield the windows that this part completes."""
        window, hop = self.window, self.hop
        if part.stretch != self.stretch:
            self.stretch, self.start, self.held = part.stretch, part.start, part.samples[:0]
        new = part.samples[max(0, self.start - part.start) :]
        width = new.shape[1]
        self.held = np.concatenate([self.held, new], out=np.empty((len(self.held) + len(new), width)))  # by sample
        if len(self.held) < window:
            return
        x = sliding_window_view(self.held.reshape(-1), window * width)[:: hop * width]
        starts = self.start + hop * np.arange(len(x))
        self.start, self.held = self.start + hop * len(x), self.held[hop * len(x) :]
        at_a_time = max(1, MOST_VALUES // x.shape[1])
        for first in range(0, len(x), at_a_time):
            rows = slice(first, first + at_a_time)
            yield Windows(x[rows], part.extra[starts[rows] + window - 1 - part.start], self.stretch, starts[rows])

    def finish(self) -> Iterator[Windows]:
        """Yield what the end of a stretch completes, which for windows of one length is nothing."""
        yield from ()


def cut(pieces: Iterable[SampleBlock], window: int, hop: int) -> Iterator[Windows]:
    """Yield the windows of a recording."""
    cutter = Cutter(window, hop)
    for part in parts(pieces):
        yield from cutter.add(part)


def clip(pieces: Iterable[SampleBlock], window: int) -> Iterator[Windows]:
    """Yield one window from the start of each stretch."""
    for stretch, some in groupby(parts(pieces), key=lambda part: part.stretch):
        kept: list[StretchPart] = []
        for last in some:
            if not kept or last.start < kept[0].start + window:
                kept.append(last)
        samples = np.concatenate([part.samples for part in kept])[:window]
        yield Windows(padded(samples, window), last.extra[-1:], stretch, np.array([kept[0].start]))


def padded(samples: Floats, window: int) -> Floats:
    """Return a clip as one row. A short one is padded with each channel's median: its rest level."""
    x = np.tile(np.quantile(samples, 0.5, axis=0, method="lower"), (window, 1))
    x[: len(samples)] = samples
    return x.reshape(1, -1)
