"""Which inputs a model's answers depend on."""

from typing import Any, NamedTuple

import numpy as np

from edgeelm.ir import Classify, Detect, Encode, Floats, Forecast, Model, Regress
from edgeelm.ir.contributions import contributions, contributor_names
from edgeelm.report.page.contrast import in_plain_units
from edgeelm.report.page.evidence import Evidence
from edgeelm.report.page.timing import Timing
from edgeelm.scoring.score import score

N_SHOWN = 15
MAX_ROWS = 1000
MAX_NEURON_VALUES = 3e7  # over every shuffle: about half a second


class Effect(NamedTuple):
    size: float
    loss: float | None  # of score


def influence(model: Model, evidence: Evidence) -> dict[str, Any]:
    """The strongest inputs, or features of a window, each with its effect; for a detector, its share of the score."""
    encodes = isinstance(first := model.stages[0], Encode)
    sources = first.source if isinstance(first, Encode) else np.arange(model.hidden.n_in)
    if isinstance(model.head, Detect):
        flagged = evidence.outputs[:, 0] > model.head.threshold
        blames = bool(evidence.files and flagged.any())
        if evidence.generated and model.inputs.source == "recording":
            features = model.example_features()
            parts = model.head.weight * (model.network(features) - features) ** 2
        else:
            parts = contributions(model, evidence.x[flagged if blames else slice(None)])
        shares = (parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)).mean(axis=0)
        names, effects = contributor_names(model), [Effect(share, None) for share in shares]
    else:
        groups, blames = [np.flatnonzero(sources == source) for source in np.unique(sources)], False
        every = _lag_names(evidence.timing) if model.inputs.source == "series" else model.feature_names()
        names, effects = [every[group[0]] for group in groups], _shuffled(model, evidence, groups)
    ranked = sorted(zip(map(in_plain_units, names), effects, strict=True), key=lambda item: -item[1].size)
    return {
        "strongest": ranked[:N_SHOWN],
        "others": [effect.size for _, effect in ranked[N_SHOWN:]],
        "rows": len(evidence.x) if isinstance(model.head, Detect) else _n_shuffled(model, evidence, len(effects)),
        "of_flagged": blames,
        "unused": [name for i, name in enumerate(model.inputs.names()) if i not in sources] if encodes else [],
    }


def _lag_names(timing: Timing) -> list[str]:
    inputs = timing.inputs
    ages = [f"{timing.of_steps(lag)} back" if lag else "latest" for lag in reversed(range(inputs.window))]
    return [f"{column.name}, {age}" for age in ages for column in inputs.columns]


def _n_shuffled(model: Model, evidence: Evidence, n_groups: int) -> int:
    return min(len(evidence.x), int(np.clip(MAX_NEURON_VALUES / (n_groups * model.n_hidden), 100, MAX_ROWS)))


def _shuffled(model: Model, evidence: Evidence, groups: list[Any]) -> list[Effect]:
    """How far the outputs move when a group of features comes from another row, and what that costs in score.

    A move of 1 is the distance between the outputs of two unrelated rows.
    """
    rng, head = np.random.default_rng(0), model.head
    recursive = isinstance(head, Forecast) and head.recursive
    rows = rng.permutation(len(evidence.x))[: _n_shuffled(model, evidence, len(groups))]
    features = model.example_features()[rows] if evidence.generated else model.features(evidence.x[rows])
    y, is_scored = evidence.y[rows], isinstance(head, Classify | Regress) and not evidence.generated
    z, change = model.hidden.apply(features), np.roll(features, 1, axis=0) - features

    def outputs(z: Floats) -> Floats:
        # A recursive forecast also gives the next sample of its other columns.
        return model.readout.apply(model.activation.apply(z))[:, : 1 if recursive else None]

    def comparable(values: Floats) -> Floats:
        return values - values.mean(axis=1, keepdims=True) if isinstance(head, Classify) else values

    before = outputs(z)
    variance = 2 * comparable(before).var(axis=0)
    variance = np.maximum(variance.mean() if isinstance(head, Classify) else variance, 1e-300)
    effects = []
    for group in groups:
        after = outputs(z + change[:, group] @ model.hidden.weights[group])
        loss = score(head, after, y).behind(score(head, before, y)) if is_scored else None
        effects.append(Effect(float(np.sqrt(np.mean(comparable(after - before) ** 2 / variance))), loss))
    return effects
