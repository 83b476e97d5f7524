"""Gathering examples into a Dataset: all of them if they are few, or else a sample drawn from the whole input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class ExampleSource:
    """A source of training examples that can be read any number of times."""

    title: str
    inputs: Inputs
    task: str
    targets: tuple[str, ...]
    labels: tuple[str, ...]
    counts: Sequence[int]  # the most rows there can be: of each class, or else one figure for all
    read: Callable[[], Iterable[Batch]]
    pieces: Sequence[Callable[[], Iterable[Batch]]]  # together the same as `read`, and picklable
    grouped_by: str | None = None
    columns: tuple[str, ...] = ()


def gather(examples: ExampleSource, describe: Callable[[int], str]) -> Dataset:
    """Read the examples into a Dataset. `describe` words what was understood, given the number of rows."""
    size = examples.inputs.size
    counts = np.array(examples.counts, dtype=np.int64)
    quotas = _quotas(counts, max(FEWEST_ROWS, min(limits.SAMPLE_ROWS, limits.SAMPLE_VALUES // size)))
    draw = _Draw(counts, quotas)
    low, high, has_gaps = np.full(size, np.nan), np.full(size, np.nan), np.zeros(size, dtype=bool)
    x, filled = np.empty((quotas.sum(), size)), 0
    parts: list[list[Any]] = []
    for batch in examples.read():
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
        raise EdgeElmError(f"{examples.title}: no row has a value for every target. Fill them in or change --target.")
    joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)]
    y, groups, starts, files, strata = joined
    n_rows = int(draw.seen.sum())
    description, weight = describe(n_rows), None
    if filled < n_rows:
        weight = (draw.seen / np.maximum(1, np.bincount(strata, minlength=len(counts))))[strata]
        description += f"\nSettings are chosen on a sample of {filled:,}, drawn from all of the input."

    return Dataset(
        inputs=examples.inputs,
        x=x[:filled],
        y=y,
        task=examples.task,
        targets=examples.targets,
        labels=examples.labels,
        groups=groups,
        grouped_by=examples.grouped_by,
        starts=starts,
        description=description,
        n_rows=n_rows,
        has_gaps=has_gaps,
        low=low,
        high=high,
        weight=weight,
        blocks=None if weight is None else partial(_pairs, examples.read),
        pieces=() if weight is None else tuple(partial(_pairs, piece) for piece in examples.pieces),
        columns=examples.columns,
        files=files,
    )


def _pairs(read: Callable[[], Iterable[Batch]]) -> Iterator[tuple[Floats, Floats]]:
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


def task_words(examples: ExampleSource, override: str = "") -> str:
    """Return the second line of a description. `override` is the task that the user might have meant instead."""
    target = names_of(examples.targets)
    words = {
        "classify": f"classify {target} into {counted(len(examples.labels), 'class')} ({listed(examples.labels, 10)})",
        "regress": f"estimate {target} as a number",
        "anomaly": "learn this data as healthy running, and alarm at anything else",
    }[examples.task]
    hint = {
        "regress": " If it is a quantity, use --task regress.",
        "classify": " If these are classes, use --task classify.",
    }
    return f"Task: {words}.{hint.get(override, '')}"
