"""The folds of validation: which rows are held out together, and how later rows are scored from earlier ones.

A model that has seen a row's near-copy, its neighbour in time or another window of its recording only has to remember
it. Scores from such splits are too good, and they pick settings that overfit. So `split_rows` keeps related rows
together.

Where rows change with time or from file to file, `service_split` shows what that will cost in service. Settings are
still chosen on folds that mix the whole log: a state that occurs only late in it would otherwise be unlearnable, and
the most timid model would win.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.errors import warn
from edgeelm.model import Floats, Ints
from edgeelm.model.record import Validation
from edgeelm.scoring.score import Score
from edgeelm.training.prepare.sampling import Sample
from edgeelm.wording import names_of

N_FOLDS = 5  # the usual number in cross-validation
UNUSED = -1  # the fold of a window that overlaps two stretches
EVERY_FOLD = -2  # the fold of a row whose repeats are spread over both sides
NEVER_SCORED = -3  # the fold of a row that is always fitted
NEAR_COPY = (0.025, 0.08)  # the root-mean-square difference, in deviations, below which rows are near-copies
SLOW_DRIFT = 0.8  # the correlation between consecutive rows above which a table is a log in time
N_STRETCHES = 40
BY_TIME, BY_ROWS_IN_ORDER = "stretches of time", "stretches of consecutive rows"
BY_RECORDING = "recording"
RECURRING = 8  # repeats of a typical row from which the inputs are discrete, and will recur in use

N_LATER = 3  # of N_FOLDS stretches, which are scored from what came before them
N_LATEST = 2  # of those for a classifier or a regressor; early stretches have seen little drift yet, and flatter it
FEWEST_ROWS = 4 * N_FOLDS
WANDERS = 0.2  # of a feature's variance
SLIGHT_WANDER = 0.02  # of a feature's variance; less costs no score, however sure it is
CHANCE = 30  # a χ² of four degrees of freedom, as between five stretches, passes this once in 200,000 times
SURE = 2  # standard errors by which a stretch must do worse than the one before it, if drift is to count as growing
GROWTH = 0.2  # of the earlier stretch's loss, likewise; neighbouring rows are alike, so standard errors are too small
MOST_FEATURES = 128  # that are looked at for drift
# By how much random rows must lead: a share of the mistakes or of the error, and an amount.
FLATTERY, LEAST_FLATTERY = 0.25, 0.03


@dataclass(frozen=True)
class Split:
    """The fold in which each row of a sample is held out, and the words for how the folds were made."""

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
        """Return the rows to fit and the rows to score."""
        if self.forward:
            return np.flatnonzero((self.fold > fold) | (self.fold == NEVER_SCORED)), np.flatnonzero(self.fold == fold)
        shared = self.fold == EVERY_FOLD
        return np.flatnonzero((self.fold != fold) & (self.fold != UNUSED)), np.flatnonzero((self.fold == fold) | shared)


def classes_of(dataset: Dataset, sample: Sample) -> Ints:
    return sample.y.argmax(axis=1) if dataset.labels else np.zeros(len(sample), dtype=np.int64)


def split_rows(dataset: Dataset, sample: Sample, features: Floats, rng: np.random.Generator) -> Split | None:
    """Return the folds, or None if there are too few rows to hold any out."""
    classes = classes_of(dataset, sample)
    if dataset.starts is not None:
        split = _split_windows(dataset, sample, classes, rng)
    elif dataset.groups is not None:
        split = _split_groups(dataset, sample, classes, rng)
    elif np.median(sample.repeats) >= RECURRING:
        fold = np.where(sample.repeats >= N_FOLDS, EVERY_FOLD, random_split(dataset, sample, rng).fold)
        return Split(fold, N_FOLDS, "random rows; the same rows recur")
    else:
        groups, method = near_copies(np.hstack([features, sample.y])), "random rows, near-copies kept together"
        is_detector = not dataset.n_outputs
        if len(sample) > N_STRETCHES and (dataset.clocked or _drifts(features, classes, sample.position, is_detector)):
            in_time = sample.position.argsort().argsort()
            groups, method = (in_time * N_STRETCHES // len(sample))[groups], BY_ROWS_IN_ORDER
        split = deal(groups, classes, method, rng)
    return split if split.n_folds > 1 and (split.fold >= 0).sum() >= 4 else None


def near_copies(rows: Floats) -> Ints:
    """Return for each row of scaled features and targets the first row of its cluster of near-copies."""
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


def _drifts(features: Floats, classes: Ints, position: Ints, is_detector: bool) -> bool:
    """Return whether consecutive rows resemble each other more than their class explains."""
    order = position.argsort()
    residual = features[order, :64]
    for label in np.unique(classes):
        residual[classes[order] == label] -= residual[classes[order] == label].mean(axis=0)
    energy = np.einsum("ij,ij->j", residual, residual)
    lagged = np.einsum("ij,ij->j", residual[1:], residual[:-1])
    slow = lagged[energy > 1e-9] / energy[energy > 1e-9] > SLOW_DRIFT
    # One slow column may only be what a table was sorted by, but it is enough to set a detector off.
    return bool(slow.any() and (is_detector or slow.mean() >= 0.5))


def deal(groups: Ints, classes: Ints, method: str, rng: np.random.Generator, n_folds: int = N_FOLDS) -> Split:
    """Deal whole groups to the folds like cards, class by class, so that each fold gets its share of each."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    n_folds = min(n_folds, len(first))
    order = np.lexsort((rng.random(len(first)), classes[first]))
    return Split((order.argsort() % n_folds)[group_of], n_folds, method)


def random_split(dataset: Dataset, sample: Sample, rng: np.random.Generator) -> Split:
    return deal(np.arange(len(sample)), classes_of(dataset, sample), "random rows", rng)


def _groups_per_class(groups: Ints, classes: Ints) -> Ints:
    return np.bincount(np.unique(np.column_stack([classes, groups]), axis=0)[:, 0], minlength=classes.max() + 1)


def _split_groups(dataset: Dataset, sample: Sample, classes: Ints, rng: np.random.Generator) -> Split:
    """Hold out whole groups. A class that lies in one group could never be learned so, and is cut into stretches."""
    assert dataset.groups is not None
    groups, method = dataset.groups[sample.position], dataset.grouped_by or "group"
    alone = _groups_per_class(groups, classes)[classes] == 1
    if alone.any():
        _warn_of_lone_groups(dataset, classes[alone], method)
        for label in np.unique(classes[alone]):
            rows = np.flatnonzero(classes == label)
            stretch = sample.position[rows].argsort().argsort() * N_FOLDS // len(rows)
            groups[rows] = groups.max() + 1 + stretch
        method = BY_ROWS_IN_ORDER if alone.all() else f"{method}, or stretches of rows where a class has only one"
    return deal(groups, classes, method, rng)


def _warn_of_lone_groups(dataset: Dataset, lone_classes: Ints, grouped_by: str) -> None:
    what = f'Class "{dataset.labels[lone_classes.min()]}"' if dataset.labels else "All of the data"
    warn(
        f"{what} occurs in one group only ({grouped_by}), so validation cannot show how the model does on a new one. "
        "Record it on more machines or people."
    )


def _split_windows(dataset: Dataset, sample: Sample, classes: Ints, rng: np.random.Generator) -> Split:
    """Hold out whole recordings. A class with only one is cut into stretches, less the windows that overlap a cut."""
    assert dataset.starts is not None
    groups = np.zeros(len(sample), dtype=np.int64) if dataset.groups is None else dataset.groups[sample.position]
    method = dataset.grouped_by or BY_RECORDING
    alone = _groups_per_class(groups, classes)[classes] == 1
    if alone.any() and dataset.files is not None and method != BY_RECORDING:
        _warn_of_lone_groups(dataset, classes[alone], method)
        groups = np.where(alone, groups.max() + 1 + dataset.files[sample.position], groups)
        method = BY_RECORDING if alone.all() else f"{method}, or by recording where a class has only one"
    starts, per_class = dataset.starts[sample.position], _groups_per_class(groups, classes)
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
                free_from = starts[clear[-1]] + dataset.inputs.window + dataset.look_ahead
    if alone.any():
        method = BY_TIME if alone.all() else f"{method}, or stretches of time where a class has only one"
    used, fold[fold >= 0] = np.unique(fold[fold >= 0], return_inverse=True)
    return Split(fold, len(used), method)


def service_split(dataset: Dataset, sample: Sample, split: Split, rng: np.random.Generator) -> Split | None:
    """Return folds of whole files, or else of later stretches that are scored from earlier ones.

    The result is None where `split` is already as hard as service, or the order of the rows means nothing.
    """
    classes = classes_of(dataset, sample)
    if dataset.look_ahead or len(sample) < FEWEST_ROWS or (split.fold < 0).all():
        return None
    detects, has_windows = not dataset.n_outputs, dataset.starts is not None
    if detects and has_windows:
        in_time = split.method == BY_TIME and split.n_folds == N_FOLDS
        return _forward(split.fold, split.method) if in_time else None
    # The groups of recordings are only their runs of one label, unless they are named as machines or people.
    by_runs = has_windows and dataset.files is not None and dataset.grouped_by == BY_RECORDING
    if dataset.groups is not None and not by_runs:
        return None
    files = np.zeros_like(classes) if dataset.files is None else dataset.files[sample.position]
    n_files = np.array([len(np.unique(files[classes == label])) for label in np.unique(classes)])
    if dataset.groups is not None and n_files.max() > 1:
        runs_are_files = len(np.unique(dataset.groups[sample.position])) == len(np.unique(files))
        if runs_are_files or n_files.min() == 1:
            return None
    if n_files.min() > 1:
        by_file = deal(files, classes, "file", rng)
        fitted = (classes[by_file.sides(fold)[0]] for fold in range(by_file.n_folds))
        if all(len(np.unique(each)) == len(np.unique(classes)) for each in fitted):
            return by_file
    runs = _runs(sample.position, classes, files)
    is_log = not (split.by_rows or has_windows)
    if not (is_log or _changes_with_order(dataset, sample, runs)):
        return None
    if not (detects or dataset.clocked or has_windows or _unsorted(dataset)):
        return None
    stretch = _stretches(dataset, sample, runs)
    if len(np.unique(stretch[stretch >= 0])) < N_FOLDS:
        return None
    return _forward(stretch, BY_TIME if has_windows else BY_ROWS_IN_ORDER, N_LATER if detects else N_LATEST)


def farther_split(split: Split, losses: Sequence[Floats]) -> Split | None:
    """Return a harder split if the drift is growing, which shows as the last stretch doing clearly worse.

    `losses` are those of the held-out rows of each fold of a forward `split`, the latest first. What comes after the
    log will be worse again, so the last stretch is scored by a model that has not seen the one before it either.
    """
    if not split.forward or len(losses) < 2:
        return None
    last, before = losses[:2]
    noise = np.sqrt(last.var() / len(last) + before.var() / len(before))
    if last.mean() - before.mean() <= max(SURE * noise, GROWTH * before.mean()):
        return None
    fold = np.where(split.fold == 1, UNUSED, split.fold)
    return Split(fold, 1, f"{split.method}, with a gap since the drift is growing", forward=True)


def _stretches(dataset: Dataset, sample: Sample, runs: list[Ints]) -> Ints:
    """Number each run's fifths in time. A window that overlaps the fifth before its own is left UNUSED."""
    stretch = np.full(len(sample), UNUSED)
    for rows in runs:
        stretch[rows] = np.arange(len(rows)) * N_FOLDS // len(rows)
        if dataset.starts is not None:
            starts = dataset.starts[sample.position[rows]]
            for first in 1 + np.flatnonzero(np.diff(stretch[rows])):
                since_last = starts[first:] - starts[first - 1]
                stretch[rows[first:][(since_last >= 0) & (since_last < dataset.inputs.window)]] = UNUSED
    return stretch


def _changes_with_order(dataset: Dataset, sample: Sample, runs: list[Ints]) -> bool:
    """Tell whether some feature of a class, or a regression's error, moves between stretches by more than chance."""
    features = _standardized(sample.unscaled[:, :: sample.unscaled.shape[1] // MOST_FEATURES + 1])
    if dataset.n_outputs and not dataset.labels:
        # The inputs may stay as they were while their effect on the target changes.
        centred = sample.y[:, :1] - sample.y[:, :1].mean()
        errors = centred - features @ np.linalg.lstsq(features, centred, rcond=None)[0]
        features = np.hstack([features, _standardized(np.hstack([errors, errors * features]))])
    chance = CHANCE * dataset.inputs.overlap * np.sqrt(len(runs)) / len(sample)
    return bool(np.any(drift_variance(dataset, sample, features) > max(SLIGHT_WANDER, chance)))


def _standardized(values: Floats) -> Floats:
    deviation = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def drift_variance(dataset: Dataset, sample: Sample, features: Floats) -> Floats:
    """Return each feature's variance between long stretches of one file and class, less what noise alone would give."""
    classes, runs = classes_of(dataset, sample), dataset.groups if dataset.files is None else dataset.files
    overlap = dataset.inputs.overlap
    total, count = np.zeros(features.shape[1]), 0
    for rows in _runs(sample.position, classes, 0 * classes if runs is None else runs[sample.position]):
        if len(rows) >= FEWEST_ROWS * overlap:
            stretches = np.array_split(features[rows], N_FOLDS)
            noise = np.mean([part.var(axis=0) for part in stretches], axis=0) * overlap * (N_FOLDS - 1) / len(rows)
            total += len(rows) * (np.var([part.mean(axis=0) for part in stretches], axis=0) - noise)
            count += len(rows)
    return np.maximum(total, 0) / max(count, 1)


def wandering(names: Sequence[str], variance: Floats) -> list[str]:
    """Return the names of the features that wander, the worst first."""
    return list(dict.fromkeys(names[i] for i in np.argsort(-variance, kind="stable") if variance[i] > WANDERS))


def _unsorted(dataset: Dataset) -> bool:
    """Return whether the rows' order may be that of time, since they are not sorted by an input or the target."""
    rows = slice(None, None, len(dataset.x) // 2000 + 1)
    values = np.hstack([dataset.x[rows], dataset.y[rows, : 0 if dataset.labels else None]]).astype(np.float64)
    steps = np.diff(values, axis=0)
    return not np.any(((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & ((steps != 0).sum(axis=0) >= N_FOLDS))


def _runs(position: Ints, classes: Ints, files: Ints) -> list[Ints]:
    """Return the rows of each class in each file, in order."""
    order = np.lexsort((position, files, classes))
    return np.split(order, 1 + np.flatnonzero(np.diff(classes[order]) | np.diff(files[order])))


def _forward(stretch: Ints, method: str, n_scored: int = N_LATER) -> Split:
    """Return a split that scores each stretch from those before it. Stretches count up in time, and folds down."""
    fold = N_FOLDS - 1 - stretch
    fold = np.where(stretch < 0, UNUSED, np.where(fold < n_scored, fold, NEVER_SCORED))
    return Split(fold, n_scored, method, forward=True)


def warn_of_drift(validation: Validation) -> None:
    """Warn if random rows score clearly better than the later rows or other files that validation held out."""
    metric, wandering = validation["metric"], validation.get("wandering")
    found = Score(metric, validation["score"])
    random = Score(metric, validation.get("random_score", found.value))
    wrong = 1 - found.value if metric == "accuracy" else found.value
    if found.behind(random) <= max(FLATTERY * wrong, LEAST_FLATTERY):
        return
    where = "other files" if validation["method"] == "file" else "later rows"
    said = [f"The data drifts: random rows would show {random}, but {where} give {found.figure}."]
    if wandering:
        said.append(f"{names_of(wandering, 4)} wander{'s' * (len(wandering) == 1)} with time.")
    warn(" ".join([*said, "Train on data that covers more conditions, or --drop what wanders."]))
