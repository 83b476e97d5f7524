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


def cut(pieces: Iterable[SampleBlock], window: int, hop: int) -> Iterator[Windows]:
    """Yield the windows of a recording. No window leaves its stretch."""
    stretch, start = -1.0, 0  # of the next window
    held = np.empty((0, 0))  # the samples from `start` on
    for part in parts(pieces):
        if part.stretch != stretch:
            stretch, start, held = part.stretch, part.start, part.samples[:0]
        new = part.samples[max(0, start - part.start) :]
        held = np.concatenate([held, new], out=np.empty((len(held) + len(new), new.shape[1])))  # sample by sample
        if len(held) >= window:
            width = held.shape[1]
            x = sliding_window_view(held.reshape(-1), window * width)[:: hop * width]
            starts = start + hop * np.arange(len(x))
            at_a_time = max(1, MOST_VALUES // x.shape[1])
            for first in range(0, len(x), at_a_time):
                rows = slice(first, first + at_a_time)
                yield Windows(x[rows], part.extra[starts[rows] + window - 1 - part.start], stretch, starts[rows])
            start, held = start + hop * len(x), held[hop * len(x) :]


def clip(pieces: Iterable[SampleBlock], window: int) -> Iterator[Windows]:
    """Yield one window from the start of each stretch.

    A short one is padded with each channel's median: its rest level.
    """
    for stretch, some in groupby(parts(pieces), key=lambda part: part.stretch):
        kept: list[StretchPart] = []
        for last in some:
            if not kept or last.start < kept[0].start + window:
                kept.append(last)
        samples = np.concatenate([part.samples for part in kept])[:window]
        x = np.tile(np.quantile(samples, 0.5, axis=0, method="lower"), (window, 1))
        x[: len(samples)] = samples
        yield Windows(x.reshape(1, -1), last.extra[-1:], stretch, np.array([kept[0].start]))
