"""Which features drove a detector's score."""

from typing import Any

import numpy as np

from edgeelm.errors import EdgeElmError
from edgeelm.ir.heads import Detect
from edgeelm.ir.model import Model
from edgeelm.ir.part import Floats

BLOCK_ROWS = 1024


def contributor_names(model: Model) -> list[str]:
    """The features, with the categories of a text column as one."""
    return list(dict.fromkeys(model.feature_names()))


def contributions(model: Model, data: Any) -> Floats:
    """[rows, contributor_names]. Each row adds up to its score."""
    if not isinstance(model.head, Detect):
        raise EdgeElmError(f"Only a detector has a score to explain; this model's task is {model.task}.")
    position = {name: i for i, name in enumerate(contributor_names(model))}
    owner, rows = np.array([position[name] for name in model.feature_names()]), model.checked_rows(data)
    order = np.argsort(owner, kind="stable")
    firsts, shares = np.searchsorted(owner[order], np.arange(len(position))), np.empty((len(rows), len(position)))
    for block in (slice(start, start + BLOCK_ROWS) for start in range(0, len(rows), BLOCK_ROWS)):
        shares[block] = np.add.reduceat(model.head.contributions(model, rows[block])[:, order], firsts, axis=1)
    return shares
