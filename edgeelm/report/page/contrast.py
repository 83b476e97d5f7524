"""Which features set a group of rows apart from the healthy ones, and in which direction."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.ir import Classify, Detect, Floats, Model, Regress, WindowFeatures
from edgeelm.report.page.charts import number
from edgeelm.report.page.evidence import Evidence

MAX_GROUPS = 30
MAX_ROWS = 400  # of a group
N_SIGNS = 3
LEAST_GAP = 1.0  # deviations within the groups; a smaller one tells nothing apart


def in_plain_units(feature: str) -> str:
    return re.sub(r"(?<=\d) fs\b", " × the sample rate", feature)


def groups_of(model: Model, evidence: Evidence) -> dict[str, Floats]:
    """The rows of each class, label, or third of the target's values."""
    x, y = evidence.x, evidence.y[:, 0]
    if isinstance(model.head, Regress):
        thirds = [rows for rows in np.array_split(y.argsort(), 3) if len(rows)]
        return {f"{model.head.targets[0]} {number(y[rows[0]])} to {number(y[rows[-1]])}": x[rows] for rows in thirds}
    if isinstance(model.head, Detect) and np.isnan(y).any():
        flagged = evidence.outputs[:, 0] > model.head.threshold
        groups = {"below the threshold": x[~flagged], "flagged": x[flagged]}
    else:
        groups = {label: x[y == i] for i, label in enumerate(evidence.labels)}
    return {name: rows for name, rows in groups.items() if len(rows)}


def healthy_rows(model: Model, evidence: Evidence) -> Floats | None:
    """Return real healthy rows: those of the data, or those that the model keeps. None if there are none."""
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
    return None


def _readable(model: Model) -> NDArray[np.bool_]:
    """A random kernel's response tells an engineer nothing, so it is named only where there is nothing else."""
    if not isinstance(stage := model.stages[0], WindowFeatures):
        return np.ones(model.hidden.n_in, dtype=bool)
    plain = np.array([family.option not in ("conv", "counts") for family in stage.families])
    return plain[stage.family_of] | (not plain.any())


def contrast(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    """For each group, its most distinct features as (name, "higher" or "lower"). The healthy group has none."""
    if not isinstance(model.head, Classify | Detect):
        return None

    def features(x: Floats) -> Floats:
        return model.features(x[:: len(x) // MAX_ROWS + 1])

    healthy, names = healthy_rows(model, evidence), model.feature_names()
    readable = _readable(model) & np.isin(names, [name for name, count in Counter(names).items() if count == 1])
    groups = {name: features(x) for name, x in list(groups_of(model, evidence).items())[:MAX_GROUPS]}
    normal, signs = None if healthy is None else features(healthy), {}
    if normal is None and isinstance(model.head, Detect):  # its examples are spread like the healthy rows of training
        normal = model.example_features()
    for label, own in groups.items():
        others = [rows for name, rows in groups.items() if name != label] if normal is None else [normal]
        if not others or label in evidence.healthy:
            continue
        usual = np.vstack(others)
        gaps = (own.mean(axis=0) - usual.mean(axis=0)) / np.sqrt((own.var(axis=0) + usual.var(axis=0)) / 2 + 1e-6)
        leading = [i for i in np.argsort(-np.abs(gaps)) if abs(gaps[i]) >= LEAST_GAP and readable[i]]
        signs[label] = [(in_plain_units(names[i]), "higher" if gaps[i] > 0 else "lower") for i in leading[:N_SIGNS]]
    return {"signs": signs, "from_healthy": normal is not None}
