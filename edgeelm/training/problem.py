"""The rows to learn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.model import Floats, Inputs, Ints, Label, Stage

BLOCK_VALUES = 1 << 17

RowSource = Callable[[], Iterator[tuple[Any, ...]]]  # reads some rows as (x, y) or (x, y, weight)


class Block(NamedTuple):
    x: Floats
    y: Floats
    weight: Floats | None


@dataclass(frozen=True)
class Problem:
    """The rows to train on.

    It is a classification if there are `labels`, and then `y` is one column of class indices. Otherwise it is a
    regression.
    """

    inputs: Inputs
    x: NDArray[Any]  # raw rows of any real type; never copied whole
    y: Floats
    targets: tuple[str, ...]
    labels: tuple[Label, ...] = ()
    weight: Floats | None = None
    class_weight: Floats | None = None
    window_stage: Stage | None = None  # turns a raw window into features
    groups: Ints | None = None  # rows of one group are never on both sides of a validation split
    grouped_by: str | None = None
    starts: Ints | None = None  # where each window begins in its recording or series
    look_ahead: int = 0  # samples past its window that a row's targets come from
    stream: RowSource | None = None  # every row, if x and y are only a sample
    partitions: Sequence[Any] = ()  # every row again, as pieces (or delayed pieces) for Dask to read
    screens: tuple[Callable[[Block], NDArray[np.bool_]], ...] = ()  # which rows of the stream or the pieces to keep
    files: Ints | None = None  # the file of each row
    clocked: bool = False  # whether the rows of a file are known to follow each other in time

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

    def blocks(self, min_rows: int = 256) -> Iterator[Block]:
        """Yield every row once, a bounded number at a time."""
        most = max(min_rows, BLOCK_VALUES // max(self.inputs.size, self.n_outputs))
        for x, y, *weights in self.stream() if self.stream else [(self.x, self.y, self.weight)]:
            weight = weights[0] if weights else None
            for rows in even_spans(len(x), most):
                block = self._block(x[rows], y[rows], None if weight is None else weight[rows])
                if self.stream and self.screens and len(block.x):
                    kept = np.all([screen(block) for screen in self.screens], axis=0)
                    block = Block(block.x[kept], block.y[kept], None if block.weight is None else block.weight[kept])
                if len(block.x):
                    yield block

    def span(self, rows: slice) -> "Problem":
        """Return the problem of these rows of the arrays alone, without a copy."""
        weight = None if self.weight is None else self.weight[rows]
        x, y = self.x[rows], self.y[rows]
        return replace(self, x=x, y=y, weight=weight, groups=None, files=None, starts=None, stream=None, partitions=())

    def _block(self, x: NDArray[Any], y: Floats, weight: Floats | None) -> Block:
        if self.class_weight is not None:
            weight = self.class_weight[y[:, 0].astype(int)] * (1.0 if weight is None else weight)
        if weight is not None and not weight.all():
            x, y, weight = x[weight > 0], y[weight > 0], weight[weight > 0]
        return Block(np.asarray(x, dtype=np.float64), y, weight)


def even_spans(n_rows: int, most: int) -> list[slice]:
    """Return the fewest runs of at most `most` rows, all about as long."""
    size = -(-n_rows // max(1, -(-n_rows // most))) or 1
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def balanced_weights(y: Floats, n_classes: int, weight: Floats | None = None) -> Floats:
    """Return class weights that give each class the same total, and keep the sum over all rows."""
    totals = np.bincount(y[:, 0].astype(int), weight, n_classes)
    return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.zeros(n_classes), where=totals > 0)
