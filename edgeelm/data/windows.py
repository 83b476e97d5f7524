"""Cutting a stream of samples into windows."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeelm.data import limits
from edgeelm.data.dataset import Indices
from edgeelm.data.table import row_slices
from edgeelm.ir import Floats


class Windows(NamedTuple):
    x: Floats  # a read-only view: [windows, window × channels], sample by sample
    extra: Floats  # what went with each window's last sample
    run: int  # counts the runs that came before
    starts: Indices


def cut(pieces: Iterable[tuple[Floats, Floats, Floats]], window: int, hop: int) -> Iterator[Windows]:
    """Windows from consecutive pieces of one recording: (samples, keys, extra), each with one row a sample.

    A run is a stretch over which the keys stay the same. No window leaves its run, and a run with a NaN key has none.
    """
    run, key = -1, None
    position = start = 0  # of the next sample, and of the next window
    held = np.empty((0, 0))  # the samples from `start` up to `position`
    for samples, keys, extra in pieces:
        marks = np.nan_to_num(keys, nan=-np.inf)
        changes = np.flatnonzero((marks[1:] != marks[:-1]).any(axis=1)) + 1
        for first, stop in pairwise([0, *changes.tolist(), len(samples)]):
            if key is None or (marks[first] != key).any():
                run, key, start, held = run + 1, marks[first], position + first, samples[:0]
            if np.isinf(key).any():
                continue
            held = np.concatenate([held, samples[max(first, start - position) : stop]])
            if len(held) >= window:
                width = samples.shape[1]
                x = sliding_window_view(held.reshape(-1), window * width)[:: hop * width]
                starts = start + hop * np.arange(len(x))
                for part in row_slices(*x.shape):
                    yield Windows(x[part], extra[starts[part] + window - 1 - position], run, starts[part])
                start, held = start + hop * len(x), held[hop * len(x) :]
        position += len(samples)


def check_size(window: int, n_columns: int, flag: str) -> None:
    place = f"{flag} {window}"
    limits.refuse_above(limits.MAX_WINDOW_VALUES, window * n_columns, place, "values a window", "Use a shorter one.")
