"""Validation folds that keep related rows together.

A model that has seen a row's near-copy, its neighbour in time or another window of its recording only has to
remember it. Scores from such splits are too good, and they pick settings that overfit.
"""

from dataclasses import dataclass, replace

import numpy as np

from edgeelm.errors import warn
from edgeelm.ir import Floats, Ints
from edgeelm.training.prepare.sampling import Sample
from edgeelm.training.problem import Problem

N_FOLDS = 5
UNUSED = -1  # the fold of a window that overlaps two stretches
EVERY_FOLD = -2  # the fold of a row whose repeats are spread over both sides
NEVER_SCORED = -3  # the fold of a row that is always fitted
NEAR_COPY = (0.025, 0.08)  # the root-mean-square difference, in deviations, below which rows are near-copies
SLOW_DRIFT = 0.8  # the correlation between consecutive rows above which a table is a log in time
N_STRETCHES = 40
BY_TIME, BY_ROWS_IN_ORDER = "stretches of time", "stretches of consecutive rows"
BY_RECORDING = "recording"
RECURRING = 8  # repeats of a typical row from which the inputs are discrete, and will recur in use


@dataclass(frozen=True)
class Split:
    fold: Ints
    n_folds: int
    method: str
    forward: bool = False  # each fold is fitted to those of a higher number alone, which came before it

    @property
    def by_rows(self) -> bool:
        return self.method.startswith("random rows")

    def not_scoring(self, rows: np.ndarray) -> "Split":
        return replace(self, fold=np.where(rows, NEVER_SCORED, self.fold))

    def sides(self, fold: int) -> tuple[Ints, Ints]:
        """The rows to fit and the rows to score."""
        if self.forward:
            return np.flatnonzero((self.fold > fold) | (self.fold == NEVER_SCORED)), np.flatnonzero(self.fold == fold)
        shared = self.fold == EVERY_FOLD
        return np.flatnonzero((self.fold != fold) & (self.fold != UNUSED)), np.flatnonzero((self.fold == fold) | shared)


def classes_of(problem: Problem, sample: Sample) -> Ints:
    return sample.y.argmax(axis=1) if problem.labels else np.zeros(len(sample), dtype=np.int64)


def split_rows(problem: Problem, sample: Sample, features: Floats, rng: np.random.Generator) -> Split | None:
    """None if there are too few rows to hold any out."""
    classes = classes_of(problem, sample)
    if problem.starts is not None:
        split = _split_windows(problem, sample, classes, rng)
    elif problem.groups is not None:
        split = _split_groups(problem, sample, classes, rng)
    elif np.median(sample.repeats) >= RECURRING:
        return _split_recurring(sample, classes, rng)
    else:
        groups, method = near_copies(np.hstack([features, sample.y])), "random rows, near-copies kept together"
        watchful = not problem.n_outputs
        if len(sample) > N_STRETCHES and (problem.clocked or _drifts(features, classes, sample.position, watchful)):
            in_time = sample.position.argsort().argsort()
            groups, method = (in_time * N_STRETCHES // len(sample))[groups], BY_ROWS_IN_ORDER
        split = deal(groups, classes, method, rng)
    return split if split.n_folds > 1 and (split.fold >= 0).sum() >= 4 else None


def near_copies(rows: Floats) -> Ints:
    """For each row of scaled features and targets, the first row of its cluster of near-copies."""
    from scipy.spatial import KDTree

    n_rows, n_columns = rows.shape
    # A tree is no use in many dimensions, and a random projection keeps distances well enough.
    points = rows if n_columns <= 12 else rows @ np.random.default_rng(0).normal(0, 12**-0.5, (n_columns, 12))
    # In few dimensions honest neighbours lie close, so the bar for a copy is higher there.
    radius = np.clip(0.004 * n_columns, *NEAR_COPY) * np.sqrt(max(rows.var(axis=0).sum(), 1e-12))
    neighbours = KDTree(points).query(points, k=32 if n_rows < 20_000 else 8, eps=0.5, distance_upper_bound=radius)[1]
    # Following the lowest neighbour, unlike joining all neighbours, does not chain dense data into one cluster.
    leader = np.minimum(neighbours.min(axis=1), np.arange(n_rows))
    while (leader[leader] != leader).any():
        leader = leader[leader]
    return leader


def _drifts(features: Floats, classes: Ints, position: Ints, watchful: bool) -> bool:
    """Whether consecutive rows resemble each other more than their class explains."""
    order = position.argsort()
    residual = features[order, :64]
    for label in np.unique(classes):
        residual[classes[order] == label] -= residual[classes[order] == label].mean(axis=0)
    energy = np.einsum("ij,ij->j", residual, residual)
    lagged = np.einsum("ij,ij->j", residual[1:], residual[:-1])
    slow = lagged[energy > 1e-9] / energy[energy > 1e-9] > SLOW_DRIFT
    # One slow column may only be what a table was sorted by, but it is enough to set a detector off.
    return bool(slow.any() and (watchful or slow.mean() >= 0.5))


def deal(groups: Ints, classes: Ints, method: str, rng: np.random.Generator, n_folds: int = N_FOLDS) -> Split:
    """Deal whole groups to the folds like cards, class by class, so that each fold gets its share of each."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    n_folds = min(n_folds, len(first))
    order = np.lexsort((rng.random(len(first)), classes[first]))
    return Split((order.argsort() % n_folds)[group_of], n_folds, method)


def _split_recurring(sample: Sample, classes: Ints, rng: np.random.Generator) -> Split:
    fold = deal(np.arange(len(sample)), classes, "", rng).fold
    return Split(np.where(sample.repeats >= N_FOLDS, EVERY_FOLD, fold), N_FOLDS, "random rows; the same rows recur")


def _groups_per_class(groups: Ints, classes: Ints) -> Ints:
    return np.bincount(np.unique(np.column_stack([classes, groups]), axis=0)[:, 0], minlength=classes.max() + 1)


def _split_groups(problem: Problem, sample: Sample, classes: Ints, rng: np.random.Generator) -> Split:
    """Hold out whole groups. A class that lies in one group could never be learned so, and is cut into stretches."""
    assert problem.groups is not None
    groups, method = problem.groups[sample.position], problem.grouped_by or "group"
    alone = _groups_per_class(groups, classes)[classes] == 1
    if alone.any():
        _warn_of_lone_groups(problem, classes[alone], method)
        for label in np.unique(classes[alone]):
            rows = np.flatnonzero(classes == label)
            stretch = sample.position[rows].argsort().argsort() * N_FOLDS // len(rows)
            groups[rows] = groups.max() + 1 + stretch
        method = BY_ROWS_IN_ORDER if alone.all() else f"{method}, or stretches of rows where a class has only one"
    return deal(groups, classes, method, rng)


def _warn_of_lone_groups(problem: Problem, lone_classes: Ints, grouped_by: str) -> None:
    what = f'Class "{problem.labels[lone_classes.min()]}"' if problem.labels else "All of the data"
    warn(
        f"{what} occurs in one group only ({grouped_by}), so validation cannot show how the model does on a new one. "
        "Record it on more machines or people."
    )


def _split_windows(problem: Problem, sample: Sample, classes: Ints, rng: np.random.Generator) -> Split:
    """By recording; a class with a single recording is cut into stretches, less the windows that overlap a cut."""
    assert problem.starts is not None
    groups = np.zeros(len(sample), dtype=np.int64) if problem.groups is None else problem.groups[sample.position]
    method = problem.grouped_by or BY_RECORDING
    alone = _groups_per_class(groups, classes)[classes] == 1
    if alone.any() and problem.files is not None and method != BY_RECORDING:
        _warn_of_lone_groups(problem, classes[alone], method)
        groups = np.where(alone, groups.max() + 1 + problem.files[sample.position], groups)
        method = BY_RECORDING if alone.all() else f"{method}, or by recording where a class has only one"
    starts, per_class = problem.starts[sample.position], _groups_per_class(groups, classes)
    n_folds = min(N_FOLDS, int(np.median(per_class[per_class > 1]))) if (per_class > 1).any() else N_FOLDS
    alone = per_class[classes] == 1
    fold = np.full(len(sample), UNUSED)
    if not alone.all():
        fold[~alone] = deal(groups[~alone], classes[~alone], "", rng, n_folds).fold
    for label in np.flatnonzero(per_class == 1):
        rows = np.flatnonzero(classes == label)
        rows = rows[np.lexsort((sample.position[rows], starts[rows]))]
        free_from = 0
        for number, stretch in enumerate(np.array_split(rows, n_folds)):
            if len(clear := stretch[starts[stretch] >= free_from]):
                fold[clear] = number
                free_from = starts[clear[-1]] + problem.inputs.window + problem.look_ahead
    if alone.any():
        method = BY_TIME if alone.all() else f"{method}, or stretches of time where a class has only one"
    used, fold[fold >= 0] = np.unique(fold[fold >= 0], return_inverse=True)
    return Split(fold, len(used), method)
