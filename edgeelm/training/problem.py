"""The rows to learn from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.ir import Floats, Inputs, Ints, Label, Stage

BLOCK_VALUES = 1 << 19


class Block(NamedTuple):
    x: Floats
    y: Floats
    weight: Floats | None


@dataclass(frozen=True)
class Problem:
    """Classification if there are `labels`, and then `y` is one column of class indices. Otherwise regression."""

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
    stream: Callable[[], Iterator[tuple[Floats, Floats]]] | None = None  # every row, if x and y are only a sample

    @property
    def n_outputs(self) -> int:
        return len(self.labels) or self.y.shape[1]

    def rows(self, which: Any) -> Block:
        weight = None if self.weight is None else self.weight[which]
        return self._block(self.x[which], self.y[which], weight)

    def blocks(self) -> Iterator[Block]:
        """Every row once, a bounded number at a time."""
        size = max(1024, BLOCK_VALUES // max(self.inputs.size, self.n_outputs))
        if self.stream:
            for x, y in self.stream():
                yield from (self._block(x[at : at + size], y[at : at + size], None) for at in range(0, len(x), size))
        else:
            yield from (self.rows(slice(at, at + size)) for at in range(0, len(self.x), size))

    def _block(self, x: NDArray[Any], y: Floats, weight: Floats | None) -> Block:
        if self.class_weight is not None:
            weight = self.class_weight[y[:, 0].astype(int)] * (1.0 if weight is None else weight)
        if weight is not None and not weight.all():
            x, y, weight = x[weight > 0], y[weight > 0], weight[weight > 0]
        return Block(np.asarray(x, dtype=np.float64), y, weight)


def balanced_weights(y: Floats, n_classes: int, weight: Floats | None = None) -> Floats:
    """Class weights that give each class the same total, and keep the sum over all rows."""
    totals = np.bincount(y[:, 0].astype(int), weight, n_classes)
    return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.zeros(n_classes), where=totals > 0)
