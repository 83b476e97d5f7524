"""Gathering examples into a Dataset: all of them if they are few, or else a sample drawn from the whole input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edgeelm.data import limits
from edgeelm.dataset import Dataset, Indices
from edgeelm.errors import EdgeElmError
from edgeelm.model import Floats, Inputs
from edgeelm.wording import counted, listed, names_of

SEED = 0
FEWEST_ROWS = 200  # in a sample, however wide they are


class Batch(NamedTuple):
    x: Floats
    y: Floats
    groups: Indices | None = None
    starts: Indices | None = None
    files: Indices | None = None


BatchSource = Callable[[], Iterable[Batch]]


def gather(
    title: str, inputs: Inputs, most: Sequence[int], read: BatchSource, pieces: Sequence[BatchSource]
) -> Dataset:
    """Read the examples into a Dataset, to which the caller adds the task and the names of the targets.

    `most` is how many rows there can be: of each class, or else one figure for all. The `pieces` together give the
    same rows as `read`, and can be pickled.
    """
    size, counts = inputs.size, np.array(most, dtype=np.int64)
    quotas = _quotas(counts, max(FEWEST_ROWS, min(limits.SAMPLE_ROWS, limits.SAMPLE_VALUES // size)))
    draw = _Draw(counts, quotas)
    low, high, has_gaps = np.full(size, np.nan), np.full(size, np.nan), np.zeros(size, dtype=bool)
    x, filled = np.empty((quotas.sum(), size)), 0
    parts: list[list[Any]] = []
    for batch in read():
        if not len(batch.x):
            continue
        low, high = np.fmin(low, np.fmin.reduce(batch.x)), np.fmax(high, np.fmax.reduce(batch.x))
        has_gaps |= np.isnan(batch.x).any(axis=0)
        strata = batch.y[:, 0].astype(np.int64) if len(counts) > 1 else np.zeros(len(batch.x), dtype=np.int64)
        rows = draw.rows(strata)
        x[filled : filled + len(rows)] = batch.x[rows]
        filled += len(rows)
        parts.append([None if each is None else each[rows] for each in (*batch[1:], strata)])
    if not filled:
        raise EdgeElmError(f"{title}: no row has a value for every target. Fill them in or change --target.")
    joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)]
    y, groups, starts, files, strata = joined
    n_rows = int(draw.seen.sum())
    dataset = Dataset(inputs, x[:filled], y, (), groups=groups, starts=starts, files=files)
    dataset = replace(dataset, n_rows=n_rows, has_gaps=has_gaps, low=low, high=high)
    if filled == n_rows:
        return dataset
    weight = (draw.seen / np.maximum(1, np.bincount(strata, minlength=len(counts))))[strata]
    pairs = tuple(partial(_pairs, piece) for piece in pieces)
    return replace(dataset, weight=weight, blocks=partial(_pairs, read), pieces=pairs)


def _pairs(read: BatchSource) -> Iterator[tuple[Floats, Floats]]:
    return ((np.ascontiguousarray(batch.x), batch.y) for batch in read() if len(batch.x))


def _quotas(counts: Indices, room: int) -> Indices:
    """Return how many rows to keep of each class.

    Shares are in proportion, after a tenth of the room is split evenly so that rare classes are well represented.
    """
    if counts.sum() <= room:
        return counts
    floor = np.minimum(counts, max(2, room // (10 * len(counts))))
    rest = counts - floor
    return floor + (rest * (max(0, room - floor.sum()) / max(1, rest.sum()))).astype(np.int64)


class _Draw:
    """A sampler that picks rows as they pass.

    Which of a class's rows are picked is fixed beforehand, so blocks do not matter.
    """

    def __init__(self, counts: Indices, quotas: Indices) -> None:
        rng = np.random.default_rng(SEED)
        self.seen = np.zeros(len(counts), dtype=np.int64)
        self._ranks = []
        for count, quota in zip(counts, quotas, strict=True):
            edges = np.arange(quota + 1) * count // max(1, quota)  # one row from each of `quota` equal stretches
            self._ranks.append(rng.integers(edges[:-1], edges[1:]))

    def rows(self, strata: Indices) -> Indices:
        order = np.argsort(strata, kind="stable")
        present, firsts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
        chosen = []
        for stratum, first, size in zip(present, firsts, sizes, strict=True):
            if stratum >= len(self.seen):
                raise EdgeElmError("The data changed while it was being read. Train on a copy.")
            ranks, seen = self._ranks[stratum], self.seen[stratum]
            start, stop = np.searchsorted(ranks, (seen, seen + size))
            chosen.append(order[first + ranks[start:stop] - seen])
            self.seen[stratum] += size
        return np.sort(np.concatenate(chosen))


def task_words(dataset: Dataset) -> str:
    """Return the second line of a description."""
    target = names_of(dataset.targets)
    words = {
        "classify": f"classify {target} into {counted(len(dataset.labels), 'class')} ({listed(dataset.labels, 10)})",
        "regress": f"estimate {target} as a number",
        "anomaly": "learn this data as healthy running, and alarm at anything else",
    }
    return f"Task: {words[dataset.task]}."
