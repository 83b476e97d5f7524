"""The rows that a model carries so that its exports can be checked, and what is known of the real ones."""

from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.part import Floats, Ints, Part

MAX_EXAMPLES, MAX_EXAMPLE_VALUES = 1000, 1 << 18  # so that they add at most a megabyte or two to a model file


class Summary(Part, kind="summary"):
    """What was measured on the real rows before generated ones took their place.

    `feature_peak` is the largest size of any feature, which integers must be able to hold.
    `identities` are short hashes of the rows, by which a test on the training data is recognised.
    `clip_peak` is, for each channel, how far the quietest clips move from rest. `period` is the length of the cycle
    that best repeats in a series. `integer_scores` are the scores of the float and the integer model on `n_rows`
    rows, or empty if they are not known.
    """

    feature_peak: float
    identities: Ints
    clip_peak: Floats
    period: int
    integer_scores: Floats
    n_rows: int

    def check(self) -> None:
        self.require(self.identities.ndim == self.clip_peak.ndim == 1, "its arrays must be vectors")
        self.require(self.integer_scores.shape in ((0,), (2,)), "it needs two scores or none")
        self.require(self.feature_peak >= 0 and self.period > 0 and self.n_rows >= 0, "it is out of range")
        self.require_finite(self.feature_peak, self.clip_peak, self.integer_scores)


class Examples(Part, kind="examples"):
    """Some input rows in float32, and in `y` each one's class index or targets. For a detector `y` has no columns.

    During training they are real: a random sample plus the most extreme rows. Before a model is written, generated
    rows replace them unless the user asks to keep them. `generated` is 1 for each such row, and empty if all are real,
    as in the files of older releases.

    A generated window does not give the features that a real one would. So `features` then holds generated features
    too, which are what `y` belongs to. Read them through `Model.example_features`.
    """

    x: Floats
    y: Floats
    generated: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    features: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    summary: Summary | None = None

    def check(self) -> None:
        self.require(self.x.ndim == self.y.ndim == 2 and len(self.x) == len(self.y) > 0, "one target a row")
        self.require(self.generated.shape in ((0,), (len(self.x),)), "one mark a row")
        self.require(self.features.ndim == 2 and len(self.features) in (0, len(self.x)), "features for every row")
        self.require_finite(self.x[~np.isnan(self.x)], self.y, self.features)

    @property
    def is_real(self) -> NDArray[np.bool_]:
        """For each row, whether it comes from the user's data."""
        return self.generated == 0 if len(self.generated) else np.ones(len(self.x), dtype=bool)
