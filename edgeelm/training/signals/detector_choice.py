"""Choosing a detector from healthy rows alone.

The error of rebuilding cannot choose: the network that rebuilds best rebuilds anomalies too. So held-out rows are
spoiled into decoys, and a recipe is judged by how well it tells the two apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeelm import progress
from edgeelm.ir import Floats, Ints
from edgeelm.solvers.gram import Centred, Gram
from edgeelm.solvers.layer import Network
from edgeelm.solvers.ridge import ridge, rounding_risk
from edgeelm.training.choosing.recipe import Recipe
from edgeelm.training.settings import Settings

USUAL_ACTIVATION = "sin"  # bounded, so that a row far from the healthy ones cannot be rebuilt
USUAL_PENALTY = 0.02  # 1/C for each unit of the rows' weight
PENALTIES = (USUAL_PENALTY, 0.3, 5.0, 80.0, 1e-3)
SCALES = {"fast": (1.0,), "balanced": (1.0, 0.5, 2.0, 4.0), "best": (1.0, 0.5, 2.0, 4.0, 8.0)}
MAX_FIT_ROWS, MAX_HELD_ROWS = 5000, 2000
WORTH_CHANGING = 0.6  # decoys are only a guess at real faults, so the usual recipe yields only to a large gain
NEGLIGIBLE = 0.01
LEAST_VARIANCE = 1e-6


class Verdict(NamedTuple):
    unexportable: bool
    confusion: float  # the chance that a healthy row scores above a decoy


def usual_width(n_features: int, effort: str) -> int:
    return int(np.clip(4 * n_features, 64, 256)) * (2 if effort == "best" else 1)


def feature_weights(squares: Floats, weight: Floats) -> Floats:
    """One over each feature's mean squared error, with a floor so that no feature decides alone."""
    variance = np.average(squares, axis=0, weights=weight)
    return 1 / (variance + variance.mean() / 4 + LEAST_VARIANCE) / len(variance)


def choose_recipe(
    z: Floats, weight: Floats, sides: Sequence[tuple[Ints, Ints]], settings: Settings, width: int
) -> Recipe:
    """`sides` holds the rows of `z` to fit and to hold out, for each fold."""
    Cs = [min(1 / (penalty * weight.sum()), settings.max_C) for penalty in PENALTIES]
    Cs = list(dict.fromkeys(Cs)) if settings.C == "auto" else [float(settings.C)]
    scales = SCALES[settings.effort] if settings.weight_scale == "auto" else (float(settings.weight_scale),)
    layers = [Recipe(settings.activations or (USUAL_ACTIVATION,), width, Cs[0], scale) for scale in scales]
    if not sides or len(layers) == len(Cs) == 1:
        return layers[0]
    verdicts: dict[Recipe, Verdict] = {}
    for done, layer in enumerate(layers, 1):
        verdicts.update(_judged(layer, Cs, z, weight, sides, settings.seed))
        progress.advance("Choosing the detector", done, len(layers))
    usual = min(verdicts, key=lambda recipe: verdicts[recipe].unexportable)
    best = min(verdicts, key=verdicts.__getitem__)
    return best if verdicts[best].confusion < WORTH_CHANGING * verdicts[usual].confusion - NEGLIGIBLE else usual


def _judged(
    recipe: Recipe, Cs: Sequence[float], z: Floats, weight: Floats, sides: Sequence[tuple[Ints, Ints]], seed: int
) -> Iterator[tuple[Recipe, Verdict]]:
    layer, rng = recipe.plain_layer(z.shape[1], seed), np.random.default_rng([seed, 6])
    folds: list[tuple[Centred, Ints, Floats, Floats]] = []  # the last two hold healthy rows, and then their decoys
    for fitted, held in sides:
        if sum(len(rows) for _, rows, _, _ in folds) < MAX_HELD_ROWS:
            fitted, held = fitted[:MAX_FIT_ROWS], held[:MAX_HELD_ROWS]
            sums = Gram.of(layer, z[fitted], z[fitted], weight[fitted] * weight.sum() / weight[fitted].sum()).centred()
            both = np.stack([z[held], _decoys(z[held], z[fitted], rng)])
            folds.append((sums, held, both, np.stack([layer(rows) for rows in both])))
    held_weight = np.concatenate([weight[held] for _, held, _, _ in folds])
    for C in Cs:
        networks = [Network(layer, *ridge(sums, C)) for sums, *_ in folds]
        squares = np.hstack(
            [(h @ net.beta + net.intercept - both) ** 2 for net, (_, _, both, h) in zip(networks, folds, strict=True)]
        )
        weights = feature_weights(squares[0], held_weight)
        healthy, decoys = squares @ weights
        # Exports are held to a share of the threshold, so their rounding counts beside the errors, not the features.
        error = np.sqrt(np.quantile(healthy, 0.95) / weights.sum()) + 1e-12
        risk = rounding_risk(folds[0][3][0, :128], networks[0].beta, networks[0].intercept, error)
        confusion = np.searchsorted(np.sort(decoys), healthy, side="right").mean() / len(decoys)
        yield replace(recipe, C=C), Verdict(risk >= 1, float(confusion))


def _decoys(rows: Floats, others: Floats, rng: np.random.Generator) -> Floats:
    """Some features of each row are taken from another row, or are moved by a deviation or so."""
    spoiled = rng.random(rows.shape) < rng.uniform(0, 0.6, (len(rows), 1))
    spoiled[np.arange(len(rows)), rng.integers(rows.shape[1], size=len(rows))] = True
    swapped = others[rng.integers(len(others), size=len(rows))]
    moved = rows + rng.standard_normal(rows.shape) * rng.uniform(0.5, 3, (len(rows), 1))
    return np.where(spoiled, np.where(rng.random((len(rows), 1)) < 0.5, swapped, moved), rows)
