"""The grid of widths and values of C that `tune` scores, and what its scores say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import add
from typing import Any, NamedTuple

import numpy as np

from edgeelm.arrays import BLOCK_VALUES
from edgeelm.errors import UsageError
from edgeelm.model import Floats
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Layer
from edgeelm.training.options import Settings, is_count, parse_activations
from edgeelm.training.prepare.splits import UNUSED, Split
from edgeelm.training.select import Candidate
from edgeelm.training.select.candidate import Fitter, readouts
from edgeelm.training.select.trials import margin, standard_error

MAX_WIDTH = 4096  # five folds' Gram matrices then take 0.7 GB
MAX_STEPS = 30  # of width, and of C
MAX_SEEDS = 100
NEGLIGIBLE = 0.001  # of accuracy, or of σ
MARKS = {"underfit": "▽", "overfit": "▲", "good": ""}


@dataclass(frozen=True)
class Grid:
    """The cells that `tune` scores, and what they have in common.

    Parameters
    ----------
    widths, Cs : lists
        Every width is tried with every C.
    activation, weight_scale
        As in `Settings`, but not "auto".
    n_seeds, seed : int
        Each cell is scored with the seeds `seed`, `seed + 1` and so on.

    Examples
    --------
    >>> grid = Grid(widths=(20, 50), Cs=(0.1, 10.0))
    """

    widths: Sequence[int] = (20, 50, 100, 200, 500)
    Cs: Sequence[float] = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
    activation: str | Sequence[str] = "relu"
    weight_scale: float = 1.0
    n_seeds: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(is_count(width, MAX_WIDTH) for width in self.widths):
            raise UsageError(f"Each width must be from 1 to {MAX_WIDTH:,} neurons, not {list(self.widths)}.")
        if not all(1e-30 < C < np.inf for C in self.Cs):
            raise UsageError(f"Each C must be positive and finite, not {list(self.Cs)}.")
        if not (0 < len(self.widths) <= MAX_STEPS and 0 < len(self.Cs) <= MAX_STEPS and 0 < self.n_seeds <= MAX_SEEDS):
            raise UsageError(f"A grid takes 1 to {MAX_STEPS} widths and values of C, and 1 to {MAX_SEEDS} seeds.")
        if not 0 <= self.seed <= 2**32 - self.n_seeds:
            raise UsageError(f"Each seed must be from 0 to {2**32 - 1}. Start from a lower one.")
        if "auto" in (self.activation, self.weight_scale):
            raise UsageError("The grid varies the width and C alone. Name an activation and a weight scale.")
        object.__setattr__(self, "widths", tuple(sorted(set(map(int, self.widths)))))
        object.__setattr__(self, "Cs", tuple(sorted(set(map(float, self.Cs)))))
        self.settings(self.seed)

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.n_seeds)

    def settings(self, seed: int) -> Settings:
        """Return the settings under which `train` fits the last cell."""
        return Settings(self.widths[-1], self.activation, self.Cs[-1], self.weight_scale, "fast", seed)

    def candidate(self, width: int, C: float) -> Candidate:
        return Candidate(parse_activations(self.activation), width, C, self.weight_scale)


class Losses(NamedTuple):
    """The weighted sums of mistakes or squared errors. The first axis is the side: fitted, then held out."""

    sums: Floats  # [2, folds, widths, Cs]
    weights: Floats  # [2, folds]
    trivial: Floats  # [folds]: of the commonest class or the mean, on the held-out side


def cross_validate(grid: Grid, rows: Fitter, split: Split, advance: Callable[[float], None]) -> Losses:
    """Return the losses of every cell of the grid. `advance` is told the share of the work that is done.

    That costs about one fit a C. Each row goes into one Gram matrix, its fold's, and the other folds' add up to a
    training set. A narrower layer is the first neurons of the widest, so one factor a fold and C solves every width.
    """
    candidate = grid.candidate(grid.widths[-1], grid.Cs[-1])
    features = rows.features(candidate)
    layer = candidate.plain_layer(features.shape[1], rows.seed)
    members = {fold: split.fold == fold for fold in np.unique(split.fold) if fold != UNUSED}
    grams = {fold: Gram.of(layer, features[its], rows.y[its], rows.weight[its]) for fold, its in members.items()}

    n_outputs = rows.y.shape[1]
    # The intercept comes first, so that each width's read-out is a top slice.
    tables = [np.empty((split.n_folds, len(grid.Cs), n_outputs, 1 + width)) for width in grid.widths]
    weights, trivial = np.zeros((2, split.n_folds, len(features))), np.empty(split.n_folds)
    for fold in range(split.n_folds):
        sums = reduce(add, (gram for other, gram in grams.items() if other != fold)).centred()
        for i, C in enumerate(grid.Cs):
            for table, network in zip(tables, readouts(layer, sums, replace(candidate, C=C), grid.widths), strict=True):
                table[fold, i, :, 0], table[fold, i, :, 1:] = network.intercept, network.beta.T
            advance((fold + i / len(grid.Cs)) / split.n_folds)
        for side, its in enumerate(split.sides(fold)):
            weights[side, fold, its] = rows.weight[its]
        trivial[fold] = row_losses(sums.mean_y[:, None], rows.y, rows.classifies) @ weights[1, fold]
    return Losses(_summed(layer, features, rows, tables, weights), weights.sum(axis=2), trivial)


def row_losses(outputs: Floats, y: Floats, classifies: bool) -> Floats:
    """Return mistakes or mean squared errors, [..., rows], of outputs that are [..., outputs, rows]."""
    if not classifies:
        return np.square(outputs - y.T).mean(axis=-2)
    # Several times faster than argmax over so short an axis. Of equal scores the first wins, as in a Model.
    top = outputs == outputs.max(axis=-2, keepdims=True)
    countdown = np.arange(y.shape[1], 0, -1, dtype=np.min_scalar_type(y.shape[1]))
    return ((top * countdown[:, None]).max(axis=-2) != countdown[y.argmax(axis=1)]).astype(np.float64)


def _summed(layer: Layer, features: Floats, rows: Fitter, tables: list[Floats], weights: Floats) -> Floats:
    n_folds, n_Cs, n_outputs, _ = tables[0].shape
    sums = np.zeros((2, n_folds, len(tables), n_Cs))
    size = max(128, min(1024, BLOCK_VALUES // (n_folds * n_Cs * n_outputs)))
    for start in range(0, len(features), size):
        block = slice(start, start + size)
        h = np.ones((len(features[block]), 1 + layer.width))
        h[:, 1:] = layer(features[block])
        for i, readout in enumerate(tables):
            outputs = readout.reshape(-1, readout.shape[-1]) @ h[:, : readout.shape[-1]].T
            losses = row_losses(outputs.reshape(n_folds, n_Cs, n_outputs, -1), rows.y[block], rows.classifies)
            sums[:, :, i] += np.einsum("fcr,sfr->sfc", losses, weights[:, :, block])
    return sums


def scores_of(mean_losses: Any, classifies: bool) -> Floats:
    """Return accuracy from the share of mistakes, or RMSE from the mean squared error."""
    return np.clip(1 - mean_losses, 0, 1) if classifies else np.sqrt(mean_losses)


def landscape(grid: Grid, runs: Sequence[Losses], classifies: bool, n_held_out: float = np.inf) -> dict[str, Any]:
    """Return plain figures from one run a seed. Each table has a row for each width and a column for each C."""
    mean_losses = np.array([run.sums.sum(axis=1) / run.weights.sum(axis=1)[:, None, None] for run in runs])
    by_seed = scores_of(mean_losses, classifies)
    training, validation = by_seed.mean(axis=0)
    fitted_error, error = (1 - training, 1 - validation) if classifies else (training, validation)
    # Of equal cells the first wins: the narrowest, and then the most regularised.
    best: tuple[Any, ...] = np.unravel_index(error.round(12).argmin(), error.shape)
    luck = max(NEGLIGIBLE, by_seed[:, 1, best[0], best[1]].std() / np.sqrt(max(1, len(runs) - 1)))
    if classifies:  # where the best makes no mistake nothing varies, yet one row proves nothing
        luck = max(luck, 1 / n_held_out + 1e-9)
    noise = margin(np.mean([_noise(run, best, classifies) for run in runs], axis=0), error[best], luck)

    good = error <= error[best] + noise
    # A poor cell overfits if its width has room enough by this C, or if a lower C fits less closely and does better.
    has_room = np.logical_or.accumulate(good | (fitted_error <= fitted_error[best] + 1e-12), axis=1)
    closer = fitted_error <= np.minimum.accumulate(fitted_error, axis=1) + NEGLIGIBLE
    overfits = has_room | (closer & (error > np.minimum.accumulate(error, axis=1) + noise))
    fit = np.where(good, "good", np.where(overfits, "overfit", "underfit"))
    narrowest = int((fit == "good").any(axis=1).argmax())

    def cell(i: Any, j: Any) -> dict[str, Any]:
        return {
            "n_hidden": grid.widths[i],
            "C": grid.Cs[j],
            "training": float(training[i, j]),
            "validation": float(validation[i, j]),
            "validation_by_seed": by_seed[:, 1, i, j].tolist(),
        }

    return {
        "metric": "accuracy" if classifies else "rmse_sigma",
        "widths": list(grid.widths),
        "Cs": list(grid.Cs),
        "seeds": list(grid.seeds),
        "activation": ",".join(grid.candidate(1, 1).activations),
        "weight_scale": grid.weight_scale,
        "training": training.tolist(),
        "validation": validation.tolist(),
        "validation_spread": by_seed[:, 1].std(axis=0).tolist(),
        "baseline": float(np.mean([scores_of(run.trivial.sum() / run.weights[1].sum(), classifies) for run in runs])),
        "fit": fit.tolist(),
        "best": cell(*best),
        "narrowest_good": cell(narrowest, error[narrowest].round(12).argmin()),
    }


def _noise(run: Losses, best: tuple[Any, ...], classifies: bool) -> Floats:
    """Return how far each cell may lag by chance: two standard errors of its difference from the best, fold by fold.

    An erratic cell must not pass by being erratic, so it is at most one standard error of the best's own score.
    """
    used = run.weights[1] > 0
    by_fold = scores_of(run.sums[1, used] / run.weights[1, used, None, None], classifies)
    by_fold = np.moveaxis(by_fold, 0, -1)
    return np.minimum(2 * standard_error(by_fold - by_fold[best]), standard_error(by_fold[best]))


def region_in_words(study: Mapping[str, Any], fit: str) -> str:
    """Return the cells of one kind, if any, as in "20 to 50 neurons at every C; 100 neurons at C ≤ 0.01"."""
    spans = [_Cs_in_words(study["Cs"], [kind == fit for kind in row]) for row in study["fit"]]
    phrases = []
    for Cs, run in groupby(zip(study["widths"], spans, strict=True), key=lambda place: place[1]):
        widths = [width for width, _ in run]
        span = f"{widths[0]} to {widths[-1]}" if len(widths) > 1 else widths[0]
        phrases += [f"{span} neurons at {Cs}"] if Cs else []
    return "; ".join(phrases)


def _Cs_in_words(Cs: Sequence[float], chosen: Sequence[bool]) -> str:
    if all(chosen) and len(Cs) > 1:
        return "every C"
    spans = []
    for is_chosen, run in groupby(range(len(Cs)), key=chosen.__getitem__):
        values = [Cs[i] for i in run]
        low, high = values[0], values[-1]
        if is_chosen and low != high and (low == Cs[0] or high == Cs[-1]):
            spans.append(f"C ≤ {high:g}" if low == Cs[0] else f"C ≥ {low:g}")
        elif is_chosen:
            spans.append(f"C = {low:g}" if low == high else f"C = {low:g} to {high:g}")
    return " and ".join(spans)


def shades(study: Mapping[str, Any], side: str) -> Floats:
    """Return how dark to draw each cell, from 0 to 1 for the best, on one scale for both maps.

    The scale is logarithmic in the error and ends at the baseline, or a few hopeless cells would use it all up.
    """
    errors, worst = np.array([study["training"], study["validation"]]), study["baseline"]
    if study["metric"] == "accuracy":
        errors, worst = 1 - errors, 1 - worst
    depth = -np.log(np.minimum(errors, worst) + max(0.3 * errors[1].min(), NEGLIGIBLE))
    return ((depth - depth.min()) / max(np.ptp(depth), 1e-9))[["training", "validation"].index(side)]


def cell_text(study: Mapping[str, Any], score: float) -> str:
    """Return accuracy in %, with a second decimal where the first cannot tell the good cells apart, or RMSE in σ."""
    if study["metric"] == "accuracy":
        return f"{100 * score:.{2 if 0.99 < study['best']['validation'] < 1 else 1}f}"
    return f"{score:.3f}" if score < 10 else f"{score:.3g}"
