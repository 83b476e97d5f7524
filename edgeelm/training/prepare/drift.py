"""Rows that change with time or from file to file, and the folds that show what that will cost in service.

Settings are still chosen on folds that mix the whole log: a state that occurs only late in it would otherwise be
unlearnable, and the most timid model would win.
"""

from collections.abc import Sequence

import numpy as np

from edgeelm.ir import Floats, Ints
from edgeelm.training.prepare.sampling import Sample
from edgeelm.training.prepare.splits import (
    BY_RECORDING,
    BY_ROWS_IN_ORDER,
    BY_TIME,
    N_FOLDS,
    NEVER_SCORED,
    UNUSED,
    Split,
    classes_of,
    deal,
)
from edgeelm.training.problem import Problem

N_LATER = 3  # of N_FOLDS stretches, which are scored from what came before them
N_LATEST = 2  # of those for a classifier or a regressor; early stretches have seen little drift yet, and flatter it
FEWEST_ROWS = 4 * N_FOLDS
WANDERS = 0.2  # of a feature's variance
SLIGHT_WANDER = 0.02  # of a feature's variance; less costs no score, however sure it is
CHANCE = 30  # a χ² of four degrees of freedom, as between five stretches, passes this once in 200,000 times
SURE = 2  # standard errors by which a stretch must do worse than the one before it, if drift is to count as growing
GROWTH = 0.2  # of the earlier stretch's loss, likewise; neighbouring rows are alike, so standard errors are too small
MOST_FEATURES = 128  # that are looked at for drift


def service_split(problem: Problem, sample: Sample, split: Split, rng: np.random.Generator) -> Split | None:
    """Return folds of whole files, or else of later stretches that are scored from earlier ones.

    The result is None where `split` is already as hard as service, or the order of the rows means nothing.
    """
    classes = classes_of(problem, sample)
    if problem.look_ahead or len(sample) < FEWEST_ROWS or (split.fold < 0).all():
        return None
    detects, has_windows = not problem.n_outputs, problem.starts is not None
    if detects and has_windows:
        in_time = split.method == BY_TIME and split.n_folds == N_FOLDS
        return _forward(split.fold, split.method) if in_time else None
    # The groups of recordings are only their runs of one label, unless they are named as machines or people.
    by_runs = has_windows and problem.files is not None and problem.grouped_by == BY_RECORDING
    if problem.groups is not None and not by_runs:
        return None
    files = np.zeros_like(classes) if problem.files is None else problem.files[sample.position]
    n_files = np.array([len(np.unique(files[classes == label])) for label in np.unique(classes)])
    if problem.groups is not None and n_files.max() > 1:
        runs_are_files = len(np.unique(problem.groups[sample.position])) == len(np.unique(files))
        if runs_are_files or n_files.min() == 1:
            return None
    if n_files.min() > 1:
        by_file = deal(files, classes, "file", rng)
        fitted = (classes[by_file.sides(fold)[0]] for fold in range(by_file.n_folds))
        if all(len(np.unique(each)) == len(np.unique(classes)) for each in fitted):
            return by_file
    runs = _runs(sample.position, classes, files)
    is_log = not (split.by_rows or has_windows)
    if not (is_log or _changes_with_order(problem, sample, runs)):
        return None
    if not (detects or problem.clocked or has_windows or _unsorted(problem)):
        return None
    stretch = _stretches(problem, sample, runs)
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


def _stretches(problem: Problem, sample: Sample, runs: list[Ints]) -> Ints:
    """Number each run's fifths in time. A window that overlaps the fifth before its own is left UNUSED."""
    stretch = np.full(len(sample), UNUSED)
    for rows in runs:
        stretch[rows] = np.arange(len(rows)) * N_FOLDS // len(rows)
        if problem.starts is not None:
            starts = problem.starts[sample.position[rows]]
            for first in 1 + np.flatnonzero(np.diff(stretch[rows])):
                since_last = starts[first:] - starts[first - 1]
                stretch[rows[first:][(since_last >= 0) & (since_last < problem.inputs.window)]] = UNUSED
    return stretch


def _changes_with_order(problem: Problem, sample: Sample, runs: list[Ints]) -> bool:
    """Tell whether some feature of a class, or a regression's error, moves between stretches by more than chance."""
    features = _standardized(sample.unscaled[:, :: sample.unscaled.shape[1] // MOST_FEATURES + 1])
    if problem.n_outputs and not problem.labels:
        # The inputs may stay as they were while their effect on the target changes.
        centred = sample.y[:, :1] - sample.y[:, :1].mean()
        errors = centred - features @ np.linalg.lstsq(features, centred, rcond=None)[0]
        features = np.hstack([features, _standardized(np.hstack([errors, errors * features]))])
    chance = CHANCE * problem.inputs.overlap * np.sqrt(len(runs)) / len(sample)
    return bool(np.any(wander(problem, sample, features) > max(SLIGHT_WANDER, chance)))


def _standardized(values: Floats) -> Floats:
    deviation = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def random_split(problem: Problem, sample: Sample, rng: np.random.Generator) -> Split:
    return deal(np.arange(len(sample)), classes_of(problem, sample), "random rows", rng)


def wander(problem: Problem, sample: Sample, features: Floats) -> Floats:
    """Each feature's variance between long stretches of one file and class, less what noise alone would give."""
    classes, runs = classes_of(problem, sample), problem.groups if problem.files is None else problem.files
    overlap = problem.inputs.overlap
    total, count = np.zeros(features.shape[1]), 0
    for rows in _runs(sample.position, classes, 0 * classes if runs is None else runs[sample.position]):
        if len(rows) >= FEWEST_ROWS * overlap:
            stretches = np.array_split(features[rows], N_FOLDS)
            noise = np.mean([part.var(axis=0) for part in stretches], axis=0) * overlap * (N_FOLDS - 1) / len(rows)
            total += len(rows) * (np.var([part.mean(axis=0) for part in stretches], axis=0) - noise)
            count += len(rows)
    return np.maximum(total, 0) / max(count, 1)


def wandering(names: Sequence[str], variance: Floats) -> list[str]:
    """The worst first."""
    return list(dict.fromkeys(names[i] for i in np.argsort(-variance, kind="stable") if variance[i] > WANDERS))


def _unsorted(problem: Problem) -> bool:
    """A table that was sorted by an input or its target has an order that is not time."""
    rows = slice(None, None, len(problem.x) // 2000 + 1)
    values = np.hstack([problem.x[rows], problem.y[rows, : 0 if problem.labels else None]]).astype(np.float64)
    steps = np.diff(values, axis=0)
    return not np.any(((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & ((steps != 0).sum(axis=0) >= N_FOLDS))


def _runs(position: Ints, classes: Ints, files: Ints) -> list[Ints]:
    """The rows of each class in each file, in order."""
    order = np.lexsort((position, files, classes))
    return np.split(order, 1 + np.flatnonzero(np.diff(classes[order]) | np.diff(files[order])))


def _forward(stretch: Ints, method: str, n_scored: int = N_LATER) -> Split:
    """Stretches count up in time, and folds down from the latest."""
    fold = N_FOLDS - 1 - stretch
    fold = np.where(stretch < 0, UNUSED, np.where(fold < n_scored, fold, NEVER_SCORED))
    return Split(fold, n_scored, method, forward=True)
