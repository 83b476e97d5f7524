"""Keeping a learning model's examples current, so that export checks it on rows like those that it now meets."""

from dataclasses import replace

import numpy as np

from edgeelm.arrays import row_hashes
from edgeelm.ir import Examples, Floats, Ints, Model
from edgeelm.ir.part import float32
from edgeelm.training.prepare.sampling import MAX_EXAMPLE_VALUES, MAX_EXAMPLES

N_FARTHEST = 32


class ExampleKeeper:
    """The farthest rows, then the `latest` or else those of highest hash: a sample that no chunking can change."""

    def __init__(self, model: Model, latest: bool) -> None:
        self.start, self.latest = model.examples, latest
        self.count = max(32, min(MAX_EXAMPLES, MAX_EXAMPLE_VALUES // model.n_inputs))
        # Each block holds rows, their targets, their features, and whether they are generated.
        self.blocks = [(self.start.x, self.start.y, model.example_features(), ~self.start.is_real)]
        self.waiting = 0

    def add(self, x: Floats, y: Floats, features: Floats) -> None:
        # A recursive forecast learns from one step, while its examples hold the whole horizon.
        if y.shape[1] == self.start.y.shape[1]:
            self.blocks.append((float32(x), y.copy(), features.copy(), np.zeros(len(x), dtype=bool)))
            self.waiting += len(x)
        if self.waiting > self.count:
            self._thin()

    def renumber(self, moved: Ints) -> None:
        """Class i becomes class moved[i]."""
        self.blocks = [(x, moved[y.astype(int)].astype(np.float64), f, marks) for x, y, f, marks in self.blocks]

    def kept(self) -> Examples:
        self._thin()
        x, y, features, generated = self.blocks[0]
        summary = self.start.summary
        if summary:  # the read-out that was scored has changed
            summary = replace(summary, integer_scores=np.zeros(0))
        stored = features if self.start.features.size else self.start.features
        return Examples(x, y, generated.astype(np.int64), stored, summary)

    def _thin(self) -> None:
        x, y, features, generated = (np.concatenate(parts) for parts in zip(*self.blocks, strict=True))
        order = np.unique(row_hashes(x), return_index=True)[1]
        if self.latest:
            order = np.sort(order)
        wanted = np.arange(len(order)) >= len(order) - self.count
        wanted[np.argsort(-np.square(features[order]).sum(axis=1), kind="stable")[:N_FARTHEST]] = True
        rows = order[wanted]
        self.blocks, self.waiting = [(x[rows], y[rows], features[rows], generated[rows])], 0
