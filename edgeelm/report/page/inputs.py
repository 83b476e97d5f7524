"""Which inputs and features a model's answers depend on, and how the classes differ in them."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeelm.features import WindowFeatures
from edgeelm.model import Classify, Detect, Encode, Floats, Forecast, Model, Regress
from edgeelm.report.feature_text import FeatureLabels
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence, TimeScale
from edgeelm.scoring.device import contributions, contributor_names
from edgeelm.scoring.score import score
from edgeelm.wording import number

MAX_GROUPS = 30
MAX_ROWS = 400  # of a group
N_SIGNS = 3
LEAST_GAP = 1.0  # deviations within the groups; a smaller one tells nothing apart
USUAL, UNUSUAL = "Like healthy running", "Unlike healthy running"  # the groups of a detector's unlabelled rows

N_SHOWN = 15
MOST_SHUFFLED_ROWS = 1000
MAX_NEURON_VALUES = 3e7  # over every shuffle: about half a second

SEGMENT = 512
RANGE_DB = 90
FAINT_DB = 50  # below the peak; a difference down there is not the one to mark
LEAST_GAP_DB = 3
SMOOTHED_SHARE = 1 / 50  # of the spectrum, so that one noisy line is not taken for the difference


def groups_of(model: Model, evidence: Evidence) -> dict[str, Floats]:
    """Return the rows of each class, label, or third of the target's values."""
    x, y = evidence.x, evidence.y[:, 0]
    if isinstance(model.head, Regress):
        thirds = [rows for rows in np.array_split(y.argsort(), 3) if len(rows)]
        return {f"{model.head.targets[0]} {number(y[rows[0]])} to {number(y[rows[-1]])}": x[rows] for rows in thirds}
    # One label that does not mean healthy is only the name of the data's folder.
    if isinstance(model.head, Detect) and (np.isnan(y).any() or (len(evidence.labels) < 2 and not evidence.healthy)):
        flagged = evidence.outputs[:, 0] > model.head.threshold
        groups = {USUAL: x[~flagged], UNUSUAL: x[flagged]}
    else:
        groups = {label: x[y == i] for i, label in enumerate(evidence.labels)}
    return {name: rows for name, rows in groups.items() if len(rows)}


def healthy_rows(model: Model, evidence: Evidence) -> Floats | None:
    """Return real healthy rows: those that the model keeps, or those of the data. None if there are none."""
    if not isinstance(model.head, Classify | Detect):
        return None
    if isinstance(model.head, Detect) and model.keeps_real_rows:
        return model.examples.x
    codes = [i for i, label in enumerate(evidence.labels) if label in evidence.healthy]
    sources = [(evidence.x, evidence.y)]
    if model.keeps_real_rows:
        sources.append((model.examples.x, model.examples.y))
    for x, y in sources:
        is_healthy = np.isin(y[:, 0], codes)
        if is_healthy.any():
            return x[is_healthy]
    return groups_of(model, evidence).get(USUAL)


def _readable(model: Model) -> NDArray[np.bool_]:
    """Return which features are worth naming.

    A random kernel's response tells an engineer nothing, so it is named only where there is nothing else.
    """
    if not isinstance(stage := model.stages[0], WindowFeatures):
        return np.ones(model.hidden.n_in, dtype=bool)
    plain = np.array([family.kind not in ("conv", "counts") for family in stage.families])
    return plain[stage.family_of] | (not plain.any())


def contrast(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    """Return each group's most distinct features, as (name, "higher" or "lower"). The healthy group has none."""
    if not isinstance(model.head, Classify | Detect):
        return None

    def features(x: Floats) -> Floats:
        return model.features(x[:: len(x) // MAX_ROWS + 1])

    healthy, names, label_of = healthy_rows(model, evidence), model.feature_names(), FeatureLabels(model)
    readable = _readable(model) & np.isin(names, [name for name, count in Counter(names).items() if count == 1])
    groups = {name: features(x) for name, x in list(groups_of(model, evidence).items())[:MAX_GROUPS]}
    normal, signs = None if healthy is None else features(healthy), {}
    if normal is None and isinstance(model.head, Detect):  # its examples are spread like the healthy rows of training
        normal = model.example_features()
    for label, own in groups.items():
        others = [rows for name, rows in groups.items() if name != label] if normal is None else [normal]
        if not others or label in (*evidence.healthy, USUAL):
            continue
        usual = np.vstack(others)
        gaps = (own.mean(axis=0) - usual.mean(axis=0)) / np.sqrt((own.var(axis=0) + usual.var(axis=0)) / 2 + 1e-6)
        leading = [i for i in np.argsort(-np.abs(gaps)) if abs(gaps[i]) >= LEAST_GAP and readable[i]]
        signs[label] = [(label_of(names[i]), "higher" if gaps[i] > 0 else "lower") for i in leading[:N_SIGNS]]
    return {"signs": signs, "from_healthy": normal is not None}


class FeatureEffect(NamedTuple):
    size: float
    loss: float | None  # of score


def influence(model: Model, evidence: Evidence) -> dict[str, Any]:
    """Return the strongest inputs, or features of a window, each with its effect; for a detector, its share of the
    score.
    """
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
        names, effects = contributor_names(model), [FeatureEffect(share, None) for share in shares]
    else:
        groups, blames = [np.flatnonzero(sources == source) for source in np.unique(sources)], False
        every = _lag_names(evidence.timing) if model.inputs.source == "series" else model.feature_names()
        names, effects = [every[group[0]] for group in groups], _shuffled(model, evidence, groups)
    ranked = sorted(zip(map(FeatureLabels(model), names), effects, strict=True), key=lambda item: -item[1].size)
    return {
        "strongest": ranked[:N_SHOWN],
        "others": [effect.size for _, effect in ranked[N_SHOWN:]],
        "rows": len(evidence.x) if isinstance(model.head, Detect) else _n_shuffled(model, evidence, len(effects)),
        "of_flagged": blames,
        "unused": [name for i, name in enumerate(model.inputs.names()) if i not in sources] if encodes else [],
    }


def _lag_names(timing: TimeScale) -> list[str]:
    inputs = timing.inputs
    ages = [f"{timing.of_steps(lag)} back" if lag else "latest" for lag in reversed(range(inputs.window))]
    return [f"{column.name}, {age}" for age in ages for column in inputs.columns]


def _n_shuffled(model: Model, evidence: Evidence, n_groups: int) -> int:
    return min(len(evidence.x), int(np.clip(MAX_NEURON_VALUES / (n_groups * model.n_hidden), 100, MOST_SHUFFLED_ROWS)))


def _shuffled(model: Model, evidence: Evidence, groups: list[Any]) -> list[FeatureEffect]:
    """Return how far the outputs move when a group of features comes from another row, and what that costs in score.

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
        effects.append(FeatureEffect(float(np.sqrt(np.mean(comparable(after - before) ** 2 / variance))), loss))
    return effects


class Gap(NamedTuple):
    """Where a spectrum lies farthest from its reference."""

    channel: int
    first: int
    last: int
    decibels: float  # between the smoothed spectra, so less than the height of a narrow peak


def spectra(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    """Return charts of each group's spectrum. With no healthy class, each is drawn over the median of the others."""
    inputs, rate = model.inputs, model.inputs.sample_rate or 1.0
    if inputs.source != "recording" or inputs.window < 4:
        return None
    from scipy.signal import welch

    def decibels(x: Floats) -> Floats:
        power = welch(inputs.samples_of(x), rate, nperseg=min(SEGMENT, inputs.window), axis=1)[1]
        return 10 * np.log10(power.mean(axis=0)[1:].T + 1e-300)

    groups, healthy = groups_of(model, evidence), healthy_rows(model, evidence)
    faults = [name for name in groups if name not in (*evidence.healthy, USUAL)] or list(groups)
    if healthy is None and len(faults) < 2:
        return None  # there is nothing to compare it with
    curves = {name: decibels(groups[name]) for name in faults[:MAX_GROUPS]}
    normal = None if healthy is None else decibels(healthy)
    frequency = np.fft.rfftfreq(min(SEGMENT, inputs.window), 1 / rate)[1:]
    unit = "Hz" if inputs.sample_rate else "× the sample rate"
    pairs = {}
    for name, curve in curves.items():
        others = [each for other, each in curves.items() if other != name] or [curve]
        usual = np.median(others, axis=0) if normal is None else normal
        gap = _widest_gap(curve, usual)
        pairs[name] = gap, curve[gap.channel], usual[gap.channel]
    x, charts = Axis.over(unit, 0, frequency, margin=0), []
    for name, (gap, own, usual) in pairs.items():
        levels = np.vstack([pair[1:] for pair in pairs.values() if pair[0].channel == gap.channel])
        chart = Chart(name, x, Axis.over("dB", np.maximum(levels, levels.max() - RANGE_DB)))
        place = f"{inputs.columns[gap.channel].name}: " * (len(inputs.columns) > 1)
        chart.remark = f"{place}no clear difference"
        if abs(gap.decibels) >= LEAST_GAP_DB:
            low, high = frequency[gap.first] - frequency[0] / 2, frequency[gap.last] + frequency[0] / 2
            chart.stripe(low, high, "marked")
            drawn = np.maximum(own, chart.y.low) - np.maximum(usual, chart.y.low)
            most = np.abs(drawn[gap.first : gap.last + 1]).max()
            how = f"{most:.0f} dB {'higher' if gap.decibels > 0 else 'lower'}"
            chart.remark = f"{place}up to {how}, from {number(low)} to {number(min(high, x.high))} {unit}"
        charts.append(chart.line(frequency, usual, "faint thin").line(frequency, own, "main thin"))
    reference = "the median of the others" if normal is None else "healthy"
    subject = faults[0] if len(faults) == 1 else "the class in the chart's title"
    key = [("line main", subject), ("line faint", reference), ("area marked", "where they differ most")]
    return {"charts": charts, "key": key, "n_groups": len(faults)}


def _widest_gap(curve: Floats, usual: Floats) -> Gap:
    """Return the stretch around the greatest difference, as far as it keeps two thirds of it."""
    from scipy.ndimage import uniform_filter1d

    floor = np.maximum(curve, usual).max(axis=1, keepdims=True) - FAINT_DB
    gaps = np.maximum(curve, floor) - np.maximum(usual, floor)
    gaps = uniform_filter1d(gaps, max(1, int(SMOOTHED_SHARE * gaps.shape[1])), axis=1)
    channel, peak = np.unravel_index(np.abs(gaps).argmax(), gaps.shape)
    most = gaps[channel, peak]
    ends = np.r_[-1, np.flatnonzero(np.sign(most) * gaps[channel] < 2 / 3 * abs(most)), gaps.shape[1]]
    return Gap(int(channel), int(ends[ends < peak].max() + 1), int(ends[ends > peak].min() - 1), float(most))
