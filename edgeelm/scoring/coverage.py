"""How often the truth lies inside a model's intervals."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from edgeelm.data import Rows
from edgeelm.ir.model import intervals_of
from edgeelm.scoring.running import Running


class Coverage:
    """Counts the blocks that pass through it."""

    def __init__(self, running: Running, asked: float) -> None:
        self.running, self.asked = running, asked
        self.intervals = intervals_of(running.model)
        self.half_width = self.intervals.half_widths(asked)
        self.inside, self.count = np.zeros(len(self.half_width)), 0

    def passing(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        for rows in blocks:
            assert rows.y is not None
            low, high = self.intervals.around(self.running.outputs(rows.x), self.asked)
            self.inside += ((low <= rows.y) & (rows.y <= high)).sum(axis=0)
            self.count += len(rows.x)
            yield rows

    def figures(self) -> dict[str, Any]:
        shares = self.inside / self.count
        return {
            "asked": self.asked,
            "coverage": float(shares.mean()),
            "coverage_by_output": shares.tolist(),
            "half_width": self.half_width.tolist(),
        }
