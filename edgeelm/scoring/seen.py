"""Recognising rows that a model was trained on, without keeping them."""

import numpy as np

from edgeelm.arrays import row_hashes
from edgeelm.model import Floats, Ints, Model
from edgeelm.model.part import float32


def identities(x: Floats) -> Ints:
    """Return 32 bits for each row, which are the same for rows that are equal in float32."""
    return (row_hashes(np.nan_to_num(float32(x), nan=np.inf)) >> np.uint64(32)).astype(np.int64)


def training_identities(model: Model) -> Ints:
    """Return the identities of a sample of the rows that the model has learned from, the latest last."""
    examples = model.examples
    earlier = examples.summary.identities if examples.summary else np.zeros(0, dtype=np.int64)
    return np.concatenate([earlier, identities(examples.x[examples.is_real])])
