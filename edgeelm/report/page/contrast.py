"""Which features set a group of rows apart from the healthy ones, and in which direction."""

import re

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
    """Those of the data or, where it has none, of training. None if no class is known to be healthy."""
    if isinstance(model.head, Detect):
        return model.examples.x
    if not isinstance(model.head, Classify):
        return None
    codes = [i for i, label in enumerate(evidence.labels) if label in evidence.healthy]
    sources = ((evidence.x, evidence.y), (model.examples.x, model.examples.y))
    return next((x[rows] for x, y in sources if (rows := np.isin(y[:, 0], codes)).any()), None)


def _readable(model: Model) -> NDArray[np.bool_]:
    """A random kernel's response tells an engineer nothing, so it is named only where there is nothing else."""
    if not isinstance(stage := model.stages[0], WindowFeatures):
        return np.ones(model.hidden.n_in, dtype=bool)
    plain = np.array([family.option not in ("conv", "counts") for family in stage.families])
    return plain[stage.family_of] | (not plain.any())
