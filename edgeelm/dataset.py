"""The rows to learn from, and the rows that a trained model is given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.arrays import BLOCK_VALUES, even_spans
from edgeelm.model import Floats, Inputs, Ints, Label, Stage

READER = 3  # kept in a model, since the first reader found other columns in some files, and the second guessed rates

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
RowSource = Callable[[], Iterator[tuple[Any, ...]]]  # reads some rows as (x, y) or (x, y, weight)


class Block(NamedTuple):
    """Some rows, with their targets and their weights."""

    x: Floats
    y: Floats
    weight: Floats | None


@dataclass(frozen=True)
class Dataset:
    """The rows to train on, in raw units: text as category codes, and NaN for gaps.

    It is a classification if there are `labels`, and then `y` is one column of class indices. A detector's `y` has no
    column. The readers and the estimators both make one, and training takes nothing else.

    If the input is large, `x` and `y` are a seeded sample of it, and `blocks()` reads every row again. `pieces` then
    gives the same rows, in order, as parts that can be read on any machine that has the files at the same paths.
    """

    inputs: Inputs
    x: NDArray[Any]  # [rows, inputs.size], of any real type; never copied whole
    y: Floats
    targets: tuple[str, ...]
    labels: tuple[Label, ...] = ()
    weight: Floats | None = None  # of each row. In a sample, it is how many rows of the input that row stands for
    class_weight: Floats | None = None

    # How the rows belong together, which decides how they are held out.
    groups: Ints | None = None  # rows of one group are never on both sides of a validation split
    grouped_by: str | None = None
    starts: Ints | None = None  # where each window begins in its recording or series
    look_ahead: int = 0  # samples past its window that a row's targets come from
    files: Ints | None = None  # the number of each row's file
    clocked: bool = False  # whether the rows of a file are known to follow each other in time

    blocks: RowSource | None = None
    pieces: Sequence[Any] = ()

    # What training adds.
    window_stage: Stage | None = None  # turns a raw window into features
    screens: tuple[Callable[[Block], Mask], ...] = ()  # which rows of `blocks` or `pieces` to keep

    # What the readers found in the whole input. Rows from arrays have none of it.
    task: str = ""
    description: str = ""
    n_rows: int = 0
    has_gaps: Mask = field(default_factory=lambda: np.zeros(0, dtype=bool))
    low: Floats = field(default_factory=lambda: np.zeros(0))
    high: Floats = field(default_factory=lambda: np.zeros(0))
    columns: tuple[str, ...] = ()  # every column of the table, in order
    spacing: str | None = None  # of a series with times, as in "every hour"
    target_units: tuple[str, ...] = ()  # as the files state them
    normal_labels: tuple[str, ...] = ()  # the labels that a detector's training rows had
    paths: tuple[Path, ...] = ()  # the files that were learned from, by their numbers
    reading: Mapping[str, Any] = field(default_factory=dict)  # the flags that they were read with

    @property
    def provenance(self) -> dict[str, Any]:
        """The entries for `Model.training`, by which `read_blocks` finds the target and reads files with no header."""
        optional = {"spacing": self.spacing, "normal_labels": list(self.normal_labels), "reading": dict(self.reading)}
        if self.task == "regress" and any(self.target_units):
            optional["target_units"] = list(self.target_units)
        entries = {"targets": list(self.targets), "columns": list(self.columns), "reader": READER}
        return entries | {key: value for key, value in optional.items() if value}

    @property
    def n_outputs(self) -> int:
        return len(self.labels) or self.y.shape[1]

    @property
    def counting(self) -> Ints:
        """The positions of the rows that have any weight."""
        return np.arange(len(self.x)) if self.weight is None else np.flatnonzero(self.weight)

    def rows(self, which: Any) -> Block:
        weight = None if self.weight is None else self.weight[which]
        return self._block(self.x[which], self.y[which], weight)

    def batches(self, min_rows: int = 256) -> Iterator[Block]:
        """Yield every row once, a bounded number at a time."""
        most = max(min_rows, BLOCK_VALUES // max(self.inputs.size, self.n_outputs))
        for x, y, *weights in self.blocks() if self.blocks else [(self.x, self.y, self.weight)]:
            weight = weights[0] if weights else None
            for rows in even_spans(len(x), most):
                block = self._block(x[rows], y[rows], None if weight is None else weight[rows])
                if self.blocks and self.screens and len(block.x):
                    kept = np.all([screen(block) for screen in self.screens], axis=0)
                    block = Block(block.x[kept], block.y[kept], None if block.weight is None else block.weight[kept])
                if len(block.x):
                    yield block

    def span(self, rows: slice) -> "Dataset":
        """Return the dataset of these rows of the arrays alone, without a copy."""
        weight = None if self.weight is None else self.weight[rows]
        x, y = self.x[rows], self.y[rows]
        return replace(self, x=x, y=y, weight=weight, groups=None, files=None, starts=None, blocks=None, pieces=())

    def _block(self, x: NDArray[Any], y: Floats, weight: Floats | None) -> Block:
        if self.class_weight is not None:
            weight = self.class_weight[y[:, 0].astype(int)] * (1.0 if weight is None else weight)
        if weight is not None and not weight.all():
            x, y, weight = x[weight > 0], y[weight > 0], weight[weight > 0]
        return Block(np.asarray(x, dtype=np.float64), y, weight)


def balanced_weights(y: Floats, n_classes: int, weight: Floats | None = None) -> Floats:
    """Return class weights that give each class the same total, and keep the sum over all rows."""
    totals = np.bincount(y[:, 0].astype(int), weight, n_classes)
    return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.zeros(n_classes), where=totals > 0)


@dataclass(frozen=True)
class Rows:
    """A block of rows for a trained model."""

    x: Floats
    y: Floats | None = None  # NaN where a row has no label, which only a detector or a monitor is given
    labels: tuple[str, ...] = ()  # the model's, then any new ones so far; `y` indexes them
    where: Mapping[str, Sequence[Any] | NDArray[Any]] = field(default_factory=dict)
    begins: Mask | None = None  # the rows at which a monitor starts afresh, since they start a history
    times: Floats | None = None  # in seconds, since 1970 if the date is known. NaN where nothing tells the time
    seconds: Floats | None = None  # the calendar time that each row stands for. NaN where it is not known
    machines: Indices | None = None  # the number of each row's group in a table. Each has a monitor of its own
    empty_rows: Sequence[int] = ()  # for each empty row of a table that was left out, the position that it had
    path_labels: tuple[str, ...] = ()  # if these rows are labelled by their file's path, the labels of all the files
