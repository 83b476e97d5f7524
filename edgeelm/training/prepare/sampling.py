"""Bounded sets of rows: those that settings are chosen on, and those that a model's examples are made from."""

from dataclasses import dataclass

import numpy as np

from edgeelm.arrays import row_hashes
from edgeelm.dataset import Block, Dataset
from edgeelm.model import Examples, Floats, Inputs, Ints
from edgeelm.model.examples import MAX_EXAMPLE_VALUES, MAX_EXAMPLES
from edgeelm.model.part import float32
from edgeelm.training.framing import FrontStages, Targets

MAX_SEARCH_ROWS = 50_000
MAX_SEARCH_VALUES = 1 << 23


@dataclass(frozen=True)
class Sample:
    """Distinct rows, in an order that depends on their content alone. Exact repeats are folded into the weight."""

    position: Ints  # in the dataset's arrays
    unscaled: Floats
    y: Floats
    weight: Floats
    repeats: Ints
    complete: bool  # every training row is here

    def __len__(self) -> int:
        return len(self.position)


def draw_sample(
    dataset: Dataset,
    front: FrontStages,
    targets: Targets,
    n_rows: int,
    rng: np.random.Generator,
    most: int = MAX_SEARCH_ROWS,
) -> Sample:
    limit = max(2000, min(most, MAX_SEARCH_VALUES // max(front.standardize.n_in, dataset.n_outputs)))
    position, inflation = _stratified(dataset, limit, rng)
    parts = [dataset.rows(chunk) for chunk in np.array_split(position, -(-len(position) // 1024))]
    unscaled = np.vstack([front.unscaled(part.x) for part in parts])
    y = np.vstack([part.y for part in parts])
    weight = np.concatenate([np.ones(len(part.y)) if part.weight is None else part.weight for part in parts])
    identity = [unscaled, y] if dataset.groups is None else [unscaled, y, dataset.groups[position, None]]
    _, first, copy_of, repeats = np.unique(row_hashes(np.hstack(identity)), True, True, True)
    summed = np.bincount(copy_of, weight * inflation).astype(np.float64)
    return Sample(position[first], unscaled[first], targets(y[first]), summed, repeats, len(position) == n_rows)


def _stratified(dataset: Dataset, limit: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return about `limit` rows that count, with rare classes kept whole, and how many rows each stands for."""
    classes = dataset.y[:, 0].astype(int) if dataset.labels else np.zeros(len(dataset.y), dtype=int)
    counts = np.ones(len(classes), dtype=bool) if dataset.weight is None else dataset.weight > 0
    if dataset.class_weight is not None:
        counts &= dataset.class_weight[classes] > 0
    sizes = np.maximum(np.bincount(classes[counts], minlength=classes.max() + 1), 1)
    chance = np.minimum(1.0, np.maximum(limit / counts.sum(), limit / (4 * len(sizes)) / sizes))[classes]
    position = np.flatnonzero(counts & (rng.random(len(classes)) < chance))
    return position, 1 / chance[position]


def example_count(inputs: Inputs) -> int:
    return max(32, min(MAX_EXAMPLES, MAX_EXAMPLE_VALUES // inputs.size))


def extreme_rows(features: Floats, count: int) -> Ints:
    """Return the rows that lie farthest out: half by their distance from the mean, and half by a single feature."""
    distance = np.einsum("ij,ij->i", features, features)
    farthest = np.argsort(-distance, kind="stable")[: count // 2]
    rows = np.concatenate([features.argmin(axis=0), features.argmax(axis=0)])
    reach = np.abs(features[rows, np.tile(np.arange(features.shape[1]), 2)])
    return np.union1d(farthest, rows[np.argsort(-reach, kind="stable")[: count // 2]])


def as_examples(*blocks: Block) -> Examples:
    x, y = np.vstack([block.x for block in blocks]), np.vstack([block.y for block in blocks])
    first = np.sort(np.unique(row_hashes(x), return_index=True)[1])
    return Examples(float32(x[first]), y[first])
