"""A classifier's monitor: how long it waits, and where each class lies, so that a row unlike all is unknown."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.blas import dger

from edgeelm.model import Floats, Ints
from edgeelm.model.monitor import FAR, INT16_MAX, ONE, UNIT_LENGTH, NoveltyModel
from edgeelm.runtime.integer import to_int16

FEWEST_ROWS = 3  # of a class
MAX_FEATURES = 2048  # to choose among: the work grows with the square
N_CHOSEN = 40  # each costs flash for every class, and more found no more on held-out recordings
MOST_MEANS = 400  # of all classes together: with many classes, fewer features leave the flash to the network
FEWEST_CHOSEN = 8
N_DIRECTIONS = 6  # more would take another load or speed of a known class for something new
ROWS_A_DIRECTION = 20  # fewer would estimate a direction from noise
FINEST = 0.05  # deviations: the least spread that a feature is given within a class
MOST_STRETCH = 100  # the variance along a direction, beside that of the rest
MARGIN = 2.0  # over the 99th percentile of the training rows' squared distances
LIMIT = 2048**2  # the usual limit, in whole numbers


def switching_cost(error_rate: float) -> float:
    """Return the evidence that a change of class needs. Waiting pays only where single answers are often wrong."""
    return round(float(np.interp(error_rate, (0.02, 0.2), (1.7, 6))), 1)


def most_features(n_classes: int) -> int:
    """Return how many features the monitor may read to tell whether a row is unknown."""
    return int(np.clip(MOST_MEANS // n_classes, FEWEST_CHOSEN, N_CHOSEN))


def familiar(
    features: Floats, classes: Ints, labels: list[str], most_directions: int = N_DIRECTIONS
) -> NoveltyModel | None:
    """Return where each class lies, or None if the rows are too few or the features too many to tell."""
    # The mean of a row or two would give them away in the header. Such a class is treated as one that was never seen.
    is_common = np.bincount(classes)[classes] >= FEWEST_ROWS
    features, classes = features[is_common], classes[is_common]
    n_rows, size = features.shape
    present = np.bincount(classes, minlength=len(labels))
    freedom = n_rows - np.count_nonzero(present)
    if size > MAX_FEATURES or freedom < ROWS_A_DIRECTION:
        return None
    q, count = to_int16(features, ONE), most_features(len(labels))
    means = np.array([q[classes == k].mean(axis=0) if rows else np.zeros(size) for k, rows in enumerate(present)])
    residuals = (q - means[classes]) / ONE
    if size > count:
        chosen = _telling(q / ONE, residuals, count)
        found = familiar(features[:, chosen], classes, labels, most_directions)
        return found and replace(found, chosen=chosen)
    spread = np.sqrt(residuals.var(axis=0) + FINEST**2)
    u = residuals / spread
    directions = _directions(u, min(most_directions, freedom // ROWS_A_DIRECTION, size - 1))
    usual = np.quantile((u**2).sum(axis=1) - ((u @ directions.T) ** 2).sum(axis=1), 0.99)
    gain = np.clip(np.sqrt(LIMIT / (MARGIN * max(usual, 1.0))) / spread, 1, INT16_MAX)
    found = NoveltyModel(tuple(labels), means.round(), gain.round(), np.trunc(directions * UNIT_LENGTH), 0 * present)

    distances = found.squared_distances(q, classes)
    # A rare class that is wider than the others has a limit of its own.
    own = np.array([np.quantile(distances[classes == k], 0.9) if rows else 0 for k, rows in enumerate(present)])
    optimism = (n_rows + size) / freedom if n_rows < 4 * size else n_rows / freedom  # these rows set the means
    usual, rare = np.quantile(distances, [0.99, 0.999])  # a heavy tail reaches past the margin
    limits = optimism * np.maximum(MARGIN * own, max(MARGIN * usual, rare, LIMIT))
    found = replace(found, limits=np.minimum(limits, FAR // 4) // ONE * (present > 0))
    return replace(found, usual=int(np.clip(optimism * np.median(found.strangeness(q, classes)), 1, ONE)))


def _telling(features: Floats, residuals: Floats, count: int) -> Ints:
    """Pick the features that tell classes apart, one at a time, each for what it adds to those before it.

    Half best tell the classes apart, which is where a new fault shows. Half best explain all the other features, which
    shows a window that spans a change.
    """
    floor = FINEST**2 * np.eye(features.shape[1])
    total, within = (
        np.ascontiguousarray(np.cov(each, rowvar=False, bias=True) + floor) for each in (features, residuals)
    )
    free = np.ones(len(floor), dtype=bool)
    for turn in range(count):
        left = np.flatnonzero(free)
        explained = total.diagonal() if turn < count / 2 else np.einsum("ij,ij->i", total, total)
        spread = (within if turn < count / 2 else total).diagonal()
        free[best := left[np.argmax(explained[left] / spread[left])]] = False
        for covariance in (total, within):
            row = covariance[best].copy()
            # BLAS subtracts the outer product in place, which is several times faster with thousands of features.
            dger(-1 / row[best], row, row, a=covariance.T, overwrite_a=True)
    return np.flatnonzero(~free)


def _directions(u: Floats, count: int) -> Floats:
    """Return the widest directions, each as long as leaves it no wider than the rest; or else one of length 0."""
    size, covariance = u.shape[1], u.T @ u / len(u)
    if not count:
        return np.zeros((1, size))
    variances, vectors = eigh(covariance, subset_by_index=(size - count, size - 1))
    rest = (covariance.trace() - variances.sum()) / (size - count)
    left = np.clip(rest / np.maximum(variances, 1e-12), 1 / MOST_STRETCH, 1)
    return (vectors * np.sqrt(1 - left)).T
